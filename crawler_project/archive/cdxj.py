"""The CDXJ index of one WARC file, sorted in bounded memory."""

from __future__ import annotations

import heapq
import json
from collections.abc import Iterator
from typing import IO

from crawler_project.archive.records import SHELL_KIND, Version, digest_label
from crawler_project.archive.surt import surt
from crawler_project.parse.dates import iso_date

_RUN_BYTES = 4_000_000
_NOT_DIGITS = str.maketrans("", "", "-:T")


def is_shell(version: Version) -> bool:
    """The answer behind a rendered document. Its line is the index's only sign of that one."""
    return version.notes.visit is not None and version.notes.visit.kind == SHELL_KIND


def index_line(version: Version) -> bytes:
    capture = version.capture
    facts = {
        "url": version.url,
        "mime": "warc/revisit" if version.original else version.media_type or "unk",
        "status": str(version.status),
        "digest": digest_label(capture.digest),
        "length": str(capture.position.length),
        "offset": str(capture.position.offset),
        "filename": capture.position.file,
    }
    if version.status == 304:  # it replays with its original's status
        del facts["status"]
    if is_shell(version):
        facts["kind"] = SHELL_KIND
    url = version.url
    if query := version.method_query:
        url += f"{'&' if '?' in url else '?'}{query}"
        method, _, facts["requestBody"] = query.partition("&")
        facts["method"] = method.partition("=")[2]
    stamp = iso_date(capture.captured_at)[:19].translate(_NOT_DIGITS)
    return f"{surt(url)} {stamp} {json.dumps(facts)}\n".encode()


class IndexBuilder:
    """A merge sort whose sorted runs lie one after another in `scratch`."""

    def __init__(self, scratch: IO[bytes], run_bytes: int = _RUN_BYTES) -> None:
        self._scratch = scratch
        self._run_bytes = run_bytes
        self._runs: list[range] = []
        self._lines: list[bytes] = []
        self._held_bytes = 0

    def add(self, version: Version) -> None:
        if version.notes.conversion:  # replay shows what the site sent
            return
        self._lines.append(line := index_line(version))
        self._held_bytes += len(line)
        if self._held_bytes >= self._run_bytes:
            start = self._scratch.tell()
            self._scratch.writelines(sorted(self._lines))
            self._runs.append(range(start, self._scratch.tell()))
            self._lines, self._held_bytes = [], 0

    def write_to(self, out: IO[bytes]) -> None:
        for line in heapq.merge(sorted(self._lines), *map(self._read_run, self._runs)):
            out.write(line)

    def _read_run(self, run: range) -> Iterator[bytes]:
        offset = run.start
        while offset < run.stop:
            self._scratch.seek(offset)
            for line in self._scratch.readlines(16_384):
                if offset < run.stop:
                    offset += len(line)
                    yield line
