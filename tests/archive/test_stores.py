"""Both stores keep one contract, and the archive rides out a bad S3."""

import asyncio
import contextlib
import dataclasses
import uuid
from io import BytesIO
from pathlib import Path

import pytest

from crawler_project.archive.retention import mark_name, remove_expired
from crawler_project.archive.settings import ArchiveSettings
from crawler_project.config import AwsSettings
from crawler_project.errors import NotInArchive, SetupError
from tests.archive.kit import audit, exchange, noise, until, write

pytestmark = pytest.mark.anyio


class Gateway:
    """Stands before the S3 server, and passes, drops, refuses or stalls its connections."""

    def __init__(self, s3_port):
        self.s3_port = s3_port
        self.mode = "pass"
        self.spoiled = 0
        self.writers = []

    def switch(self, mode):
        self.mode = mode
        while self.writers:
            self.writers.pop().close()

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            if self.mode == "pass":
                s3_reader, s3_writer = await asyncio.open_connection("127.0.0.1", self.s3_port)
                await asyncio.gather(pipe(reader, s3_writer), pipe(s3_reader, writer))
                return
            self.spoiled += 1
            await reader.read(100)
            if self.mode == "refuse":
                writer.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            if self.mode != "drop":
                await reader.read()


async def pipe(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65_536):
            writer.write(data)


@pytest.fixture
def in_s3(s3):
    bucket = s3.bucket(f"archive-{uuid.uuid4().hex}")
    return {"store": f"s3://{bucket}/a prefix/", "aws": AwsSettings(endpoint_url=s3.endpoint)}


@pytest.fixture
async def gateway(s3, rig, in_s3):
    rig.settings = dataclasses.replace(rig.settings, **in_s3)
    made = Gateway(s3.port)
    server = await asyncio.start_server(made.serve, "127.0.0.1", 0)
    made.aws = AwsSettings(endpoint_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    yield made
    made.switch("pass")
    await rig.close()
    made.switch("drop")
    server.close()


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_the_contract(kind, tmp_path, in_s3):
    place = in_s3 if kind == "s3" else {"store": str(tmp_path / "new" / "store")}
    store = ArchiveSettings(crawl="web", spool=tmp_path, **place).open_store()

    def read(*arguments):
        with contextlib.closing(store.open(*arguments)) as stream:
            return stream.read(100)

    assert list(store.names("")) == []
    (tmp_path / "source").write_bytes(b"0123456789")
    with (tmp_path / "source").open("rb") as source:
        source.read(3)
        store.put("b", source)
        store.put("b", source)
    store.put("ab", BytesIO(b"x"))
    assert (list(store.names("")), list(store.names("a"))) == (["ab", "b"], ["ab"])
    assert (read("b"), read("b", 8, 50), read("b", 20, 5)) == (b"0123456789", b"89", b"")
    assert read("b", 2, 3).startswith(b"234")
    store.delete("b")
    store.delete("b")
    with pytest.raises(NotInArchive):
        read("b")


async def test_write_read_and_expire_in_s3(rig, in_s3):
    rig.settings = dataclasses.replace(rig.settings, **in_s3)
    first = await rig.store(exchange("a", b"body", zipped=True))
    long_referrer = noise(20_000).hex()  # Its record does not fit in the first range read.
    again = await rig.store(exchange("a", b"", status=304), original=first, referrer=long_referrer)
    reader = rig.reader
    snapshot = reader.read(again.capture.position)
    assert (snapshot.content.body(), snapshot.version.notes.referrer) == (b"body", long_referrer)
    assert [version.status for version, _ in reader.captures()] == [200, 304]
    assert (await rig.listed(), rig.spooled()) == (["a", "a"], [])
    assert await remove_expired(rig.catalog, reader.store, 0) == 2
    assert list(reader.store.names("")) == [mark_name(rig.settings.file_prefix)]


@pytest.mark.parametrize("mode", ["drop", "refuse", "stall"])
async def test_the_spool_grows_while_s3_is_bad_and_empties_after(rig, gateway, mode):
    archive = await rig.start(aws=gateway.aws, max_bytes=1)
    gateway.switch(mode)
    await (await write(archive, "a")).synced
    await until(lambda: gateway.spoiled >= (1 if mode == "stall" else 2))
    for name in "bc":
        await (await write(archive, name)).synced
    assert (len(rig.spooled()), rig.told_stored, await rig.listed()) == (3, [], [])
    gateway.switch("pass")
    await until(lambda: archive.stored_files == 3)
    assert (await rig.listed(), rig.spooled()) == (["a", "b", "c"], [])
    for file in rig.reader.files():
        (rig.folder / file).write_bytes(rig.reader.store.open(file).read(100_000))
        assert audit(rig.folder / file).count("response") == 1


async def test_stopping_does_not_wait_for_a_stalled_s3(rig, gateway, caplog):
    archive = await rig.start(aws=gateway.aws, close_seconds=0.3)
    written = await write(archive, "a")
    await written.synced
    gateway.switch("stall")
    await archive.close()
    assert archive.left_in_spool == [written.capture.position.file]
    assert "1 WARC file(s) stay in" in caplog.text
    await rig.start("next", sweep_seconds=0.05)
    await until(rig.listed)


async def test_waiting_orphans_get_a_live_owner_while_s3_is_down(rig, gateway):
    heir = await rig.start("heir", aws=gateway.aws, sweep_seconds=0.05)
    dead = await rig.start("dead", aws=gateway.aws, max_bytes=1, close_failing_seconds=0)
    gateway.switch("refuse")
    for name in "abc":
        await (await write(dead, name)).synced
    await dead.close()

    async def all_adopted():
        return list((await rig.catalog.unsealed()).values()) == ["heir"] * 3

    await until(all_adopted)
    assert heir.stored_files == 0


async def test_a_missing_bucket_is_named_at_the_start(rig, s3):
    with pytest.raises(SetupError, match=r"^WARC_STORE s3://nowhere .*NoSuchBucket.*settings\.$"):
        await rig.start(store="s3://nowhere", aws=AwsSettings(endpoint_url=s3.endpoint))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"store": "gs://bucket"}, "unknown scheme 'gs'"),
        ({"store": "s3://"}, "names no bucket"),
        ({"store": "s3://bucket", "max_bytes": 6 * 10**9}, "WARC_MAX_BYTES"),
        ({"store": "s3://bucket", "aws": AwsSettings(endpoint_url="no address")}, "AWS_"),
    ],
)
def test_a_bad_store_setting_is_named(settings, message):
    with pytest.raises(SetupError, match=message):
        ArchiveSettings(crawl="web", spool=Path("unused"), **settings).open_store()


def test_any_crawl_name_gives_safe_file_names_of_its_own():
    names = ["web", "Web", "web-2", "../web", "..", "wéb", "w" * 300]
    crawls = [ArchiveSettings(crawl=name, spool=Path("spool"), store="store") for name in names]
    for crawl in crawls:
        file = crawl.new_file_name(0)
        assert [other for other in crawls if other.owns(file)] == [crawl]
        assert (crawl.spool_folder / file).resolve().parent.parent == Path("spool").resolve()
