"""Syncing, sealing and recovery: nothing acknowledged is lost, and nothing broken is stored."""

import asyncio
import errno
import gzip
import os
import resource
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from crawler_project.archive import open_file, sealing
from crawler_project.archive.catalog import NOBODY
from crawler_project.archive.errors import NotSynced
from crawler_project.archive.records import Withdrawal
from crawler_project.archive.sealing import seal
from crawler_project.archive.spool import Spool
from crawler_project.errors import SetupError
from crawler_project.items import Exchange
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.testing.servers import RedisServer
from tests.archive.kit import Rig, audit, exchange, noise, until, url, write

pytestmark = pytest.mark.anyio

CAPTURE = ["request", "response", "metadata"]


async def orphan(rig, names="abc"):
    """Leave a file as a dead worker would. Return its path, and where each capture ends."""
    elsewhere = Rig(rig.connection, rig.folder / "elsewhere", rig.keys.name)
    archive = await elsewhere.start("dead")
    ends = []
    for name in names:
        await (await write(archive, name)).synced
        (source,) = elsewhere.spooled()
        ends.append(source.stat().st_size)
    rig.settings.spool_folder.mkdir(parents=True, exist_ok=True)
    path = source.rename(rig.settings.spool_folder / source.name)
    await archive.close()
    await rig.catalog.register(path.name, "dead")
    return path, ends


async def test_a_capture_is_synced_and_registered_before_it_may_be_acknowledged(rig, monkeypatch):
    archive = await rig.start()
    reached, allowed, fsync = threading.Event(), threading.Event(), os.fsync

    def slow_fsync(descriptor):
        reached.set()
        allowed.wait()
        fsync(descriptor)

    await (await write(archive, "first")).synced
    monkeypatch.setattr(os, "fsync", slow_fsync)
    written = await write(archive, "a")
    await until(reached.is_set)
    await asyncio.sleep(0.1)
    was_done = written.synced.done()
    allowed.set()
    await written.synced
    assert not was_done
    assert await rig.catalog.unsealed() == {written.capture.position.file: "one"}
    assert rig.reader.read(written.capture.position).version.url == url("a")


async def test_captures_gather_until_one_is_waited_for(rig, monkeypatch):
    monkeypatch.setattr(open_file, "UNASKED_SECONDS", 600)
    archive = await rig.start()
    await (await write(archive, "first")).synced
    early, late = await write(archive, "a"), await write(archive, "b")
    await asyncio.sleep(4 * open_file.SYNC_GAP_SECONDS)
    assert not early.synced.done()
    await late.synced
    assert early.synced.done()


async def test_many_captures_share_an_fsync(rig, monkeypatch):
    archive = await rig.start()
    await (await write(archive, "first")).synced
    calls, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append(fsync(descriptor)))
    started, writes = time.monotonic(), []
    for number in range(300):
        writes.append(await write(archive, number))
        await asyncio.sleep(0.001)
    writes.pop().synced.cancel()  # One waiter that gives up takes no other with it.
    await asyncio.gather(*(written.synced for written in writes))
    assert 0 < len(calls) <= 2 + (time.monotonic() - started) / open_file.SYNC_GAP_SECONDS


async def test_files_are_sealed_by_size_and_by_age_and_never_empty(rig):
    archive = await rig.start(max_bytes=10_000, max_seconds=0.2)
    for number in range(5):
        await write(archive, exchange(number, noise(6000, number)))
    await until(lambda: archive.stored_files == 3)
    await asyncio.sleep(0.5)
    await archive.close()
    assert sorted(audit(path).count("response") for path in rig.stored()) == [1, 2, 2]
    assert sorted(rig.told_stored) == [path.name for path in rig.stored()]
    assert (rig.spooled(), await rig.catalog.unsealed()) == ([], {})


async def test_a_file_is_in_the_feed_and_still_unsealed_when_the_frontier_is_told(rig):
    seen = []

    async def on_stored(file):
        seen.append((await rig.listed(), file in await rig.catalog.unsealed()))
        if len(seen) == 1:
            raise RuntimeError("try again")

    rig.on_stored = on_stored
    await rig.store("a")
    assert seen == [(["a"], True)] * 2


