"""Times syncing a table again, and reading the PDFs that are named as arguments beside pypdf."""

import csv
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pypdf

from benchmarks.workload import FULL, corpus_file, in_turns, json_lines, print_table, ratio, spread
from searchstore import SearchStore

TABLE_ROWS = 100_000
READINGS = 3


def table_syncs(folder: Path) -> Iterator[list[str]]:
    documents, path = list(islice(json_lines(corpus_file(FULL)), TABLE_ROWS)), folder / "table.csv"
    steps = {"the first": [], "untouched": None, "saved again": [], "one row in a thousand changed": documents[::1000]}
    with SearchStore(folder / "table.db") as store:
        for label, changed in steps.items():
            for each in changed or ():
                each["price"] += 1
            if changed is not None:
                with path.open("w", encoding="utf-8", newline="") as file:
                    table = csv.DictWriter(file, documents[0])
                    table.writeheader()
                    table.writerows(documents)
            began = time.perf_counter()
            store.sync(path)
            yield [label, f"{time.perf_counter() - began:.2f}"]


def pdf_readings(paths: list[str]) -> list[str]:
    """Ours also indexes the text, which pypdf is spared."""
    with SearchStore(":memory:") as store:
        jobs = {
            "searchstore": store.add_files,
            "pypdf": lambda path: [page.extract_text() for page in pypdf.PdfReader(path).pages],
        }
        in_turns(jobs, paths[:1])
        ours, theirs = in_turns(jobs, paths * READINGS).values()
    return [spread(ours), spread(theirs), ratio(theirs, ours)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(f"Syncing a CSV of {TABLE_ROWS:,} rows", ["", "seconds"], table_syncs(Path(scratch)))
    if sys.argv[1:]:
        print_table("A PDF: milliseconds", ["read and indexed", "read by pypdf", "speed"], [pdf_readings(sys.argv[1:])])
