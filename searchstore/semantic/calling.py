"""Calls a model, which may be slow and may be anybody's code."""

import asyncio
from collections.abc import Callable

from sqlalchemy.util.concurrency import await_, in_greenlet

from searchstore.errors import ModelError, SearchStoreError


def called[**P, T](role: str, function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """On an async driver the call goes to a thread, so that the event loop runs on. Its errors become ours."""
    try:
        if in_greenlet():
            return await_(asyncio.to_thread(function, *arguments, **options))
        return function(*arguments, **options)
    except SearchStoreError:
        raise
    except Exception as error:
        raise ModelError(f"the {role} failed: {type(error).__name__}: {error}") from error
