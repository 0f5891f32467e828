"""From what the user names to a database."""

import os
import re
from importlib import import_module
from pathlib import Path

import sqlalchemy as sa

from searchstore.database.base import Database
from searchstore.database.dialect import Dialect
from searchstore.database.joined import JoinedDatabase
from searchstore.database.lenders import CallerLender, EngineLender
from searchstore.database.sqlite.dialect import SQLITE
from searchstore.database.sqlite.file import FileDatabase
from searchstore.database.sqlite.lender import sqlite_lender
from searchstore.database.sqlite.pool import is_writable
from searchstore.database.statements import get_schema
from searchstore.errors import DatabaseError, NoStoreError, SettingsError
from searchstore.extras import extra

type Target = str | os.PathLike[str] | sa.URL | sa.Engine | Database

_PREFIX = re.compile(r"(?!sqlite_|pg_)[a-z_][a-z0-9_]{0,39}")
_NAMESPACE = re.compile(r"[\w.@-]+")
_URL = re.compile(r"[\w+]{2,}://")
_MISTYPED_URL = re.compile(r"^\s*postgres[\w+]*:|://|\bpassword\s*=", re.IGNORECASE)


def connect(
    target: Target, prefix: str, namespace: str | None = None, *, read_only: bool, create: bool, timeout: float
) -> Database:
    """`namespace` is the PostgreSQL schema. Nothing is written yet, and the database need not hold a store."""
    if prefix and not _PREFIX.fullmatch(prefix):
        raise SettingsError(f"a table prefix is up to 40 of a-z, 0-9 and _, and starts with no digit; not {prefix!r}")
    if not 0 <= timeout <= 1e6:
        raise SettingsError(f"the timeout must be from 0 to 1,000,000 seconds, not {timeout!r}")
    if isinstance(target, Database):
        return target
    if isinstance(target, sa.URL) or (isinstance(target, str) and _URL.match(target)):
        url = _parsed(target)
        if url.get_backend_name() != "sqlite":
            return _on_server(url, dialect_for(url.drivername), prefix, namespace, read_only, timeout)
        if url.query:
            raise DatabaseError("a sqlite URL takes no options here; use read_only and timeout, or pass an Engine")
        target = url.database or ":memory:"
    if isinstance(target, sa.Engine) and (dialect := _dialect_of(target)) is not SQLITE:
        return _on_server(target, dialect, prefix, namespace, read_only, timeout)
    if namespace is not None:
        raise SettingsError("only PostgreSQL has schemas; in SQLite, give each store a file or a table prefix")
    schema = get_schema(prefix, SQLITE, None)
    if isinstance(target, sa.Engine):
        return JoinedDatabase(sqlite_lender(target, schema, timeout), schema, read_only, timeout)
    if looks_like_url(target):
        raise DatabaseError("cannot read the database URL; write it as postgresql://user:password@host/database")
    if target == ":memory:":
        return FileDatabase(None, schema, read_only, timeout)
    path = _checked_path(target, create)
    return FileDatabase(path, schema, read_only or not is_writable(path), timeout)


def borrowing(home: Database, connection: object) -> Database:
    """The same database, on the caller's Connection or Session."""
    return JoinedDatabase(CallerLender(connection, home), home.schema, home.read_only, home.timeout, home)


def _on_server(
    target: sa.URL | sa.Engine, dialect: Dialect, prefix: str, namespace: str | None, read_only: bool, timeout: float
) -> Database:
    """Every statement names the schema, so that the search path cannot lead one store to another's tables."""
    from searchstore.database.postgres import default_namespace
    from searchstore.database.postgres_drivers import own_engine

    engine = target if isinstance(target, sa.Engine) else own_engine(target, read_only, timeout)
    lender = EngineLender(engine, owned=engine is not target)
    database = JoinedDatabase(lender, get_schema(prefix, dialect, None), read_only, timeout)
    database.schema_is_named = namespace is not None
    try:
        if namespace is None:
            with database.reading() as transaction:
                if problem := dialect.unsupported_encoding(transaction):
                    raise DatabaseError(f"{database.name} {problem}")
                namespace = default_namespace(transaction)
        if not (isinstance(namespace, str) and _NAMESPACE.fullmatch(namespace) and len(namespace.encode()) < 64):
            raise SettingsError(f"a schema's name is up to 63 bytes of letters, digits and _ - . @; not {namespace!r}")
    except BaseException:
        database.close()
        raise
    database.schema = get_schema(prefix, dialect, namespace)
    return database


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
    except sa.exc.ArgumentError, ValueError:
        url = None
    if url is None or "@" in (url.host or "") or ("@" in (url.database or "") and url.get_backend_name() != "sqlite"):
        raise DatabaseError("cannot read the database URL; in a password, write @ as %40 and / as %2F")
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _dialect_of(engine: sa.Engine) -> Dialect:
    if engine.driver == "asyncpg":
        from searchstore.database.postgres_drivers import ASYNCPG

        return ASYNCPG
    return SQLITE if engine.driver == "aiosqlite" else dialect_for(f"{engine.name}+{engine.driver}")


def dialect_for(driver: str) -> Dialect:
    if driver == "sqlite+pysqlite":
        return SQLITE
    if driver != "postgresql+psycopg":
        raise DatabaseError(f"{driver} is not supported; use sqlite or postgresql+psycopg, or pass an AsyncEngine")
    with extra("postgres"):
        import_module("psycopg")
    from searchstore.database.postgres_drivers import PSYCOPG

    return PSYCOPG
