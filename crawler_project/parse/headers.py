"""Response headers that steer the crawl."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crawler_project.parse.dates import DAY_SECONDS, unix_time

MAX_RETRY_AFTER_SECONDS = DAY_SECONDS

# A proxy may join repeated headers with commas.
_SECONDS = re.compile(rb"\s*(\d+(?:\.\d+)?)\s*(?:,|$)")
_LINK = re.compile(r'<([^<>]*+)>((?:[^,"<]++|"[^"]*+"?)*+)')
_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"([^"]*+)"?|([^;]*+))')


def header_links(value: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each address of a Link header (RFC 8288) that is about this page, with its parameters."""
    for href, rest in _LINK.findall(value):
        found = reversed(_PARAMETER.findall(rest))  # the first of a name counts
        parameters = {name.lower(): quoted or bare.strip() for name, quoted, bare in found}
        if "anchor" not in parameters:
            yield href, parameters


def retry_after_seconds(value: bytes | None, now: float, date: bytes | None = None) -> float | None:
    """The wait that Retry-After asks for, a day at most.

    None means that the ordinary back-off applies: the header is missing, unreadable, or asks for
    no wait. A date is measured from the response's own Date header where it has one, because the
    server's clock may differ from ours.
    """
    if not value:
        return None
    if number := _SECONDS.match(value):
        seconds = float(number[1])
    elif (until := unix_time(value.decode("latin-1"))) is not None:
        sent_at = unix_time(date.decode("latin-1")) if date else None
        seconds = until - (now if sent_at is None else sent_at)
    else:
        return None
    return min(seconds, MAX_RETRY_AFTER_SECONDS) if seconds > 0 else None
