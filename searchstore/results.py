"""What a search hands back: a page of hits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast, overload, override

from searchstore.documents import FILE, PAGE_BREAK, PASSAGE, Document, Scalar, flatten
from searchstore.errors import QueryError
from searchstore.fields import is_naming
from searchstore.highlight import SNIPPET_CHARACTERS, Highlighter, Snippet
from searchstore.prompts import Excerpt, as_prompt

_UNITS = {
    "pdf": "page",
    "pptx": "slide",
    "mbox": "message",
    **dict.fromkeys("doc docx xls xlsx ppt hwp hwpx odt ods odp rtf epub eml msg ipynb".split()),
}
"""What a place is counted in, where that is not lines. A format with None has no place that a reader could find."""


class Place(NamedTuple):
    """A line, a page, a slide or a message of a file, counted from 1."""

    unit: str
    number: int

    @override
    def __str__(self) -> str:
        return str(self.number) if self.unit == "line" else f"{self.unit} {self.number}"


type Neighbours = Callable[[str, Document, int, int], dict[str, str]]
"""Gives the texts of a hit and of a number of passages before and after it, by id."""


@dataclass(slots=True)
class Page:
    """What the hits of one search share, to work out the rest of themselves when asked."""

    coverage: Callable[[str], float]
    highlighter: Callable[[], Highlighter]
    neighbours: Neighbours


@dataclass(init=False)
class Hit:
    """One document that a search has found."""

    id: str
    score: float
    document: Document
    _awaiting = cast(Any, None)
    """Makes `context` awaitable, for a hit of an async store."""

    def __init__(self, id: str, score: float, document: Document, page: Page) -> None:
        self.id = id
        self.score = score
        self.document = document
        self._page = page  # It is no field, so `asdict` gives plain data.

    @cached_property
    def coverage(self) -> float:
        """The share of the query's words, stop words aside, that the document holds."""
        return self._page.coverage(self.id)

    def snippet(self, size: int = SNIPPET_CHARACTERS, field: str | None = None) -> Snippet:
        """The best passage of about `size` characters, from any searched field or from the one named."""
        return self._page.highlighter().snippet(self.document, size, field, self._passage.get("line", 1))

    def place(self, snippet: Snippet | None = None) -> Place | None:
        """Where the match is in the document's file: a PDF's page, a slide's number, or a text's line."""
        file = self.document.get(FILE)
        if not isinstance(file, dict):
            return None
        snippet = snippet or self.snippet()
        kind = file.get("format") or str(file.get("name")).rpartition(".")[2].lower()
        unit = _UNITS.get(kind, "line")
        if unit is None:
            return None
        if unit == "line":
            lines = file["lines"] if isinstance(file.get("lines"), dict) else {}
            elsewhere = lines.get(str(snippet.field).partition(".")[0], self._passage.get("line", 1))
            return Place(unit, snippet.line if snippet.field == "text" else elsewhere)
        before = snippet.start + (snippet.spans[0][0] if snippet.spans else 0) if snippet.field == "text" else 0
        return Place(unit, self._passage.get("page", 1) + str(self.document.get("text")).count(PAGE_BREAK, 0, before))

    def context(self, before: int = 1, after: int = 1) -> str:
        """The text of a passage between those of its neighbours that pass the search's filter."""

        def joined() -> str:
            return "\n\n".join(self._page.neighbours(self.id, self.document, before, after).values())

        return cast(str, self._awaiting(joined)) if self._awaiting else joined()

    @override
    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_awaiting"}

    @property
    def _passage(self) -> dict[str, int]:
        passage = self.document.get(PASSAGE)
        return (
            {name: value for name, value in passage.items() if isinstance(value, int)}
            if isinstance(passage, dict)
            else {}
        )

    def marks(self, size: int = SNIPPET_CHARACTERS) -> dict[str, list[Snippet]]:
        """For each key whose values hold a word of the query, a snippet of each such value."""
        return self._page.highlighter().marks(self.document, size)

    def _excerpts(self, characters: int) -> tuple[Excerpt, list[Excerpt]]:
        """The hit itself, cut to about its best `characters` if it is longer, and its two neighbours."""
        texts = self._page.neighbours(self.id, self.document, 1, 1)
        is_split = PASSAGE in self.document and self.id != self.source
        title = next((value for key, value in self.document.items() if is_naming(key)), None)
        label = ", ".join(
            filter(None, [self.source, _place_name(self.place()), title[:100] if isinstance(title, str) else None])
        )
        if not is_split:
            texts = {self.id: self._whole_text(label)}
        room = max(0, characters - len(label) - len("[]\n"))
        text = texts.get(self.id, "")
        if len(text) > room:
            text = self.snippet(max(1, room)).text[:room]
        excerpts = {
            id_: Excerpt(self.source, int(id_.rpartition("#")[2]) if is_split else 0, label, each)
            for id_, each in (texts | {self.id: text}).items()
        }
        return excerpts.pop(self.id), [*excerpts.values()]

    def _whole_text(self, label: str) -> str:
        """Every searched value that the label does not show. All but `text` stand after their keys."""
        values = self._page.highlighter().rules.texts(flatten(self.document))
        shown = [
            (key, text) for key, text in values if not key.startswith("_") and not (is_naming(key) and text in label)
        ]
        return "\n".join(text if key == "text" else f"{key}: {text}" for key, text in shown)

    @property
    def source(self) -> str:
        """The id of the document that a passage was cut from, or else the hit's own."""
        source, _, number = self.id.rpartition("#")
        passage = self.document.get(PASSAGE)
        return (
            source if number.isdecimal() and isinstance(passage, dict) and passage.get("source") == source else self.id
        )

    def as_json(self, marks: bool = False, select: Sequence[str] | None = None) -> dict[str, Any]:
        """The hit as plain data, with only the keys of its document that `select` names, if it is given.

        `marks` must be asked for, since it analyzes every searched value a second time.
        """
        document = self.document if select is None else _selected(self.document, select)
        snippet = self.snippet()
        place = self.place(snippet)
        found = {"id": self.id, "score": self.score, "coverage": self.coverage, "document": document}
        if marks:
            found["marks"] = {key: [each.as_json() for each in marked] for key, marked in self.marks().items()}
        return {**found, "snippet": snippet.as_json(), "place": place and place._asdict()}


