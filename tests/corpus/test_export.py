"""`export` on made-up archives, in this process."""

import argparse
import asyncio
import io
import json

import pyarrow.parquet as pq
import pytest
from scrapy.settings import Settings

from crawler_project.archive.records import Withdrawal
from crawler_project.archive.retention import remove_expired
from crawler_project.control import status_line
from crawler_project.control.cli.main import main
from crawler_project.control.export import batches, parquet, pool
from crawler_project.control.operations import pages
from tests.archive.kit import exchange, url, write
from tests.corpus.pdfs import pdf

pytestmark = pytest.mark.anyio


@pytest.fixture
def export(rig, capsys):
    async def run(*words, status=0, **more):
        folder = {"CRAWL_DIR": rig.folder / "none", "WARC_STORE": rig.settings.store}
        options, settings = argparse.Namespace(wants_help=False), Settings(folder | more, "cmdline")
        ended = await asyncio.to_thread(main, ["export", *map(str, words)], options, settings)
        said = capsys.readouterr()
        assert ended == status, said.err
        return [json.loads(line) for line in said.out.splitlines()], said.err

    return run


async def visit(rig, **texts):
    """One more WARC file. None is a page that is gone, without a request."""
    archive = await rig.start()
    for name, text in texts.items():
        if text is None:
            gone = {"change": "gone", "withdrawal": Withdrawal("robots-denied")}
            await write(archive, exchange(name, b"", status=0), **gone)
        else:
            await write(archive, exchange(name, f"<p>{text} <a href=/to-{text}></a>".encode()))
    await archive.close()
    rig.skew_seconds += 10


async def age(rig, *files):
    """Has retention run when these files are due."""
    key = rig.keys.crawl + "archive:needed"
    for file in files:
        await rig.connection.command(key, "ZADD", key, 1, file)
    await remove_expired(rig.catalog, rig.reader.store, 86_400)


def column(folder, name):
    return sorted(pq.read_table(folder)[name].to_pylist())


async def test_latest_is_the_last_fetched_version_of_each_live_page(rig, export):
    await visit(rig, kept="k", edited="old", gone="g", back="first")
    await visit(rig, edited="new", gone=None, back=None)
    await visit(rig, back="again")
    await rig.store("copy", duplicate_of=url("kept"))
    rig.skew_seconds = -100
    await visit(rig, edited="stale", gone="staler")
    late = rig.stored()[0]  # as if its worker's file had been opened last
    late.rename(late.with_name("web-29990101000000000-00000000.warc.gz"))
    for index in list(late.parent.glob(late.name.replace("warc.gz", "*"))):
        index.unlink()
    for _ in ("with feed files", "without"):
        rows, _ = await export("--latest")
        assert [row["text"] for row in rows] == ["k", "new", "again"]
        rows, _ = await export("--latest", "--duplicates")
        assert [row["duplicate_of"] for row in rows] == [None, None, None, url("kept")]
        for feed in late.parent.glob("*.feed.jsonl.gz"):
            feed.unlink()


async def test_a_second_export_writes_only_what_is_new_or_outdated(rig, export):
    out = rig.folder / "tables"
    words = ("--format", "parquet", "--latest", "-o", out)
    await visit(rig, a="a1")
    await visit(rig, b="b1", c="c1", d="d1")
    await export(*words)
    untouched = min((out / "pages").iterdir())
    inode = untouched.stat().st_ino
    await visit(rig, b="b2", c=None)
    _, said = await export(*words)
    assert said.endswith("Exported 2 pages. The tables already held 1 WARC file.\n")
    assert untouched.stat().st_ino == inode
    assert column(out / "pages", "text") == ["a1", "b2", "d1"]
    assert column(out / "links", "target") == [url(f"to-{text}") for text in ("a1", "b2", "d1")]
    assert column(out / "captures", "url") == [url(name) for name in "abbcd"]
    max((out / "links").iterdir()).unlink()  # as if it had been stopped there
    await age(rig, rig.stored()[0].name)
    await export(*words)
    assert column(out / "pages", "text") == ["b2", "d1"]
    assert column(out / "links", "source") == [url("b"), url("d")]
    assert "other options" in (await export(*words, "--duplicates", status=2))[1]


