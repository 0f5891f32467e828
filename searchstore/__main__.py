"""Starts the command line."""

import gc


def run() -> None:
    # The imports leave no garbage, and sweeping what they make would take a sixth of a short command.
    gc.disable()
    from searchstore.commands import main

    gc.freeze()
    gc.enable()
    main(prog_name="searchstore")


if __name__ == "__main__":
    run()
