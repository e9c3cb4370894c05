"""What the archive's tests share: made-up exchanges, and a rig of real parts."""

import asyncio
import dataclasses
import gzip
import random
import subprocess
import time

from fastwarc.warc import ArchiveIterator as FastIterator
from fastwarc.warc import WarcRecordType
from warcio.archiveiterator import ArchiveIterator

from crawler_project.archive.catalog import Catalog
from crawler_project.archive.feed import Feed
from crawler_project.archive.reader import Reader
from crawler_project.archive.records import Notes, Original, payload_digest
from crawler_project.archive.settings import ArchiveSettings
from crawler_project.archive.writer import Archive
from crawler_project.items import Exchange, Outcome
from crawler_project.redis_io.keys import Keys


def url(name):
    return f"http://a.example/{name}"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def exchange(name, body=None, *, status=200, headers=None, zipped=False, **more):
    body = f"<p>Page {name}</p>".encode() if body is None else body
    raw_body = gzip.compress(body, mtime=0) if zipped else body
    if headers is None:
        headers = [(b"Content-Type", b"text/html"), (b"Content-Length", b"%d" % len(raw_body))]
        headers += [(b"Content-Encoding", b"gzip")] * zipped
    made = Exchange(
        url=url(name),
        peer="127.0.0.1",
        request_head=f"GET /{name} HTTP/1.1\r\nHost: a.example\r\n\r\n".encode(),
        status=status,
        status_line=b"HTTP/1.1 %d Fine" % status,
        headers=tuple(headers),
        raw_body=raw_body,
        body=body,
    )
    return dataclasses.replace(made, **more)


async def write(archive, what, *, original=None, may_refer=True, **notes):
    """`what` is an exchange or a page's name; `original` is an earlier result of this function."""
    made = what if isinstance(what, Exchange) else exchange(what)
    defaults = {"fetch_id": f"id-{made.url[-20:]}", "outcome": Outcome.FETCHED, "change": "new"}
    return await archive.write(
        made,
        Notes(**defaults | notes),
        digest=payload_digest(made.raw_body),
        original=original and Original(made.url, original.capture),
        may_refer=may_refer,
    )


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (await result if asyncio.iscoroutine(result := condition()) else result):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)


def audit(path):
    """Have gzip, warcio and fastwarc check a file, and return the types of its records."""
    subprocess.run(["gzip", "--test", path], check=True)
    kinds = []
    with path.open("rb") as stream:
        for record in ArchiveIterator(stream, check_digests="raise"):
            record.raw_stream.read()
            assert record.rec_headers.protocol == "WARC/1.1"
            assert record.digest_checker.passed or record.rec_type == "revisit"
            kinds.append(record.rec_type)
    with path.open("rb") as stream:
        verdicts = [r.verify_block_digest() for r in FastIterator(stream, parse_http=False)]
    assert verdicts == [True] * len(kinds)
    with path.open("rb") as stream:
        responses = FastIterator(stream, record_types=WarcRecordType.response)
        assert [r.verify_payload_digest() for r in responses] == [True] * kinds.count("response")
    return kinds


class Rig:
    """One crawl's archive in `folder`. `start` adds a worker."""

    def __init__(self, connection, folder, crawl="web", **settings):
        self.connection = connection
        self.folder = folder
        self.keys = Keys(crawl)
        self.catalog = Catalog(connection, self.keys)
        defaults = {"spool": folder / "spool", "store": str(folder / "store"), "min_free_bytes": 0}
        self.settings = ArchiveSettings(crawl=crawl, **defaults | settings)
        self.skew_seconds = 0.0
        self.told_stored = []
        self.archives = []

    @property
    def reader(self):
        return Reader(self.settings)

    @property
    def feed(self):
        return Feed(self.catalog, self.reader.store)

    def clock(self):
        return time.time() + self.skew_seconds

    async def on_stored(self, file):
        self.told_stored.append(file)

    async def start(self, worker="one", **changes):
        settings = dataclasses.replace(self.settings, **changes)
        archive = Archive(self.connection, self.keys, settings, worker, self.clock, self.on_stored)
        self.archives.append(archive)
        await archive.open()
        return archive

    async def store(self, what, **options):
        """A whole run that writes one capture."""
        archive = await self.start()
        written = await write(archive, what, **options)
        await archive.close()
        return written

    def stored(self):
        return sorted((self.folder / "store").glob("*.warc.gz"))

    def spooled(self):
        return sorted(self.settings.spool_folder.iterdir())

    async def listed(self, **options):
        entries = await self.feed.pages(0, 100_000, **options)
        return [entry.address.removeprefix(url("")) for entry in entries]

    async def close(self):
        for archive in self.archives:
            await archive.close()
