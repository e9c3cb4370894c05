"""Ways for a server to misbehave. Each function returns a route, for `site[path] = ...`."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import random
import zlib
from collections.abc import Iterator

from crawler_project.testing.messages import Answer, Route, Visit, Wire, follow

_DAY_SECONDS = 86_400.0
_MEGABYTE = 1 << 20


def status(code: int, *, retry_after: float | str | None = None) -> Answer:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Answer(f"Status {code}", code, headers, "text/plain")


def redirect(location: str, code: int = 301) -> Answer:
    return Answer(status=code, headers={"Location": location})


def slow(seconds: float, route: Route) -> Route:
    """Say nothing for a while, then answer."""

    def delayed(visit: Visit) -> Route:
        answer = follow(route, visit)
        if isinstance(answer, Wire):
            return dataclasses.replace(answer, steps=itertools.chain([seconds], answer.steps))
        return dataclasses.replace(answer, delay_seconds=answer.delay_seconds + seconds)

    return delayed


def hang() -> Wire:
    """Say nothing until the client gives up."""
    return Wire(itertools.repeat(_DAY_SECONDS))


def drop(*, reset: bool = False) -> Wire:
    """Close the connection without a byte."""
    return Wire((), reset=reset)


def garbage(size: int = 512) -> Wire:
    """Bytes that are not HTTP."""
    return Wire([b"\xff\x00" + random.Random(size).randbytes(size) + b"\r\n\r\n"])


def short_body(answer: Answer, sent_bytes: int) -> Wire:
    """Promise the whole body, send its beginning, and close."""
    head = answer.head(f"Content-Length: {len(answer.content)}")
    return Wire([head + answer.content[:sent_bytes]], answer.status)


def drip(answer: Answer, *, piece_bytes: int = 1, every_seconds: float = 0.1) -> Route:
    """Send the head at once and the body a little at a time."""
    body = answer.content

    def steps() -> Iterator[bytes | float]:
        yield answer.head(f"Content-Length: {len(body)}", "Connection: close")
        for start in range(0, len(body), piece_bytes):
            yield every_seconds
            yield body[start : start + piece_bytes]

    return lambda visit: Wire(steps(), answer.status)


def endless(piece: bytes = b"<p>And so on.</p>\n" * 1000, *, every_seconds: float = 0.0) -> Route:
    """A chunked page that goes on for as long as it is read."""
    head = Answer().head("Transfer-Encoding: chunked")
    chunk = b"%x\r\n%b\r\n" % (len(piece), piece)

    def steps() -> Iterator[bytes | float]:
        yield head
        while True:
            yield chunk
            yield every_seconds

    return lambda visit: Wire(steps(), 200)


@functools.cache
def bomb(megabytes: int = 100) -> Answer:
    """A gzipped page that is a thousand times larger once unpacked."""
    packer = zlib.compressobj(9, wbits=31, strategy=zlib.Z_RLE)
    body = b"".join(packer.compress(b" " * _MEGABYTE) for _ in range(megabytes)) + packer.flush()
    return Answer(body, headers={"Content-Encoding": "gzip"})


def fail_first(times: int, failure: Route, then: Route) -> Route:
    """Answer the next `times` requests that take this route with `failure`."""
    calls = itertools.count()
    return lambda visit: failure if next(calls) < times else then


def sometimes(share: float, failure: Route, otherwise: Route, *, seed: int = 0) -> Route:
    """Fail a share of all attempts: the same ones in every run, in whatever order they come."""

    def choose(visit: Visit) -> Route:
        draw = random.Random(f"{seed} {visit.host} {visit.path} {visit.attempt}").random()
        return failure if draw < share else otherwise

    return choose
