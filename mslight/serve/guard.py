"""Who may reach the server, and what a browser may do with its answers."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mslight.report.templates import render
from mslight.serve.uploads import too_large

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; frame-src blob:; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class Guard:
    """Stands before every route.

    The token travels in a header, and never in a cookie, which a browser would also send for other
    sites and to other ports.

    Args:
        app: What it guards.
        token: Needed for all but `/health`.
        hosts: The names that the server may be reached by. Another site's name can be pointed at
            this machine, and its pages would then pass for the server's own.
        most_bytes: Of a request's body.
    """

    app: ASGIApp
    token: str
    hosts: Collection[str]
    most_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request, received = Request(scope), 0
        request.state.nonce = nonce = secrets.token_urlsafe()

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > self.most_bytes:
                raise too_large(self.most_bytes)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = {"Content-Security-Policy": _POLICY.format(nonce=nonce)}
                MutableHeaders(scope=message).update(_HEADERS | policy)
            await send(message)

        await (self._refusal(request) or self.app)(scope, counted, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if _name(f"//{host}") not in self.hosts:
            return error("The server is not known by this name. Start it with hosts=[NAME].", 403)
        if origin is not None and origin.partition("://")[2] != host:
            return error("Pages of other sites may not call this server.", 403)
        if (path := request.scope["path"]) == "/health":
            return None
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("token", "") if path == "/" else ""
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            if path == "/":
                return HTMLResponse(render("login.html", nonce=request.state.nonce), 401)
            refusal = error("Give the header Authorization: Bearer TOKEN.", 401)
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if int(request.headers.get("content-length", 0)) > self.most_bytes:
            return error(str(too_large(self.most_bytes)), 413)
        return None


def error(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)


def _name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
