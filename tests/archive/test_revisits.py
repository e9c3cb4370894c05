"""Revisit records, versions and retention."""

import dataclasses

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawler_project.archive.records import Original
from crawler_project.archive.retention import last_expired, remove_expired
from crawler_project.config import Config
from crawler_project.errors import NotInArchive, StoreError
from crawler_project.items import Position
from crawler_project.stores.folder import FolderStore
from tests.archive.kit import Rig, exchange, noise, until, url, write

pytestmark = pytest.mark.anyio

NOT_MODIFIED = exchange("a", b"", status=304)
DAY = 86_400


def as_original(written):
    return Original(url("a"), written.capture)


async def age(rig, written, days):
    """Make the catalog believe that a file was last needed `days` earlier."""
    key = rig.keys.crawl + "archive:needed"
    await rig.connection.command(key, "ZINCRBY", key, -days * DAY, written.capture.position.file)


async def expire(rig, days=30):
    return await remove_expired(rig.catalog, rig.reader.store, days * DAY)


@pytest.mark.parametrize(
    ("answer", "profile"),
    [(NOT_MODIFIED, "server-not-modified"), (exchange("a"), "identical-payload-digest")],
)
async def test_a_revisit_names_its_original_and_reads_as_it(rig, answer, profile):
    first = await rig.store("a")
    again = await rig.store(answer, original=first)
    assert again.original == as_original(first)

    def warc_headers(written):
        with (rig.folder / "store" / written.capture.position.file).open("rb") as stream:
            stream.seek(written.capture.position.offset)
            return next(ArchiveIterator(stream)).rec_headers

    original, revisit = warc_headers(first), warc_headers(again)
    assert revisit["WARC-Profile"].endswith(f"/1.1/revisit/{profile}")
    assert revisit["WARC-Refers-To"] == original["WARC-Record-ID"]
    assert revisit["WARC-Refers-To-Date"] == original["WARC-Date"]
    assert revisit["WARC-Payload-Digest"] == original["WARC-Payload-Digest"]
    snapshot = rig.reader.read(again.capture.position)
    assert (snapshot.version.status, snapshot.response.raw_body) == (answer.status, b"")
    assert snapshot.content.body() == b"<p>Page a</p>"


async def test_only_whole_200_bodies_in_the_open_file_are_shared(rig):
    archive = await rig.start()
    await write(archive, exchange("cut", b"same", truncated="time"))
    await write(archive, exchange("missing", b"same", status=404))
    first = await write(archive, exchange("a", b"same"))
    assert first.original is None
    assert (await write(archive, exchange("b", b"same"))).original == as_original(first)
    assert (await write(archive, exchange("c", b"same"), may_refer=False)).original is None
    assert (await write(archive, exchange("d", b"same", status=500))).original is None
    assert (await write(archive, exchange("a", b"other"), original=first)).original is None


async def test_a_file_of_another_worker_is_no_original_until_stored(rig):
    one, two = await rig.start("one"), await rig.start("two")
    first = await write(one, "a")
    await first.synced
    assert not await two.can_refer(as_original(first))
    assert (await write(two, "a", original=first)).original is None
    assert (await write(two, NOT_MODIFIED, original=first)).original is None
    await one.close()
    assert await two.can_refer(as_original(first))
    beyond = Position(first.capture.position.file, 100_000, 10)
    assert not await two.can_refer(
        Original(url("a"), dataclasses.replace(first.capture, position=beyond))
    )


async def test_a_304_is_never_stored_before_its_sealed_original(rig, monkeypatch):
    one = await rig.start("one", max_bytes=5000)
    first = await write(one, "a")
    assert await one.can_refer(as_original(first))
    refused, put = [], FolderStore.put

    def refuse_first_file(store, name, content):
        if name == first.capture.position.file:
            refused.append(name)
            raise StoreError("not now")
        put(store, name, content)

    monkeypatch.setattr(FolderStore, "put", refuse_first_file)
    await write(one, exchange("fills-the-file", noise(5000)))
    await until(lambda: refused)
    again = await write(one, NOT_MODIFIED, original=first)
    assert again.original == as_original(first)
    await (await write(one, exchange("fills-the-next", noise(5000, 1)))).synced
    # The sibling finds the second file free, while the first is locked by its failing upload.
    await rig.start("two", close_seconds=0.5)
    assert rig.stored() == []
    monkeypatch.undo()
    await until(lambda: len(rig.told_stored) == 2)
    assert rig.told_stored == [first.capture.position.file, again.capture.position.file]


async def test_every_version_is_listed_and_read_from_store_or_spool(rig):
    old = await rig.store(exchange("a", b"old"))
    rig.skew_seconds = 1000
    same = await rig.store(NOT_MODIFIED, original=old, previous=old.capture.position)
    rig.skew_seconds = 2000
    archive = await rig.start()
    new = await write(archive, exchange("a", b"new"), previous=same.capture.position)
    await new.synced
    reader, latest = rig.reader, new.capture.position
    versions = list(reader.versions(latest))
    assert [v.capture for v in versions] == [new.capture, same.capture, old.capture]
    bodies = [reader.read(v.capture.position).content.body() for v in versions]
    assert bodies == [b"new", b"old", b"old"]
    assert [response.raw_body for _, response in reader.captures()] == [b"old", b""]
    rig.stored()[0].unlink()
    assert len(list(reader.versions(latest))) == 2


