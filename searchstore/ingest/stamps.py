"""A stamp says what a file looked like, so that one which has not changed need not be read."""

import os
import time

_CLOCK_TICK = 0.02


def file_stamp(state: os.stat_result) -> str:
    return f"{state.st_size}:{state.st_mtime_ns}:{state.st_ctime_ns}"


def let_the_clock_tick(state: os.stat_result) -> None:
    """Wait until a change to the file would change its stamp, which one within the same tick of the clock does not."""
    age = time.time() - max(state.st_mtime, state.st_ctime)
    if 0 <= age < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
