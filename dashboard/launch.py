"""Starting the dashboard's server."""

import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from trajforge.dashboard.host import COOKIE, HOST, City, Settings
from trajforge.errors import RequestError

HERE = Path(__file__).parent
PUBLIC_UPLOAD_MB = 200
LOCAL_UPLOAD_MB = 2000

THEME = {
    "theme.baseFontSize": 15,
    "theme.paddingTop": "0.5rem",
    "theme.paddingBottom": "2rem",
    "theme.metricValueFontSize": "1.5rem",
    "theme.light.primaryColor": "#c75d00",
    "theme.dark.primaryColor": "#e8730c",
    "theme.dark.backgroundColor": "#0d1117",
    "theme.dark.secondaryBackgroundColor": "#1a202a",
}


def serve(
    port: int = 8501,
    model: str | PathLike[str] = "porto",
    trips: str | PathLike[str] | None = None,
    roads: str | PathLike[str] | None = None,
    public: bool = False,
    allow_training: bool = False,
    **reading: Any,
) -> None:
    """Serve until interrupted. `reading` holds options of `read_trips` for `trips`.

    Training is always on for loopback; in public it needs `allow_training`.
    """
    if public and trips:
        raise RequestError("--public would show the trips in --trips to anyone. Leave one of the two out.")
    HOST.settings = Settings(
        str(model),
        Path(trips) if trips else None,
        Path(roads) if roads else None,
        public,
        allow_training or not public,
        {name: value for name, value in reading.items() if value is not None},
    )
    config = server_config(port, public)
    try:
        socket.create_server((config["server.address"], port)).close()
    except (OSError, OverflowError) as error:
        raise RequestError(f"Cannot listen on port {port} ({error}). Choose another with --port.") from None

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        HOST.warm()
        HOST.loading.future.add_done_callback(_stop_without_a_city)
        address = f"http://127.0.0.1:{port}"
        print(
            f"trajforge is at {address}{' and on every interface' if public else ''}. Ctrl-C stops it.",
            file=sys.stderr,
        )
        if not public and sys.stderr.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield

    deck = str(files("pydeck") / "nbextension" / "static" / "index.js")
    routes = [
        Route("/deck.js", lambda _: FileResponse(deck, headers={"Cache-Control": "max-age=86400"})),
        Mount("/maps", StaticFiles(directory=HERE / "maps" / "web")),
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=_name_visitor)]
    with suppress(KeyboardInterrupt):
        st.App(HERE / "app.py", lifespan=lifespan, routes=routes, middleware=middleware).run(config=config)
    if HOST.loading.future.done():
        HOST.loading.future.result()


def server_config(port: int, public: bool) -> dict[str, Any]:
    """Streamlit's options. Given here, they win over any config.toml in the folder that we start from."""
    return THEME | {
        "server.port": port,
        "server.address": "0.0.0.0" if public else "127.0.0.1",
        # Or a web page could reach the private dashboard by pointing its own name at loopback.
        **({} if public else {"server.allowedHosts": ["127.0.0.1", "localhost"]}),
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": PUBLIC_UPLOAD_MB if public else LOCAL_UPLOAD_MB,
        "browser.gatherUsageStats": False,
        # The welcome message asks a web service for this machine's address.
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
        "logger.enableRich": False,
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "none",
        "client.showErrorLinks": False,
        "runner.magicEnabled": False,
        # Buttons such as "Clear conditions" set controls that also have a default, on purpose.
        "global.disableWidgetStateDuplicationWarning": True,
    }


def _stop_without_a_city(loading: Future[City]) -> None:
    """There is then nothing to serve. `serve` raises the cause once the server has stopped."""
    if loading.exception():
        signal.raise_signal(signal.SIGINT)


async def _name_visitor(request: Request, call_next: RequestResponseEndpoint) -> Response:
    response = await call_next(request)
    if COOKIE not in request.cookies and "text/html" in response.headers.get("content-type", ""):
        response.set_cookie(COOKIE, secrets.token_hex(16), httponly=True, samesite="lax")
    return response
