"""Puts the API, the page and the guard together, and listens."""

import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, override

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

from searchstore.errors import DatabaseError, SearchStoreError, SettingsError
from searchstore.repository import SearchStore
from searchstore.web.admission import Admission, end
from searchstore.web.api import add_routes, reply
from searchstore.web.guard import Guard, is_loopback

_STATIC = Path(__file__).parent / "static"
_SHUTDOWN_SECONDS = 1


class _Static(StaticFiles):
    @override
    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        """Windows may map .js to plain text in its registry, and a browser runs no module that is served so."""
        response = super().file_response(full_path, *arguments, **options)
        if str(full_path).endswith(".js"):
            response.headers["content-type"] = "text/javascript; charset=utf-8"
        return response


class _Server(uvicorn.Server):
    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn would wait for the searches, and cancelling their tasks does not reach their threads."""
        app: Any = self.config.app
        for server in self.servers:
            server.close()
        await end([*app.state.admitted])
        await super().shutdown(sockets)


def create_app(store: SearchStore, token: str | None = None, any_host: bool = False) -> FastAPI:
    """The page and its JSON API as an ASGI application. Accepting `any_host` needs a token."""
    if any_host and not token:
        raise SettingsError("listening beyond loopback needs a token; give --token or set SEARCHSTORE_TOKEN")
    # FastAPI's own documentation pages load from the network, so only the OpenAPI description is served.
    app = FastAPI(title="searchstore", version=version("searchstore"), docs_url=None, redoc_url=None)
    add_routes(app, store)
    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / "index.html"))
    app.mount("/static", _Static(directory=_STATIC))
    app.state.admitted = set()
    app.add_middleware(Admission, admitted=app.state.admitted)
    app.add_middleware(Guard, token=token, any_host=any_host)

    @app.exception_handler(SearchStoreError)
    async def refused(request: Request, error: SearchStoreError) -> Response:
        return reply({"detail": str(error)}, 503 if isinstance(error, DatabaseError | SettingsError) else 400)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return reply({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)

    return app


def serve(store: SearchStore, host: str, port: int, token: str | None, announce: Callable[[str], object]) -> None:
    app = create_app(store, token, any_host=not is_loopback(host))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SearchStoreError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    with listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
        _Server(config).run([listener])
