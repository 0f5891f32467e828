"""Which key of a row is its id, and what id a row without one gets."""

import hashlib
from collections.abc import Collection

import orjson

from searchstore.documents import Document


def id_key(keys: Collection[str], named: str | None) -> str | None:
    for wanted in (named,) if named else ("id", "_id"):
        if wanted in keys:
            return wanted
        if found := [key for key in keys if key.lower() == wanted.lower()]:
            return found[0]
    return None


def with_id(document: Document, key: str, prefix: str) -> Document:
    """`_id` and `ID` are renamed. Any other key stays, and an `id` that it displaces is kept as `original_id`."""
    id_ = document[key]
    if prefix and type(id_) in (str, int) and id_ != "":
        id_ = f"{prefix}{id_}"
    if key == "id":
        return document | {"id": id_} if prefix else document
    renamed = key.lower() in ("id", "_id")
    rest = {
        "original_id" if name == "id" else name: value for name, value in document.items() if name != key or not renamed
    }
    return {"id": id_, **rest}


def content_id(file: str, document: Document) -> str:
    """The same for the same row of the same file, wherever in the file it stands."""
    try:
        content = orjson.dumps(document, default=str)
    except orjson.JSONEncodeError:
        content = b""  # The store will refuse it, and say why.
    return hashlib.blake2b(file.encode(errors="replace") + b"\0" + content, digest_size=10).hexdigest()