async def test_an_export_adds_to_a_folder_of_release_0_2(rig, export):
    out = rig.folder / "tables"
    out.mkdir()
    (out / "export.json").write_text(
        '{"crawl": "web", "since": 0.0, "duplicates": false, "latest": false, "fields": []}\n'
    )
    await visit(rig, a="a1")
    words = ("--format", "parquet", "-o", out)
    await export(*words)
    assert column(out / "pages", "text") == ["a1"]
    assert "other options" in (await export(*words, CRAWL_PURPOSE="search", status=2))[1]


async def test_tables_go_to_s3(rig, export, s3):
    words = ("--format", "parquet", "-o", f"s3://{s3.bucket('tables')}/run/")
    for text in ("one", "two"):
        await visit(rig, a=text)
        assert "Exported 1 page." in (await export(*words, **s3.settings))[1]
    client = s3.client()
    listed = client.list_objects_v2(Bucket="tables", Prefix="run/pages/")["Contents"]
    parts = [client.get_object(Bucket="tables", Key=each["Key"])["Body"].read() for each in listed]
    assert [column(io.BytesIO(part), "text") for part in parts] == [["one"], ["two"]]


async def test_many_batches_keep_their_order_and_are_written_as_they_come(rig, export, monkeypatch):
    monkeypatch.setattr(pool, "usable_cores", lambda: 2)
    monkeypatch.setattr(batches, "MAX_BATCH_CAPTURES", 2)
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1)
    monkeypatch.setattr(status_line, "LOG_SECONDS", 0)
    texts = [f"t{number}" for number in range(30)]
    await visit(rig, **{text: text for text in texts})
    out = rig.folder / "tables"
    _, said = await export("--format", "parquet", "--fields", "anchors,metadata", "-o", out)
    (part,) = (out / "pages").iterdir()
    assert pq.read_table(part)["text"].to_pylist() == texts
    assert pq.ParquetFile(part).num_row_groups == 15
    assert "Reading file 1 of 1: 10 pages written" in said


def test_the_pool_reads_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(pool, "usable_cores", lambda: 2)
    inputs = iter(range(1000))
    results = pool.map_in_order(str, inputs)
    assert next(results) == "0" and next(inputs) <= pool.MIN_CALLS
    results.close()


async def test_a_pdf_that_cannot_be_read_is_reported_and_added_later(rig, export, monkeypatch):
    headers = [(b"Content-Type", b"application/pdf")]
    await rig.store(exchange("a", pdf("A", ["tides"]), headers=headers), text_hash=b"12345678")
    words = ("--format", "parquet", "-o", rig.folder / "tables")
    with monkeypatch.context() as patch:
        patch.setattr(pages, "can_read_pdf", lambda: False)
        _, said = await export(*words, status=3)
    assert url("a") in said and "pdf extra" in said and "lacks 1 page" in said
    await export(*words)
    assert column(rig.folder / "tables/pages", "text") == ["tides"]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--fields markdown,html", 2, "any of markdown, metadata, anchors"),
        ("--format parquet", 2, "needs -o"),
        ("--format parquet -o gs://tables", 2, "s3://bucket/prefix"),
        ("-o pages.parquet", 2, "add --format parquet"),
        ("--format parquet -o file", 1, "file cannot be written"),
    ],
)
async def test_bad_options_name_their_cause(rig, export, monkeypatch, words, status, cause):
    monkeypatch.chdir(rig.folder)
    (rig.folder / "file").touch()
    await visit(rig, a="a")
    assert cause in (await export(*words.split(), status=status))[1]
