"""How often the right document comes first, and how often a respelling is the right one.

python -m benchmarks.relevance [collections] [titles] [respellings]
"""

import random
import re
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from benchmarks import catalogue
from benchmarks.alternatives import ALTERNATIVES
from benchmarks.engines import ENGINES
from benchmarks.workload import FULL, WORK, Query, content_words, corpus_file, data, json_lines, print_table, questions
from searchstore import BM25, SearchStore, TfIdf
from searchstore.analysis import DEFAULT_ANALYZER, spelling
from searchstore.analysis.korean.letters import in_other_layout, is_hangul, syllables
from searchstore.evaluation.metrics import parse_metric
from searchstore.readers.judgments import read_qrels, read_queries

COLLECTIONS = ("scifact", "cranfield", "vaswani", "xquad-en", "xquad-de", "autorag-ko", "cmrc2018-zh")
PEERS = {name: kind for name, kind in (ENGINES | ALTERNATIVES).items() if name != "searchstore"}
METRIC = parse_metric("nDCG@10")
TITLES = 2_000
CROWD = 5
"""A title is crowded if it is a part of at least so many others."""
SLIPS = 300
_SHORTEST_SLIPPED = 5
"""In keystrokes."""
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


@contextmanager
def store_of(file: Path, analyzer: str = DEFAULT_ANALYZER) -> Iterator[SearchStore]:
    with tempfile.TemporaryDirectory() as folder, SearchStore(Path(folder, "store.db"), analyzer=analyzer) as store:
        store.add_files(file)
        yield store


def our_scores(name: str, analyzer: str = DEFAULT_ANALYZER) -> Iterator[float]:
    collection = data("collections", name)
    with store_of(collection / "corpus.jsonl.gz", analyzer) as store:
        for model in (None, BM25(), TfIdf()):
            judged = collection / "queries.jsonl", collection / "qrels/test.tsv"
            yield store.evaluate(*judged, model=model, metrics=[METRIC.name]).metrics[METRIC.name]


def peer_scores(name: str) -> Iterator[float]:
    collection = data("collections", name)
    queries, qrels = read_queries(collection / "queries.jsonl"), read_qrels(collection / "qrels/test.tsv")
    documents = list(json_lines(collection / "corpus.jsonl.gz"))
    for peer in PEERS.values():
        with tempfile.TemporaryDirectory() as folder:
            engine = peer(Path(folder))
            engine.clear()
            engine.open()
            engine.load(each | {"id": str(n)} for n, each in enumerate(documents))
            engine.close()
            engine.open()
            ranked = {id_: engine.ids(Query(content_words(text))) for id_, text in queries.items() if id_ in qrels}
            engine.close()
        yield fmean(METRIC.score([documents[int(n)]["_id"] for n in ids], qrels[id_]) for id_, ids in ranked.items())


def collections() -> None:
    def rows() -> Iterator[list[str]]:
        for name in COLLECTIONS:
            yield [name, *(f"{score:.3f}" for score in (*our_scores(name), *peer_scores(name)))]
        korean = (f"{score:.3f}" for score in our_scores("autorag-ko", "korean"))
        yield ['autorag-ko, `analyzer="korean"`', *korean, *"–" * len(PEERS)]

    print_table("nDCG@10", ["collection", "searchstore", "with `BM25()`", "with `TfIdf()`", *PEERS], rows())