@pytest.mark.parametrize("step", ["appending", "uploading", "publishing", "settling", "removing"])
async def test_kill_9_at_any_step_loses_and_repeats_nothing(rig, redis_url, step):
    words = ["-m", "tests.archive.doomed_worker", redis_url, rig.folder, step]
    root = Path(__file__).parents[2]
    child = await asyncio.create_subprocess_exec(sys.executable, *words, cwd=root)
    assert await child.wait() == -signal.SIGKILL
    assert len(rig.spooled()) == 1
    assert len(rig.stored()) == (step not in ("appending", "uploading"))
    before = await rig.feed.pages(0, 10)
    await rig.start("heir")
    assert await rig.listed() == ["a", "b", "c"]
    assert before in ([], await rig.feed.pages(0, 10))
    assert [audit(path) for path in rig.stored()] == [["warcinfo", *CAPTURE * 3]]
    assert len(list((rig.folder / "store").iterdir())) == 3
    assert (rig.spooled(), await rig.catalog.unsealed()) == ([], {})


async def test_a_file_torn_at_any_byte_keeps_exactly_its_whole_captures(rig, monkeypatch):
    path, ends = await orphan(rig, "ab")
    whole, spool = path.read_bytes(), Spool(rig.settings)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        with spool.claim(path.name) as warc:
            sealed = seal(spool, path.name, warc)
        kept = [end for end in ends if end <= size]
        assert path.read_bytes() == whole[: max(kept, default=0)]
        sealed.index.seek(0)
        assert len(sealed.index.readlines()) == sealed.publication.entries == len(kept)
        assert not sealed.damaged
        sealed.close()


async def test_rebuilt_indexes_equal_those_made_while_writing(rig, monkeypatch):
    archive = await rig.start()
    first = await write(archive, "a")
    await write(archive, exchange("a", b"", status=304), original=first, change=None)
    await write(archive, exchange("café é", b"<p>Page a</p>"), duplicate_of=url("a"))
    await write(archive, exchange("gone", status=410, headers=[]), change="gone")
    await write(archive, Exchange(url=url("no")), change="gone", withdrawal=Withdrawal("legal"))
    with monkeypatch.context() as patch:
        patch.delattr(sealing, "whole_captures")  # A writer does not parse its own sound file.
        await archive.close()
    made = {path: path.read_bytes() for path in (rig.folder / "store").iterdir()}
    (warc,) = rig.stored()
    for path in made:
        path.unlink()
    (rig.settings.spool_folder / warc.name).write_bytes(made[warc])
    await rig.start("heir")
    assert {path: path.read_bytes() for path in (rig.folder / "store").iterdir()} == made


async def test_a_running_worker_stores_a_dead_siblings_torn_file(rig):
    await rig.start(sweep_seconds=0.05)
    scene = Rig(rig.connection, rig.folder / "scene")
    path, ends = await orphan(scene)
    os.truncate(path, ends[-1] - 5)
    path.rename(rig.settings.spool_folder / path.name)
    await until(lambda: rig.told_stored)
    assert await rig.listed() == ["a", "b"]
    assert audit(rig.stored()[0]) == ["warcinfo", *CAPTURE * 2]


@pytest.mark.parametrize("good_captures", [0, 1])
async def test_the_pages_of_a_damaged_file_are_left_to_be_fetched_again(rig, good_captures):
    path, ends = await orphan(rig)
    data = bytearray(path.read_bytes())
    data[ends[good_captures] - 6] ^= 1
    path.write_bytes(data)
    await rig.start()
    assert await rig.listed() == ["a"][:good_captures]
    assert [audit(file) for file in rig.stored()] == [["warcinfo", *CAPTURE]] * good_captures
    assert (rig.told_stored, rig.spooled()) == ([], [])
    assert await rig.catalog.unsealed() == {path.name: NOBODY}


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[-6] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [Path.unlink, cut, flip_a_bit])
async def test_a_worker_notices_harm_to_its_own_file(rig, harm):
    archive = await rig.start()
    for name in "abc":
        await (await write(archive, name)).synced
    (path,) = rig.spooled()
    harm(path)
    await archive.close()
    assert (rig.told_stored, await rig.catalog.unsealed()) == ([], {path.name: NOBODY})
    assert all(audit(file).count("response") < 3 for file in rig.stored())


async def test_live_files_and_other_crawls_files_are_left_alone(rig):
    other = Rig(rig.connection, rig.folder, "Web")
    foreign, _ = await orphan(other)
    live = await rig.start("live")
    await (await write(live, "a")).synced
    await (await rig.start("sibling")).close()
    assert (rig.stored(), len(rig.spooled()), other.spooled()) == ([], 1, [foreign])
    assert list((await rig.catalog.unsealed()).values()) == ["live"]


async def test_a_file_of_a_newer_format_is_left_untouched(rig, caplog):
    path, _ = await orphan(rig)
    newer = gzip.compress(gzip.decompress(path.read_bytes()).replace(b"format: 2", b"format: 3"))
    path.write_bytes(newer)
    await rig.store("later")
    assert (path.read_bytes(), await rig.listed()) == (newer, ["later"])
    assert "newer format 3; upgrade" in caplog.text


