"""What the practice web is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import responses
from typing import TypeAlias

HTML = "text/html; charset=utf-8"


@dataclass(slots=True, kw_only=True)
class Visit:
    """The record of one request. Times are `time.monotonic()`."""

    url: str
    host: str  # lower case, without port or trailing dot
    path: str  # with the query, as it was sent
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)  # names in lower case
    body: bytes = b""
    address: str = ""  # the address that was connected to
    connection: int = 0  # the same for requests that shared a connection
    attempt: int = 1  # 1 for the first request for this URL, and so on
    started: float = 0.0
    ended: float | None = None  # None while the answer is under way
    status: int = 0  # 0 unless a well-formed status line was sent
    whole: bool = False  # all of a well-formed answer was handed to the network
    sent_digest: bytes = b""  # SHA-1 of that answer's body


@dataclass(frozen=True, slots=True)
class Answer:
    """A well-formed response. A 200 with validators becomes a 304 for a request that has them."""

    body: bytes | str = b""
    status: int = 200
    headers: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    content_type: str | None = HTML  # unless `headers` has one; None sends none
    delay_seconds: float = 0.0

    @property
    def content(self) -> bytes:
        return self.body.encode() if isinstance(self.body, str) else self.body

    @property
    def header_list(self) -> list[tuple[str, str]]:
        return list(self.headers.items() if isinstance(self.headers, Mapping) else self.headers)

    def header(self, name: str) -> str | None:
        """The first value of a header; `name` is lower case."""
        return next((value for key, value in self.header_list if key.lower() == name), None)

    def head(self, *framing: str) -> bytes:
        """The status line, the headers and the blank line, in Latin-1."""
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, 'Unknown')}"]
        if self.content_type and self.header("content-type") is None:
            lines.append(f"Content-Type: {self.content_type}")
        lines += [f"{name}: {value}" for name, value in self.header_list]
        return "\r\n".join([*lines, *framing, "", ""]).encode("latin-1")


@dataclass(frozen=True, slots=True)
class Wire:
    """Bytes to send as they are, mixed with pauses in seconds; then the connection is closed."""

    steps: Iterable[bytes | float]
    status: int = 0  # for the record
    reset: bool = False  # end with a TCP reset


Route: TypeAlias = "Answer | Wire | Callable[[Visit], Route]"


def follow(route: Route, visit: Visit) -> Answer | Wire:
    while callable(route):
        route = route(visit)
    return route
