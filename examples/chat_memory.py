"""A chat memory that recalls by words and by meaning, favours what is recent, and says nothing where nothing fits.

A filter keeps each user to their own messages. It needs the `semantic` extra. The model reads English only, so Korean
goes by its words.
"""

from datetime import UTC, datetime, timedelta

from searchstore import Recency, SearchStore

MESSAGES = [
    ("a", 200, "I moved to Busan"),
    ("a", 40, "My beagle turned three today"),
    ("a", 30, "My sister works as a nurse"),
    ("a", 2, "I moved to Seoul"),
    ("a", 1, "다음 주 금요일에 부산으로 출장을 가요"),
    ("b", 5, "Our cat keeps scratching the sofa"),
]
THRESHOLD = 0.15


def recall(memory: SearchStore, user: str, question: str) -> list[str]:
    hits = memory.search(question, where={"user": user}, boost=Recency("at", days=30), min_score=THRESHOLD, limit=1)
    return [hit.document["text"] for hit in hits]


with SearchStore(":memory:", fields=["text"], embedder="Xenova/all-MiniLM-L6-v2") as memory:
    now = datetime.now(UTC)
    memory.add_many({"user": user, "at": now - timedelta(days), "text": text} for user, days, text in MESSAGES)

    for question in ("what dog do I have?", "where did I move?", "출장은 언제였지?", "where is the purse?"):
        print(question, recall(memory, "a", question))
    print("Forgot", memory.delete_where({"user": "b"}), "message")
