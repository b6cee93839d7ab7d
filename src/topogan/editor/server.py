"""The studio as a page, served to this machine's own browser and to no other site."""

import json
import socket
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from topogan.editor import STATIC
from topogan.editor.session import Session
from topogan.errors import InputError, require_count

LOOPBACK = "127.0.0.1"
MAX_REQUEST = 2 * 2**20  # bytes; a problem file of 1 MiB fits, in base64
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_JSON = JSONResponse.media_type
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def build_app(session: Session) -> Starlette:
    """Return the web application: the front end's files, and `/api` for its requests."""

    def file_route(address: str, path: Path) -> Route:
        response = Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])
        return Route(address, response, methods=["GET"])

    async def api(request: Request) -> Response:
        own = f"http://{request.headers['host']}"
        if request.headers.get("origin", own) != own:
            return _refusal(403, f"the request came from another site.\nOpen {own} itself.")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_REQUEST:
                return _refusal(413, "the request is over the limit of 2 MiB.\nUse a smaller file.")
        try:
            message = json.loads(body)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict) or request.headers.get("content-type") != _JSON:
            return _refusal(400, f"this is not a request.\nSend an object, as {_JSON}.")
        return JSONResponse(await run_in_threadpool(session.answer, message))

    files = [file_route(f"/{p.name}", p) for p in STATIC.iterdir() if p.suffix in _TYPES]
    routes = [file_route("/", STATIC / "index.html"), Route("/api", api, methods=["POST"]), *files]
    # A site that points its own name at this machine would otherwise count as the same origin.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return Starlette(routes=routes, middleware=[hosts])


def listen(port: int) -> socket.socket:
    """Return a socket that listens on loopback. Port 0 takes any that is free."""
    require_count("port", port)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
        raise InputError(
            f"port {port} cannot be used ({cause}).\nChoose another, or port=0 for a free one."
        ) from None
    # Connections inherit this. Without it each reply waits 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def build_server(session: Session) -> uvicorn.Server:
    """Return a server, to be started by `run([listen(port)])`."""
    return uvicorn.Server(uvicorn.Config(build_app(session), log_level="warning", lifespan="off"))


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
