"""Passage retrieval over a folder: `python examples/passages.py FOLDER QUESTION` prints context for a prompt."""

import sys

from searchstore import SearchStore

folder, question = sys.argv[1:]

with SearchStore("passages.db", fields={"title": 2, "text": 1}) as store:
    store.sync(folder, glob="*.md", chunk=800)  # A second run reads only the files that changed.
    for hit in store.search(question, collapse="path", limit=3):
        print(f"[{hit.document['_file']['name']}:{hit.document['_passage']['line']}]\n{hit.document['text']}\n")
