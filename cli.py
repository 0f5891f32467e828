"""Runs the command line from a checkout: `python cli.py search ...`."""

from searchstore.commands import main

if __name__ == "__main__":
    main()
