"""Kills 1,000 writers, or as many as the argument says, and checks the store after each."""

import random
import sys
import tempfile
from itertools import cycle, islice

from tests.support.crashes import KINDS, crash_once

if __name__ == "__main__":
    kills, rng, at_work = int(sys.argv[1]) if sys.argv[1:] else 1_000, random.Random(), 0
    for kind in islice(cycle(KINDS), kills):
        with tempfile.TemporaryDirectory() as folder:
            at_work += crash_once(folder, kind, rng)
    print(f"{kills:,} kills, {at_work:,} of them while the writer was at work; nothing lost, and every check passed")
