"""A chat memory in Korean and English. A filter keeps each user to their own messages."""

from searchstore import SearchStore

MESSAGES = [
    ("a", "다음 주 금요일에 부산으로 출장을 가요"),
    ("a", "I'm allergic to peanuts"),
    ("a", "부산에서는 해운대 근처 호텔이 좋겠어요"),
    ("b", "부산 출장은 취소됐어요"),
    ("b", "My passport expires in March"),
]


def recall(memory: SearchStore, user: str, question: str) -> list[str]:
    return [hit.document["text"] for hit in memory.search(question, where={"user": user}, fuzzy=True, limit=2)]


with SearchStore(":memory:", fields=["text"]) as memory:
    for user, text in MESSAGES:
        memory.add({"user": user, "text": text})

    print(recall(memory, "a", "부산 출장은 언제였지?"))
    print(recall(memory, "a", "what am I alergic to?"))
    print(recall(memory, "a", "when does my passport expire?"))
    print("Forgot", memory.delete_where({"user": "b"}), "messages")
