"""Bounds how many requests work at once, and drops one whose client has gone before its turn."""

import asyncio
import threading

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searchstore.database.stopping import stopping_when

RUNNING = 4
"""Searches share the GIL, so more at once finish no sooner. A few keep one slow search from holding up the rest."""
WAITING = 200


class Admission:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._turns = asyncio.Semaphore(RUNNING)
        self._admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/api/"):
            await self._app(scope, receive, send)
        elif self._admitted >= RUNNING + WAITING:
            await JSONResponse({"detail": "too many searches are waiting; try again"}, 503)(scope, receive, send)
        else:
            self._admitted += 1
            try:
                await self._in_turn(scope, receive, send)
            finally:
                self._admitted -= 1

    async def _in_turn(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The search runs on a thread, which cannot be cancelled. So it is told to stop, and does within a moment."""
        messages, gone = asyncio.Queue[Message](), threading.Event()

        async def listen() -> None:
            while (message := await receive())["type"] != "http.disconnect":
                messages.put_nowait(message)
            gone.set()
            messages.put_nowait(message)

        listening = asyncio.create_task(listen())
        try:
            async with self._turns:
                if not gone.is_set():
                    with stopping_when(gone):
                        await self._app(scope, messages.get, send)
        finally:
            gone.set()
            listening.cancel()
