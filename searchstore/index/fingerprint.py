"""Which release of the analyzer made a store's terms, and what a process with another release does about it."""

import json
import re
from typing import NamedTuple

from searchstore.analysis import Analyzer

_SUPERSEDED_KEPT = 10


class Fingerprint(NamedTuple):
    probe: str
    releases: dict[str, str]
    superseded: list[str]
    """The probes that this store has been rebuilt away from."""

    @classmethod
    def read(cls, stored: str | None) -> Fingerprint:
        """One that is missing or unreadable matches no analyzer."""
        try:
            fingerprint = cls(**json.loads(stored or ""))
            return cls(str(fingerprint.probe), dict(fingerprint.releases), list(fingerprint.superseded))
        except ValueError, TypeError:
            return cls("", {}, [])

    def replaced_by(self, analyzer: Analyzer) -> str:
        superseded = [each for each in (*self.superseded, self.probe) if each not in ("", analyzer.probe)]
        return json.dumps(Fingerprint(analyzer.probe, analyzer.releases, superseded[-_SUPERSEDED_KEPT:])._asdict())

    def should_yield_to(self, analyzer: Analyzer) -> bool:
        """Whether to rebuild the index with this analyzer. Of two that differ, only one is ever told so for good."""
        shared = analyzer.releases.keys() & self.releases.keys()  # Each would look newer by what only it lists.
        pairs = [(_number(analyzer.releases[name]), _number(self.releases[name])) for name in shared]
        newer = any(ours > theirs for ours, theirs in pairs)
        older = any(ours < theirs for ours, theirs in pairs)
        if newer != older:
            return newer
        return analyzer.probe != self.probe and analyzer.probe not in self.superseded


def _number(release: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", str(release))]
