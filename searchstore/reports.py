"""What the store hands back besides hits: explanations, terms, and the reports of long jobs."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, override

Progress = Callable[[int], object]
"""Is told how many more documents or files are done."""


def unwatched(count: int) -> None:
    """The progress that nobody looks at."""


@dataclass(frozen=True)
class Explanation:
    """A number, what it is, and the numbers that it comes from."""

    value: float
    description: str
    children: tuple[Explanation, ...] = ()

    def lines(self, depth: int = 0) -> Iterator[str]:
        yield f"{'  ' * depth}{self.value:.6g}  {self.description}"
        for child in self.children:
            yield from child.lines(depth + 1)

    @override
    def __str__(self) -> str:
        return "\n".join(self.lines())


@dataclass(frozen=True)
class Contribution:
    """One term's part in a score."""

    term: str
    word: str
    score: float
    tf: float
    field_freqs: dict[str, int]
    doc_freq: int
    idf: float
    boost: float
    gain: float
    kind: str
    """How the term stands for the word: as typed, completed, a synonym, and so on."""


@dataclass(frozen=True)
class ScoreExplanation(Explanation):
    """Why a document scores what it does, or does not match. The children's values add up to `score`."""

    matches: bool = False
    terms: tuple[Contribution, ...] = ()
    signals: tuple[Explanation, ...] = ()
    """Those of the children that are no terms: rewards, meaning and boosts."""
    coverage: float = 0.0
    doc_count: int = 0
    length: int = 0
    average_length: float = 0.0
    reasons: tuple[str, ...] = ()
    """Why the document is no hit."""
    missing: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    @property
    def score(self) -> float:
        return self.value

    def as_json(self) -> dict[str, Any]:
        return {"score": self.score, **asdict(self)}

    @override
    def lines(self, depth: int = 0) -> Iterator[str]:
        yield from super().lines(depth)
        yield from (f"no match: {reason}" for reason in self.reasons)
        if self.missing:
            yield f"not in this document: {', '.join(self.missing)}"
        if self.ignored:
            yield f"ignored as stop words: {', '.join(self.ignored)}"


@dataclass(frozen=True)
class Posting:
    id: str
    field: str
    term_freq: int
    length: int


@dataclass(frozen=True)
class Term:
    term: str
    doc_freq: int
    idf: float
    postings: list[Posting]
    others: list[Term] = field(default_factory=list)
    """The rest of the terms of a word that has several, such as `Wi-Fi` or `도서관`."""


@dataclass(frozen=True)
class Matrix:
    """A row for each term and a column for each document."""

    values: Any
    """A `scipy.sparse.csr_array`."""
    terms: list[str]
    ids: list[str]


@dataclass(frozen=True)
class CheckReport:
    """What `check` has found."""

    problems: list[str]
    repaired: list[str] = field(default_factory=list)
    """What was wrong before a repair."""

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass
class SyncReport:
    """How many files or rows met each fate."""

    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changes: dict[str, str] = field(default_factory=dict)
    """`added`, `updated` or `removed`, by path within the folder or by a row's id."""
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """The paths that were passed over, by the reason."""
    dropped: list[str] = field(default_factory=list)
    """Those of the notes that tell of something which was left out."""
    searched: list[str] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)
    """The keys of the documents that were written."""

    def include(self, other: SyncReport, prefix: str) -> None:
        """Add another source's report, with `prefix` before each of its paths and ids."""
        for name in ("added", "updated", "removed", "unchanged"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("errors", "notes", "dropped"):
            getattr(self, name).extend(getattr(other, name))
        self.searched = [*dict.fromkeys(self.searched + other.searched)]
        self.unsearched = [*dict.fromkeys(self.unsearched + other.unsearched)]
        self.changes |= {prefix + path: fate for path, fate in other.changes.items()}
        for reason, paths in other.skipped.items():
            self.skipped.setdefault(reason, []).extend(prefix + path for path in paths)


@dataclass
class ImportReport:
    """What `add_files` or `follow` has done."""

    added: int = 0
    """Documents added or replaced."""
    skipped: list[str] = field(default_factory=list)
    """The place and the fault of each bad row that `skip_bad` passed over."""
    notes: list[str] = field(default_factory=list)
    new: int = 0
    replaced: int = 0
    searched: list[str] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)
    """The documents' keys."""
