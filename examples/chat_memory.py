"""A chat memory that recalls by words and by meaning. Each message is stored with the one before it.

A scope keeps each user to their own messages. It needs the `semantic` extra. The model reads English only, so Korean
goes by its words.
"""

from searchstore import SearchStore

CHATS = {
    "a": [
        "Do you have a pet?",
        "Yes, a beagle called Coco",
        "I moved to Seoul",
        "다음 주 금요일에 부산으로 출장을 가요",
    ],
    "b": ["Our cat keeps scratching the sofa"],
}

with SearchStore(":memory:", fields={"text": 1, "previous": 0.5}, embedder="Xenova/all-MiniLM-L6-v2") as store:
    for user, said in CHATS.items():
        pairs = zip(said, ["", *said], strict=False)
        store.add_many({"user": user, "text": text, "previous": previous} for text, previous in pairs)

    memory = store.scoped({"user": "a"})
    for question in ("what is my dog called?", "where did I move?", "출장은 언제였지?", "where is the purse?"):
        print(question, [hit.document["text"] for hit in memory.search(question, limit=1)])
    print("Forgot", store.delete_where({"user": "b"}), "message")
