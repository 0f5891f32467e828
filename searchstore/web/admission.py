"""Bounds how many requests work at once, and drops one whose client has gone before its turn."""

import asyncio

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searchstore.database.stopping import Stop, stopping_when

RUNNING = 4
"""Searches share the GIL, so more at once finish no sooner. A few keep one slow search from holding up the rest."""
WAITING = 200


class Admission:
    """`admitted` holds the stop of each request that is running or waiting, so that a server can end them all."""

    def __init__(self, app: ASGIApp, admitted: set[Stop]) -> None:
        self._app = app
        self._turns = asyncio.Semaphore(RUNNING)
        self._admitted = admitted

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(f"{scope.get('root_path', '')}/api/"):
            await self._app(scope, receive, send)
        elif len(self._admitted) >= RUNNING + WAITING:
            await _refusal("too many searches are waiting; try again")(scope, receive, send)
        else:
            stop = Stop()
            self._admitted.add(stop)
            try:
                await self._in_turn(scope, receive, send, stop)
            finally:
                self._admitted.remove(stop)

    async def _in_turn(self, scope: Scope, receive: Receive, send: Send, stop: Stop) -> None:
        """The search runs on a thread, which cannot be cancelled. So it is told to stop, and does within a moment."""
        messages = asyncio.Queue[Message]()

        async def listen() -> None:
            while (message := await receive())["type"] != "http.disconnect":
                messages.put_nowait(message)
            messages.put_nowait(message)
            await end([stop])

        listening = asyncio.create_task(listen())
        try:
            async with self._turns:
                with stopping_when(stop):
                    app = _refusal("the search was stopped") if stop.is_set() else self._app
                    await app(scope, messages.get, send)
        finally:
            stop.set()
            listening.cancel()


async def end(stops: list[Stop]) -> None:
    """All are set first, so that none of these requests takes the turn that another leaves."""
    for stop in stops:
        stop.set()
    for stop in stops:
        await asyncio.to_thread(stop.interrupt)


def _refusal(reason: str) -> ASGIApp:
    return JSONResponse({"detail": reason}, 503)
