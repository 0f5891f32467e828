"""A document as text to read, with the query's words marked. A passage can be read with the rest of its source."""

from typing import Any

from searchstore.documents import FILE, SOURCE, Document, flatten
from searchstore.highlight import Snippet
from searchstore.passages import cut_key
from searchstore.repository import SearchStore
from searchstore.results import Hit
from searchstore.search.options import SearchOptions
from searchstore.web.cards import marked, own_values

_MOST_CHARACTERS = 200_000
"""Of a longer value, only so much around the match is sent."""
_MOST_ITEMS = 200
_MOST_NEIGHBOURS = 200


def reading(
    store: SearchStore, query: str, id_: str, document: Document, whole: bool, options: SearchOptions
) -> dict[str, Any]:
    flat = flatten(document)
    source, _, number = id_.rpartition("#")
    is_passage = number.isdecimal() and flat.get(SOURCE) == [source]
    documents = {id_: document}
    has_more = False
    if is_passage:
        reach = _MOST_NEIGHBOURS if whole else 0
        near = range(int(number) - reach - 1, int(number) + reach + 2)
        before, *passages, after = store.get_many(f"{source}#{n}" for n in near)
        documents = {each["id"]: each for each in passages if each} or documents
        has_more = bool(before or after)

    among: SearchOptions = {"where": {"id": {"$in": [*documents]}}, "limit": len(documents), "match": "any"}
    hits = {hit.id: hit for hit in store.search(query, **options | among)}
    marks = {owner: hit.marks(_MOST_CHARACTERS) for owner, hit in hits.items()}

    def shown(owner: str, key: str, value: Any) -> dict[str, Any]:
        return vars(marked(value, marks.get(owner, {}).get(key, ()), _MOST_CHARACTERS))

    body = cut_key(document) if is_passage or isinstance(document.get("text"), str) else None
    return {
        "values": [
            [key, [shown(id_, key, item) for item in items[:_MOST_ITEMS]]]
            for key, items in own_values(flat).items()
            if key != body
        ],
        "passages": [
            {"id": owner, **shown(owner, body, each.get(body, ""))} for owner, each in documents.items() if body
        ],
        "first_mark": _first_mark(hits[id_], marks[id_].get(body, [])) if body and id_ in hits else 0,
        "has_more": has_more,
        "path": document.get("path") if FILE in document else None,
        "document": document,
    }


def _first_mark(hit: Hit, whole: list[Snippet]) -> int:
    """How many marks of the document's text come before the hit's own place."""
    if not whole:
        return 0
    best = hit.snippet(field=whole[0].field)
    text = whole[0]
    place = best.start + (best.spans[0][0] if best.spans else 0)
    return sum(text.start + start < place for start, _ in text.spans)
