"""Runs the command line from a checkout: `python cli.py search ...`."""

from searchstore.__main__ import run

if __name__ == "__main__":
    run()