async def test_retention_removes_old_files_of_this_crawl_only(rig):
    other = Rig(rig.connection, rig.folder, "web-2")
    old, young, foreign = await rig.store("old"), await rig.store("young"), await other.store("x")
    (rig.folder / "store" / "notes.txt").touch()
    await age(rig, old, 31)
    await age(rig, young, 29)
    await age(other, foreign, 31)
    before = {path.name for path in (rig.folder / "store").iterdir()}
    await (await rig.start(retention_days=30)).close()
    gone = before - {path.name for path in (rig.folder / "store").iterdir()}
    stem = old.capture.position.file.removesuffix(".warc.gz")
    assert gone == {f"{stem}.warc.gz", f"{stem}.cdxj", f"{stem}.feed.jsonl.gz"}
    assert (await rig.listed(), await other.listed()) == (["young"], ["x"])
    assert list(rig.reader.files()) == [young.capture.position.file]
    assert not await rig.catalog.pin(old.capture.position)
    with pytest.raises(NotInArchive):
        rig.reader.read(old.capture.position)


async def test_a_running_worker_applies_retention(rig):
    archive = await rig.start(retention_days=0.2 / DAY, max_bytes=1)
    await write(archive, "a")
    await until(lambda: archive.stored_files and not list((rig.folder / "store").glob("web-*")))


async def test_a_file_stays_for_as_long_as_a_revisit_of_it(rig):
    first = await rig.store("a")
    archive = await rig.start()
    again = await write(archive, NOT_MODIFIED, original=first)
    await age(rig, first, 20)  # as if the revisit had waited that long in the spool
    await archive.close()
    for written in (first, again):
        await age(rig, written, 29)
    assert await expire(rig) == 0
    for written in (first, again):
        await age(rig, written, 2)
    assert await expire(rig) == 2


@pytest.mark.parametrize("is_upgraded", [False, True])
async def test_a_withdrawal_outlives_the_file_that_a_neighbour_keeps(rig, is_upgraded):
    early, late = await rig.start("early"), await rig.start("late")
    await write(early, "other")  # so that its file is the older
    rig.skew_seconds = 1
    neighbour, page = await write(late, "a"), await write(late, "b")
    await late.close()
    gone = await write(
        early, exchange("b", status=410), change="gone", previous=page.capture.position
    )
    await early.close()
    if is_upgraded:
        await rig.connection.delete_matching(f"{rig.keys.crawl}archive:by-name")
    for file in rig.stored():
        key = rig.keys.crawl + "archive:needed"
        await rig.connection.command(key, "ZINCRBY", key, -31 * DAY, file.name)
    await rig.catalog.pin(neighbour.capture.position)
    assert (await expire(rig), await rig.listed()) == (1, ["a", "b", "b"])
    await age(rig, neighbour, 31)
    assert (await expire(rig), await rig.listed()) == (2, [])
    assert last_expired(rig.reader.store, "web") == gone.capture.position.file


@pytest.mark.parametrize("least_days", [1, 60])
def test_a_page_is_due_well_before_its_body_expires(least_days):
    config = Config(warc_retention_days=30, recrawl_min_interval=least_days * DAY)
    assert config.revisit_limits.clamp(90 * DAY) == 10 * DAY


async def test_asking_to_refer_pins_the_file(rig):
    first = await rig.store("a")
    await age(rig, first, 31)
    assert await (await rig.start()).can_refer(as_original(first))
    assert await expire(rig) == 0


async def test_nothing_expires_under_a_revisit_that_waits_in_a_spool(rig):
    first = await rig.store("a")
    archive = await rig.start()
    await (await write(archive, NOT_MODIFIED, original=first)).synced
    key = rig.keys.crawl + "archive:opened"
    (waiting,) = await rig.catalog.unsealed()
    await rig.connection.command(key, "ZINCRBY", key, -40 * DAY, waiting)
    await age(rig, first, 40)
    assert await expire(rig) == 0


async def test_a_capture_older_than_the_retention_is_stored_whole_again(rig):
    first = await rig.store("a")
    rig.skew_seconds = 31 * DAY
    archive = await rig.start(retention_days=30)
    assert not await archive.can_refer(as_original(first))
    assert (await write(archive, "a", original=first)).original is None


async def test_a_deletion_that_fails_is_tried_again(rig):
    await age(rig, await rig.store("a"), 31)
    assert len(await rig.catalog.expire(30 * DAY)) == 1  # by a worker that then died
    assert len(rig.stored()) == 1
    assert (await expire(rig), rig.stored(), await expire(rig)) == (1, [], 0)


async def test_the_feed_drops_an_entry_whose_body_has_expired(rig):
    first = await rig.store("a")
    await rig.store("a", original=first, change="changed")
    assert await rig.listed() == ["a", "a"]
    await age(rig, first, 31)
    await expire(rig)
    assert await rig.listed() == []


async def test_an_entry_is_expiring_in_the_last_third_of_its_file_s_retention(rig):
    first = await rig.store("a")
    body, listed_at = first.capture, int(first.capture.captured_at)
    rig.skew_seconds = 21 * DAY
    archive = await rig.start(retention_days=30)
    assert await archive.is_expiring(body, listed_at)
    assert not await archive.is_expiring(body, listed_at + 2 * DAY)
    await age(rig, first, 19)  # a revisit has referred to it since its capture
    assert not await archive.is_expiring(body, None)
    await age(rig, first, 2)
    assert await archive.is_expiring(body, None)
    assert not await (await rig.start()).is_expiring(body, None)
