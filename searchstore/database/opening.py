"""From what the user names to an open, current database."""

import os
import re
from pathlib import Path
from typing import TypeAlias

import sqlalchemy as sa

from searchstore.database.base import Database
from searchstore.database.dialect import Dialect
from searchstore.database.engine import EngineDatabase
from searchstore.database.migrate import ensure_current
from searchstore.database.sqlite.dialect import SQLITE
from searchstore.database.sqlite.file import FileDatabase
from searchstore.database.statements import get_schema
from searchstore.errors import DatabaseError, NoStoreError, SettingsError
from searchstore.extras import extra

Target: TypeAlias = str | os.PathLike[str] | sa.URL | sa.Engine

_PREFIX = re.compile(r"(?!sqlite_|pg_)[a-z_][a-z0-9_]{0,39}")
_URL = re.compile(r"[\w+]{2,}://")
_MISTYPED_URL = re.compile(r"^\s*postgres[\w+]*:|://|\bpassword\s*=", re.IGNORECASE)


def open_database(target: Target, prefix: str, *, read_only: bool, create: bool, timeout: float) -> Database:
    create = create and not read_only
    database = connect(target, prefix, read_only=read_only, create=create, timeout=timeout)
    try:
        ensure_current(database, create)
    except BaseException:
        database.close()
        raise
    return database


def connect(target: Target, prefix: str, *, read_only: bool, create: bool, timeout: float) -> Database:
    if prefix and not _PREFIX.fullmatch(prefix):
        raise SettingsError(f"a table prefix is up to 40 of a-z, 0-9 and _, and starts with no digit; not {prefix!r}")
    if not 0 <= timeout <= 1e6:
        raise SettingsError(f"the timeout must be from 0 to 1,000,000 seconds, not {timeout!r}")
    if isinstance(target, sa.Engine):
        dialect = _dialect(f"{target.name}+{target.driver}")
        return EngineDatabase(target, get_schema(prefix, dialect), read_only, timeout, owned=False)
    if isinstance(target, sa.URL) or (isinstance(target, str) and _URL.match(target)):
        url = _parsed(target)
        if url.get_backend_name() != "sqlite":
            schema = get_schema(prefix, _dialect(url.drivername))
            try:
                engine = sa.create_engine(url, max_overflow=40, pool_timeout=timeout)
            except sa.exc.ArgumentError:
                raise DatabaseError("cannot read the database URL's host or port") from None
            return EngineDatabase(engine, schema, read_only, timeout, owned=True)
        if url.query:
            raise DatabaseError("a sqlite URL takes no options here; use read_only and timeout, or pass an Engine")
        target = url.database or ":memory:"
    if looks_like_url(target):
        raise DatabaseError("cannot read the database URL; write it as postgresql://user:password@host/database")
    if target == ":memory:":
        return FileDatabase(None, get_schema(prefix, SQLITE), read_only, timeout)
    path = _checked_path(target, create)
    writable = os.access(path.resolve().parent, os.W_OK) and (os.access(path, os.W_OK) or not path.exists())
    return FileDatabase(path, get_schema(prefix, SQLITE), read_only or not writable, timeout)


def looks_like_url(path: str | os.PathLike[str]) -> bool:
    """Such a path must not be repeated in a message, since it may hold a password."""
    return bool(_MISTYPED_URL.search(os.fspath(path)))


def _checked_path(target: str | os.PathLike[str], create: bool) -> Path:
    path = Path(target).expanduser()
    if "\0" in str(path):
        raise DatabaseError("a path cannot hold NUL")
    try:
        if path.is_dir():
            raise DatabaseError(f"{path} is a folder; name a file, such as {path / 'searchstore.db'}")
        if not path.exists() and not (create and path.parent.is_dir()):
            hint = f"there is no folder {path.parent}" if create else "create one with `searchstore init` or `add`"
            raise NoStoreError(f"there is no store at {path}; {hint}")
        if path.exists() and 0 < path.stat().st_size < 100:  # SQLite takes a one-byte file for an empty database.
            raise DatabaseError(f"{path} is not a search store")
    except OSError as error:
        raise DatabaseError(f"cannot open {path}: {error.strerror}") from error
    return path


def _parsed(target: str | sa.URL) -> sa.URL:
    """No message here repeats the URL, which may hold a password."""
    try:
        url = sa.make_url(target)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or "") or ("@" in (url.database or "") and url.get_backend_name() != "sqlite"):
        raise DatabaseError("cannot read the database URL; in a password, write @ as %40 and / as %2F")
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _dialect(driver: str) -> Dialect:
    if driver == "sqlite+pysqlite":
        return SQLITE
    if driver != "postgresql+psycopg":
        raise DatabaseError(f"{driver} is not supported; use sqlite or postgresql+psycopg")
    with extra("postgres"):
        from searchstore.database.postgres import POSTGRESQL
    return POSTGRESQL
