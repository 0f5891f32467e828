"""Brings the stores under tests/formats back, as the release that wrote them left them."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg

FORMATS = Path(__file__).parents[1] / "formats"


def thaw(name, target, folder="/notes"):
    """Returns what the store held. A synced one has mirrored `folder`."""
    text = gzip.decompress((FORMATS / f"{name}.json.gz").read_bytes()).decode()
    frozen = json.loads(text.replace("{FOLDER}", str(folder)))
    run_sql(target, frozen["sql"])
    return frozen


def thaw_released(target):
    """A store of the first format with passages, on whichever kind of database the target is."""
    return thaw("0001-postgres" if "://" in str(target) else "0001-passages", target)["documents"]


def run_sql(target, script):
    if "://" in str(target):
        with psycopg.connect(target) as connection:
            connection.execute(script)
    else:
        with closing(sqlite3.connect(target)) as connection:
            connection.executescript(script)


def query(target, select):
    with closing(psycopg.connect(target) if "://" in str(target) else sqlite3.connect(target)) as connection:
        return connection.execute(select).fetchall()
