"""What several test modules share."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork, signals or a terminal device")

SHOP = [
    {
        "id": "a1",
        "title": "Wireless headphones",
        "text": "Noise cancelling, for travel",
        "price": 199.5,
        "tags": ["audio", "travel"],
    },
    {"id": "a2", "title": "Wired headphones", "text": "Studio sound with a long cable", "price": 59, "tags": ["audio"]},
    {
        "id": "a3",
        "title": "Speaker",
        "text": "Wireless sound for the kitchen, no headphones needed",
        "price": 89,
        "tags": ["audio", "home"],
    },
    {
        "id": "b1",
        "title": "Desk lamp",
        "text": "Warm light and a wireless charger",
        "price": 35,
        "tags": ["home"],
        "size": {"cm": 40},
    },
    {"id": "k1", "title": "무선 이어폰", "text": "출퇴근길에 쓰기 좋은 가벼운 이어폰입니다", "price": 120, "tags": []},
]


def ids(results):
    return [hit.id for hit in results]


def fill(store, *texts):
    store.add_many({"id": n, **(text if isinstance(text, dict) else {"text": text})} for n, text in enumerate(texts, 1))
    return store


def python(code, *arguments, **options):
    """Starts a real process."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finished(process):
    try:
        out, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out
