"""Finds one host's URLs in the archive's CDXJ indexes. It blocks."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator

from crawler_project.archive.feed import PageFilter
from crawler_project.archive.reader import Reader
from crawler_project.archive.settings import index_name
from crawler_project.archive.surt import surt
from crawler_project.errors import NotInArchive
from crawler_project.stores import Stream

_READ_BYTES = 1_000_000


def archived_urls(reader: Reader, host: str) -> set[str]:
    """Every URL of the host that has an answer in a stored file."""
    key = surt(f"http://[{host}]/" if ":" in host else f"http://{host}/").partition(")")[0].encode()
    urls: set[str] = set()
    for file in reader.files():
        try:
            with contextlib.closing(reader.store.open(index_name(file))) as index:
                urls.update(json.loads(line.split(b" ", 2)[2])["url"] for line in _of(key, index))
        except NotInArchive:  # A copy of the archive may lack the index, or the file has expired.
            with contextlib.suppress(NotInArchive):
                urls.update(version.url for version, _ in reader.captures(file))
    return set(filter(PageFilter(host).matches, urls))  # `www.` is not part of a key


def _of(key: bytes, index: Stream) -> Iterator[bytes]:
    """The lines of a host's key, with or without a port. They are sorted, so it stops early."""
    starts, rest = (key + b")", key + b":"), b""
    while rest < key + b";" and (piece := index.read(_READ_BYTES)):
        lines, _, rest = (rest + piece).rpartition(b"\n")
        if key in lines:
            yield from (line for line in lines.split(b"\n") if line.startswith(starts))