def unique_titles(file: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Ids by title: for the titles that no other equals in lower case, and for the crowded ones among those."""
    ids = {each["id"]: each["title"] for each in json_lines(file)}
    times = Counter(title.lower() for title in ids.values())
    parts: Counter[tuple[str, ...]] = Counter()
    for title in times:
        words = tuple(re.findall(r"\w+", title))
        parts.update({words[start:end] for end in range(len(words) + 1) for start in range(end)})
    unique = {title: id_ for id_, title in ids.items() if times[title.lower()] == 1}
    return unique, {title: id_ for title, id_ in unique.items() if parts[(*re.findall(r"\w+", title.lower()),)] > CROWD}


def found_first(store: SearchStore, ids: dict[str, str]) -> Iterator[str]:
    sample = random.Random(0).sample(sorted(ids), min(TITLES, len(ids)))
    yield f"{len(sample):,}"
    for model in (None, BM25()):
        firsts = ([hit.id for hit in store.search(title, limit=1, model=model)] == [ids[title]] for title in sample)
        yield f"{fmean(firsts):.3f}"


def titles() -> None:
    corpus = corpus_file(FULL)
    if not (packages := WORK / "catalogue.jsonl").exists():
        catalogue.main(str(packages))

    def rows() -> Iterator[list[str]]:
        for name, file in {"Debian's packages": packages, "the benchmark corpus": corpus}.items():
            with store_of(file) as store:
                for kind, ids in zip(("any", "crowded"), unique_titles(file), strict=True):
                    yield [name, kind, *found_first(store, ids)]

    print_table("A unique title comes first", ["documents", "titles", "tried", "searchstore", "with `BM25()`"], rows())


def slipped(word: str, rng: random.Random) -> str:
    """The word with one key dropped, doubled, swapped with the next, or missed for its neighbour."""
    keys = spelling(word)
    at = rng.randrange(len(keys) - 1)
    latin = in_other_layout(keys[at]) if is_hangul(word) else keys[at]
    row = next(row for row in _KEY_ROWS if latin and latin in row)
    beside = rng.choice([key for n, key in enumerate(row) if abs(n - row.index(latin or "")) == 1])
    beside = in_other_layout(beside) or "" if is_hangul(word) else beside
    here, following = keys[at : at + 2]
    middle = rng.choice([following, here + here + following, following + here, beside + following])
    return syllables(keys[:at] + middle + keys[at + 2 :])


def slips(store: SearchStore, texts: list[str], alone: bool) -> Iterator[tuple[str, str]]:
    """Queries with a slip in one word that some document holds, each with the query that was meant."""
    rng = random.Random(0)
    while True:
        text = unicodedata.normalize("NFC", rng.choice(texts)).lower()
        match = rng.choice([*re.finditer(r"\w+", text)])
        word = match[0]
        if not re.fullmatch("[a-z]+|[가-힣]+", word) or len(spelling(word)) < _SHORTEST_SLIPPED:
            continue
        if (wrong := slipped(word, rng)) != word and word in store.suggest(word, limit=100):
            before, after = ("", "") if alone else (text[: match.start()], text[match.end() :])
            yield before + wrong + after, before + word + after


def corrected(store: SearchStore, texts: list[str], alone: bool) -> str:
    """A slip is corrected if the respelling is what was meant, or what is offered for that."""
    outcomes: Counter[str] = Counter()
    for _, (typed, meant) in zip(range(SLIPS), slips(store, texts, alone), strict=False):
        offered = store.search(typed).suggestion
        outcomes[
            "none" if not offered else "right" if offered in (meant, store.search(meant).suggestion) else "wrong"
        ] += 1
    return " / ".join(f"{outcomes[each] / SLIPS:.0%}" for each in ("right", "wrong", "none"))


def respellings() -> None:
    def row(name: str) -> list[str]:
        texts = questions(name)
        with store_of(data("collections", name, "corpus.jsonl.gz")) as store:
            needless = sum(store.search(text).suggestion is not None for text in texts)
            return [name, f"{needless} of {len(texts):,}", *(corrected(store, texts, alone) for alone in (True, False))]

    columns = ["collection", "questions respelled as they stand", "a slip in a lone word", "a slip in a question"]
    print_table("Respellings: right / wrong / none", columns, map(row, ("cranfield", "xquad-en", "autorag-ko")))


PARTS = {part.__name__: part for part in (collections, titles, respellings)}

if __name__ == "__main__":
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
