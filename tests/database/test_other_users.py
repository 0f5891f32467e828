"""A store that several users of one machine share."""

import os
import tempfile
import textwrap
from pathlib import Path

import pytest
from support import finished, posix_only, python

as_root = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act as two other users")


@pytest.fixture
def shared_folder():
    """Other users cannot reach pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


AS_USERS = """
import contextlib, os, pathlib, sys
from searchstore import *
with SearchStore(":memory:") as warm:  # Another user may be unable to read the modules.
    warm.add({"text": "oak"}), warm.search("oak"), warm.check()
import fcntl
OWNER, GUEST, path = 61001, 61002, pathlib.Path(sys.argv[1])
@contextlib.contextmanager
def acting_as(user):
    os.setresuid(user, user, 0)
    yield
    os.setresuid(0, 0, 0)
with acting_as(OWNER), SearchStore(path) as store:
    store.add_many({"id": n, "text": "oak"} for n in range(3000))
"""


def as_users(folder, code):
    return finished(python(AS_USERS + textwrap.dedent(code), folder / "x.db"))


@as_root
@pytest.mark.slow
@posix_only
def test_a_lock_file_of_another_user_is_held_all_the_same(shared_folder):
    code = """
        os.chown(f"{path}-lock", GUEST, GUEST)
        with open(f"{path}-lock") as lock, acting_as(OWNER), SearchStore(path, timeout=0.05) as store:
            store.add({"text": "elm"})
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                store.add({"text": "ash"})
            except BusyError:
                print(len(store))
    """
    assert as_users(shared_folder, code) == "3001\n"


@as_root
@pytest.mark.slow
def test_a_search_by_someone_who_may_not_write_leaves_the_owner_able_to(shared_folder):
    code = """
        for reader, mode in [(OWNER, 0o444), (GUEST, 0o644)]:
            for read_only in (False, True):
                path.chmod(mode)
                with acting_as(reader), SearchStore(path, read_only=read_only) as store:
                    assert store.search("oak")
                path.chmod(0o644)
                with acting_as(OWNER), SearchStore(path) as store:
                    store.add({"id": f"{reader}{read_only}"})
                    print(len(store))
    """
    assert as_users(shared_folder, code).split() == ["3001", "3002", "3003", "3004"]


@as_root
@pytest.mark.slow
def test_an_export_by_someone_who_cannot_lock_is_one_moment_or_an_error(shared_folder):
    code = """
        path.parent.chmod(0o755)
        with acting_as(GUEST):
            exporting = (guest := SearchStore(path)).export()
            next(exporting)
        with SearchStore(path) as store:
            store.delete_many(range(0, 3000, 2))
        with acting_as(GUEST):
            try:
                print(len(list(exporting)))
            except DatabaseError as error:
                print("try again" in str(error), len(list(guest.export())))
    """
    assert as_users(shared_folder, code) == "True 1500\n"