def _place_name(place: Place | None) -> str | None:
    return place and f"{place.unit} {place.number}"


def _selected(document: Document, keys: Sequence[str]) -> Document:
    """A dotted key reaches into an object."""
    kept = {}
    for name, value in document.items():
        inner = [key.removeprefix(f"{name}.") for key in keys if key.startswith(f"{name}.")]
        if name in keys or (inner and isinstance(value, dict)):
            kept[name] = value if name in keys else _selected(value, inner)
    return kept


@dataclass(eq=False)
class Results(Sequence[Hit]):
    """A page of hits, the best first. It is plain data, and outlasts the store."""

    hits: list[Hit]
    total: int | None = None
    """How many hits all pages hold together, if `count=True` asked for it."""
    facets: dict[str, dict[Scalar, int]] = field(default_factory=dict)
    ignored: Sequence[str] = ()
    """The query's stop words."""
    excluded: Sequence[str] = ()
    """What `-` and NOT excluded."""
    extremes: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each facet that holds numbers, the lowest and the highest."""
    total_is_exact: bool = True
    """False if a half-typed word had too many completions to try. The total and the facets are then lower bounds."""
    _respell: Callable[[], str | None] = field(default=lambda: None, repr=False)

    @cached_property
    def suggestion(self) -> str | None:
        """The query with its unknown words respelled, if that finds something."""
        return self._respell()

    @override
    def __getstate__(self) -> dict[str, Any]:
        """A pickled copy has no store to ask later."""
        return {**vars(self), "suggestion": self.suggestion, "_respell": None}

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hit]: ...
    @override
    def __getitem__(self, index: int | slice) -> Hit | list[Hit]:
        return self.hits[index]

    @override
    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    @override
    def __len__(self) -> int:
        return len(self.hits)

    @override
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results | list) and self.hits == list(other)

    def context(self, characters: int = 8_000) -> str:
        """The hits with their neighbours as one text for a prompt: each source named, and nothing twice."""
        if not isinstance(characters, int) or characters < 0:
            raise QueryError(f"characters must be a whole number, not {characters!r}")
        found = [hit._excerpts(characters) for hit in self.hits]
        return as_prompt([hit for hit, _ in found], [each for _, around in found for each in around], characters)

    def as_json(self, marks: bool = False, select: Sequence[str] | None = None) -> dict[str, Any]:
        """What `search --json` prints and the HTTP API answers."""
        return {
            "hits": [hit.as_json(marks, select) for hit in self.hits],
            "total": self.total,
            "total_is_exact": self.total_is_exact,
            "facets": self.facets,
            "extremes": self.extremes,
            "suggestion": self.suggestion,
            "ignored": self.ignored,
            "excluded": self.excluded,
        }