async def test_a_file_that_is_slow_to_sync_is_not_overtaken_in_the_feed(rig, monkeypatch):
    append_and_sync = open_file.append_and_sync

    def slow_at_first(handle, data):
        time.sleep(delays.pop() if delays else 0)
        append_and_sync(handle, data)

    archive, delays = await rig.start(max_bytes=1), [0.3]
    monkeypatch.setattr(open_file, "append_and_sync", slow_at_first)
    await write(archive, "a")
    await until(lambda: not delays)
    await write(archive, "b")
    await archive.close()
    assert await rig.listed() == ["a", "b"]


async def test_a_worker_whose_file_was_abandoned_goes_on_safely(rig, monkeypatch):
    monkeypatch.setattr(open_file, "REGISTERED_SECONDS", 0)  # as after a freeze
    frozen = await rig.start("frozen")
    early = await write(frozen, "a")
    await early.synced
    file = early.capture.position.file
    await rig.catalog.settle(file)
    assert await rig.catalog.unsealed() == {}
    await rig.store("a")
    (refetched,) = await rig.feed.pages(0, 10)
    await (await write(frozen, "b")).synced
    assert await rig.catalog.unsealed() == {file: "frozen"}
    await frozen.close()
    late = await rig.feed.pages(refetched.id, 10)
    assert [entry.address for entry in late] == [url("a"), url("b")]
    assert late[0].fetched <= refetched.fetched


async def test_a_disk_that_takes_no_more_fails_the_capture_and_pauses_the_crawl(rig):
    archive = await rig.start()
    await (await write(archive, "before")).synced
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        refused = await write(archive, exchange("refused", noise(600_000)))
        with pytest.raises(NotSynced, match="File too large"):
            await refused.synced
        await asyncio.sleep(1.2)
        assert not archive.has_room
        assert "File too large" in archive.why_full
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await until(lambda: archive.has_room)
    await (await write(archive, "after")).synced
    await archive.close()
    assert await rig.listed() == ["before", "after"]
    assert [audit(path) for path in rig.stored()] == [["warcinfo", *CAPTURE]] * 2


async def test_after_a_failed_fsync_nothing_of_the_group_is_kept_or_referred_to(rig, monkeypatch):
    archive = await rig.start()
    await (await write(archive, "before")).synced

    def fail_once(_):
        monkeypatch.undo()
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", fail_once)
    lost = await write(archive, "a")
    with pytest.raises(NotSynced):
        await lost.synced
    assert (await write(archive, "a", original=lost)).original is None
    await archive.close()
    assert await rig.listed() == ["before", "a"]


async def test_there_is_no_room_while_little_disk_is_free(rig, monkeypatch):
    monkeypatch.setattr(Spool, "free_bytes", lambda _: 99_000_000)
    archive = await rig.start(min_free_bytes=100_000_000)
    assert (archive.has_room, archive.why_full[:19]) == (False, "only 99 MB are free")
    monkeypatch.setattr(Spool, "free_bytes", lambda _: 101_000_000)
    await until(lambda: archive.has_room)


async def test_while_redis_is_away_captures_reach_the_disk_and_wait(tmp_path, caplog):
    with RedisServer(tmp_path / "redis") as server:
        connection = await RedisConnection.open(server.url)
        rig = Rig(connection, tmp_path)
        first = await rig.store("first")
        retry_enabled, hasty = await rig.start(), await rig.start(close_failing_seconds=0.2)
        server.kill()
        held, dropped = await write(retry_enabled, "held"), await write(hasty, "left")
        assert (await write(retry_enabled, "first", original=first, change=None)).original is None
        await hasty.close()
        with pytest.raises(NotSynced):
            await dropped.synced
        assert hasty.left_in_spool == [dropped.capture.position.file]
        assert "the next run with this CRAWL_DIR stores them" in caplog.text
        assert not held.synced.done()
        server.start()
        await held.synced
        await retry_enabled.close()
        assert sorted(await rig.listed()) == ["held", "left"]
        await connection.close()


@pytest.mark.parametrize(("setting", "name"), [("spool", "CRAWL_DIR"), ("store", "WARC_STORE")])
async def test_an_unwritable_folder_is_named_at_the_start(rig, setting, name):
    (rig.folder / "file").touch()
    folder = rig.folder / "file" / "below"
    with pytest.raises(SetupError, match=name):
        await rig.start(**{setting: folder if setting == "spool" else str(folder)})
