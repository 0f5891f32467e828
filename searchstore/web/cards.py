"""A hit as the page lists it: a heading, a place, a snippet and its telling values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from searchstore.documents import FILE, HEADINGS, PASSAGE, SOURCE, Scalar, flatten
from searchstore.fields import is_naming
from searchstore.highlight import SNIPPET_CHARACTERS, Snippet
from searchstore.results import Hit

Values = Mapping[str, Sequence[Scalar]]
Marks = Mapping[str, Sequence[Snippet]]

_HEADING_KEY = re.compile(r"(?:.*[ _.])?(?:title|name|subject|headline)|제목|이름|(?:상품|제품|품|도서)명", re.I)
_PRICE_KEY = re.compile(r"price|cost|가격|판매가|금액", re.I)
_MADE_UP_ID = re.compile(r"[0-9a-f-]{20,}")
_SHORT_CHARACTERS = 40
"""A longer string is prose, which a snippet shows. A shorter one is shown whole, beside its key."""
_MOST_VALUES = 6
_MOST_ITEMS = 4


def card(hit: Hit, sort: Sequence[str]) -> dict[str, Any]:
    flat = flatten(hit.document)
    marks = hit.marks()
    values = own_values(flat)
    best = hit.snippet()
    heading_key = _heading_key(hit.id, flat, values)
    rest = {key: items for key, items in values.items() if key != heading_key}
    prose = [key for key, items in rest.items() if key == "text" or any(map(_is_prose, items))]
    name = str(next(iter(flat.get(f"{FILE}.name") or flat.get(SOURCE) or ()), hit.id))
    if heading_key:
        heading = marked(values[heading_key][0], marks.get(heading_key, ()), SNIPPET_CHARACTERS)
    else:
        heading = Snippet(name, [])
    if prose and best.field not in prose:
        best = hit.snippet(field=max(prose, key=lambda key: (key in marks, len(str(rest[key])))))

    if place := hit.place(best):
        name = f"{name}:{place}"
    trail = [*([] if _MADE_UP_ID.fullmatch(name) else [name]), *flat.get(HEADINGS, ())]
    first = [key.removeprefix("-") for key in sort]
    telling = sorted(
        (key for key in rest if key not in prose),
        key=lambda key: (key not in first, not _PRICE_KEY.search(key), key not in marks),
    )
    return {
        "id": hit.id,
        "score": hit.score,
        "heading": vars(heading),
        "place": [each for each in trail if each != heading.text],
        "snippet": vars(best) if prose else None,
        "values": [
            [key, [vars(marked(item, marks.get(key, ()), _SHORT_CHARACTERS)) for item in rest[key][:_MOST_ITEMS]]]
            for key in telling[:_MOST_VALUES]
        ],
    }


def own_values(flat: Values) -> Values:
    """The values that the document came with, without its id, its blanks and what the store added."""
    added = ("id", "path") if FILE in flat else ("id",)
    return {
        key: present
        for key, items in flat.items()
        if key not in added
        and key.partition(".")[0] not in (FILE, PASSAGE)
        and (present := [item for item in items if item not in (None, "")])
    }


def marked(value: Scalar, marks: Sequence[Snippet], size: int) -> Snippet:
    """The value's own snippet among those of its key, or else its beginning."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    for each in marks:
        end = each.start + len(each.text)
        if (
            text[each.start : end] == each.text
            and (bool(text[: each.start].strip()), bool(text[end:].strip())) == each.cut
        ):
            return each
    return Snippet(text[:size], [], cut=(False, len(text) > size))


def _is_prose(value: Scalar) -> bool:
    return isinstance(value, str) and len(value) > _SHORT_CHARACTERS


def _heading_key(id_: str, flat: Values, values: Values) -> str | None:
    """A title or a name. Without one, any string tells more than an id that was made up."""
    strings = [key for key, items in values.items() if isinstance(items[0], str)]
    named = [*filter(is_naming, values), *filter(_HEADING_KEY.fullmatch, strings)]
    if not named and FILE not in flat and _MADE_UP_ID.fullmatch(id_.partition("#")[0]):
        named = strings
    return next(iter(named), None)
