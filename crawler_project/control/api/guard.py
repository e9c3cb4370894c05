"""Decides who may call, and how much they may send."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Mapping

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 2_000_000
_AUTHORITY = re.compile(r"(?:\[([^\]]*)\]|([^:]*))(?::\d+)?")
_SECURITY_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().removesuffix(".") == "localhost"


def problem(status: int, detail: str, field: str | None = None) -> JSONResponse:
    """Every refusal has this shape."""
    headers = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "2"}}.get(status)
    detail = detail.encode(errors="replace").decode()
    field = field and field.encode(errors="replace").decode()
    return JSONResponse({"detail": detail, "field": field}, status, headers)


class Guard:
    """`body_limits` has the paths that take another size than MAX_BODY_BYTES."""

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        open_paths: frozenset[str],
        body_limits: Mapping[str, int],
    ) -> None:
        self._body_limits = body_limits
        self._app, self._token, self._open_paths = app, token, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        refusal = self._refusal(scope["path"], headers)
        limit = self._body_limits.get(scope["path"], MAX_BODY_BYTES)
        if not refusal and int(headers.get("content-length", "0")) > limit:
            refusal = problem(413, _too_long(limit), "body")
        await (refusal or self._app)(scope, _limited(receive, limit), send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        if self._token is None:
            return _refuse_cross_origin(headers)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), self._token.strip().encode())
        if path in self._open_paths or (is_right and scheme.lower() == "bearer"):
            return None
        return problem(401, "Send API_TOKEN as: Authorization: Bearer TOKEN", "Authorization")


def _refuse_cross_origin(headers: Headers) -> JSONResponse | None:
    """Any web page can make a browser call loopback, also under a name that it controls."""
    host = headers.get("host", "")
    authority = _AUTHORITY.fullmatch(host)
    if not (authority and is_loopback(authority[1] or authority[2] or "")):
        return problem(403, "Without API_TOKEN, Host must be localhost or a loopback IP.", "Host")
    if headers.get("origin", f"http://{host}").lower() != f"http://{host}".lower():
        return problem(403, "Without API_TOKEN, no other origin may call this API.", "Origin")
    return None


def _limited(receive: Receive, limit: int) -> Receive:
    """For a body that declares no length."""
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, _too_long(limit))
        return message

    return receive_within_limit


def _too_long(limit: int) -> str:
    return f"The body is over {limit:,} bytes; send less in one request."
