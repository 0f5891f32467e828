"""Write Debian's package list, about 63,000 real records, as a catalogue.

    python -m benchmarks.catalogue OUT.jsonl    (needs `apt-get update` once)

Many titles are a part of other titles (`git`, `git-doc`), which makes it a hard test of the exact title coming first.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

_FIELD = re.compile(r"^([\w-]+): (.*(?:\n .*)*)", re.MULTILINE)


def main(out: str) -> None:
    listing = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True).stdout
    records = (dict(_FIELD.findall(text)) for text in listing.split("\n\n"))
    packages = {record["Package"]: record for record in records if "Package" in record}
    with Path(out).open("w", encoding="utf-8") as file:
        for name, record in packages.items():
            document = {
                "id": name,
                "title": name,
                "text": record.get("Description", ""),
                "section": record.get("Section", ""),
                "size": int(record.get("Installed-Size", 0)),
                "tags": record.get("Tag", "").replace(",", " ").split(),
            }
            print(json.dumps(document), file=file)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
