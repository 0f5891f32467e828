"""Starts the command line."""

import gc
import signal
import sys

_SWITCH_SECONDS = 0.00005
"""After each statement a bulk load's second thread waits for the GIL, by default for longer than the statement took."""


def run() -> None:
    """The process is ours here, so it is tuned in ways that the library leaves to its host."""
    # The imports leave no garbage, and sweeping what they make would take a sixth of a short command.
    gc.disable()
    from searchstore.commands import main

    gc.freeze()
    gc.enable()
    sys.setswitchinterval(_SWITCH_SECONDS)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Unwinding closes the store.
    main(prog_name="searchstore", windows_expand_args=False)


if __name__ == "__main__":
    run()
