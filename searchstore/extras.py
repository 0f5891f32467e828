"""Imports of optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchstore.errors import MissingExtraError


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs the extra."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f"this needs the {name!r} extra ({error}); install it with: pip install 'searchstore[{name}]'"
        ) from error
