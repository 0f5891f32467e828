"""Times whole jobs through the command line: syncing, importing and tuning."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.workload import corpus_file, data, json_lines, print_table
from searchstore import SearchStore

FILES = 10_000
IMPORT_SIZES = (100_000, 1_000_000)


def command(*arguments: object) -> tuple[str, str]:
    """Seconds, and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "searchstore", *map(str, arguments)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return f"{time.perf_counter() - began:.1f}", f"{usage.ru_maxrss / 1e3:.0f}"


def imports(folder: Path) -> Iterator[list[str]]:
    for suffix in ("jsonl", "csv"):
        for size in IMPORT_SIZES:
            path, documents = folder / f"{size}.{suffix}", islice(json_lines(corpus_file(IMPORT_SIZES[-1])), size)
            with path.open("w", encoding="utf-8", newline="") as file:
                if suffix == "csv":
                    table = csv.DictWriter(file, ["id", "title", "text", "source", "owner", "price"])
                    table.writeheader()
                    table.writerows(documents)
                else:
                    file.writelines(json.dumps(each) + "\n" for each in documents)
            yield [f"`add` of {size:,} documents as {suffix}", *command("add", path, "--db", f"{path}.db")]
            for each in folder.glob(f"{path.name}*"):
                each.unlink()


def library_jobs(folder: Path) -> Iterator[list[str]]:
    def timed(label: str, job: object, *arguments: object) -> list[str]:
        began = time.perf_counter()
        job(*arguments)
        return [label, f"{time.perf_counter() - began:.2f}", "–"]

    documents = json_lines(corpus_file(IMPORT_SIZES[-1]))
    for n in range(FILES):
        (path := folder / f"notes/{n % 100}/{n}.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"# {each['title']}\n\n{each['text']}\n\n" for each in islice(documents, 5)), "utf-8")
    with SearchStore(folder / "notes.db") as store:
        yield timed(f"`store.sync` of {FILES:,} new files", store.sync, folder / "notes")
        yield timed("the same again, unchanged", store.sync, folder / "notes")
    scifact = data("collections", "scifact")
    with SearchStore(folder / "scifact.db") as store:
        store.add_files(scifact / "corpus.jsonl.gz")
        for label, job in (("`store.evaluate` on scifact", store.evaluate), ("`store.tune` on it, 5 by 5", store.tune)):
            yield timed(label, job, scifact / "queries.jsonl", scifact / "qrels/test.tsv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for part in (imports, library_jobs) for row in part(Path(scratch)))
        print_table("Whole jobs", ["", "seconds", "peak MB of memory"], rows)
