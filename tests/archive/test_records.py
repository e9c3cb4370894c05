"""What is written is valid WARC, and holds the bytes that were received."""

import base64
import gzip
import json
import time
from io import BytesIO

import brotli
import pytest
import surt as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from warcio.archiveiterator import ArchiveIterator

from crawler_project.archive.cdxj import IndexBuilder, index_line
from crawler_project.archive.errors import DamagedRecord
from crawler_project.archive.records import (
    Capture,
    Notes,
    Version,
    Withdrawal,
    capture_members,
    digest_label,
    payload_digest,
)
from crawler_project.archive.reindex import main as reindex
from crawler_project.archive.scan import members, parse_version
from crawler_project.archive.settings import index_name
from crawler_project.archive.surt import surt
from crawler_project.errors import NotInArchive
from crawler_project.items import Outcome, Position
from crawler_project.policy.urls import exact_address
from crawler_project.testing.warcs import read_archive
from tests.archive.kit import audit, exchange, noise, url, write

pytestmark = pytest.mark.anyio


async def test_every_kind_of_record_passes_three_other_readers(rig):
    archive = await rig.start()
    first = await write(archive, "a")
    await write(archive, exchange("a", b"", status=304), original=first)
    await write(archive, "a", original=first)
    await write(archive, exchange("cut", b"half", truncated="length"))
    await write(archive, exchange("empty", b"", status=301, headers=[]))
    await write(archive, exchange("zipped", noise(9000).hex().encode(), zipped=True))
    await write(archive, exchange("big", noise(1_000_000)))
    await write(archive, exchange("post", method="POST", request_body=b"q=1"))
    await archive.close()
    (path,) = rig.stored()
    middles = ["response", "revisit", "revisit", *["response"] * 5]
    assert audit(path) == ["warcinfo", *(k for m in middles for k in ("request", m, "metadata"))]
    assert (archive.stored_files, archive.stored_bytes) == (1, path.stat().st_size)


def index_of(path):
    lines = path.with_name(index_name(path.name)).read_text().splitlines()
    return [json.loads(line.split(" ", 2)[2]) for line in lines]


async def test_revisit_records_take_the_forms_that_replay(rig):
    archive, headers = await rig.start(), ((b"ETag", b'"100%41 \xe9"'),)
    first = await write(archive, "a")
    same = await write(archive, exchange("a", peer=""), original=first)
    unsent = await write(archive, exchange("a", b"", status=304, headers=headers), original=first)
    await archive.close()
    full, identical, empty = [r for r in read_archive(rig.folder) if r.status]
    assert (identical.headers["warc-truncated"], identical.status) == ("length", 200)
    assert full.headers["warc-ip-address"] == "127.0.0.1"
    assert "warc-ip-address" not in identical.headers
    assert empty.block == b"" and not {"warc-truncated", "content-type"} & set(empty.headers)
    statuses = [row.get("status") for row in index_of(rig.stored()[0])]
    assert (len(statuses), set(statuses)) == (3, {"200", None})
    assert rig.reader.read(same.capture.position).response.truncated is None
    snapshot = rig.reader.read(unsent.capture.position)
    assert snapshot.response.status_line == b"HTTP/1.1 304 Fine"
    assert (snapshot.response.headers, snapshot.content.body()) == (headers, b"<p>Page a</p>")


async def test_an_answer_without_its_body_is_kept_but_cannot_replay(rig):
    archive, headers = await rig.start(), ((b"Content-Type", b"video/mp4"),)
    unread = exchange("film", b"", headers=headers, truncated="unspecified")
    moved = exchange("moved", b"", status=301, headers=headers, truncated="unspecified")
    answers = [unread, exchange("head", b"", method="HEAD"), exchange("a", b"", status=304), moved]
    written = [await write(archive, answer) for answer in answers]
    await write(archive, exchange("film", b""), original=written[0])
    await archive.close()
    (path,) = rig.stored()
    whole = ["request", "response", "metadata"]
    assert audit(path) == ["warcinfo", *["request", "metadata"] * 3, *whole * 2]
    index = index_of(path)
    assert [row["url"] for row in index] == [url("film"), url("moved")]
    reindex([str(path)])
    assert index_of(path) == index
    response = rig.reader.read(written[0].capture.position).content
    assert (response.headers, response.truncated) == (headers, "unspecified")
    scanned = [(version.capture, own.headers) for version, own in rig.reader.captures()]
    assert scanned[:4] == [(w.capture, a.headers) for w, a in zip(written, answers, strict=True)]


def test_format_1_is_indexed_again_without_its_blank_pages(tmp_path, capsys):
    def record(block, **fields):
        head = "".join(f"WARC-{name.replace('_', '-')}: {v}\r\n" for name, v in fields.items())
        text = f"WARC/1.1\r\n{head}Content-Length: {len(block)}\r\n\r\n{block}\r\n\r\n"
        return gzip.compress(text.encode())

    def capture(name, status, body, kind="response", notes="", **fields):
        digest = digest_label(payload_digest(body.encode()))
        notes += f"outcome: fetched\r\nstatus: {status}\r\npayload-digest: {digest}\r\n"
        about = {"Target_URI": url(name), "Date": "2026-01-01T00:00:00Z", "Concurrent_To": "<x>"}
        answer = record(f"HTTP/1.1 {status} \r\n\r\n{body}", Type=kind, **fields)
        return record("", Type="request") + answer + record(notes, Type="metadata", **about)

    path = tmp_path / "old.warc.gz"
    path.write_bytes(
        record("crawler-format: 1\r\n", Type="warcinfo")
        + capture("%7Eann", 200, "page")
        + capture("%7Eann", 304, "", "revisit", "original: old.warc.gz 1 2\r\n")
        + capture("film", 200, "", Truncated="unspecified")
    )
    reindex([str(path)])
    (line,) = (tmp_path / "old.cdxj").read_text().splitlines()
    assert line.startswith("example,a)/~ann 20260101000000 ")
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(SystemExit):
        reindex([str(path)])
    assert "old.warc.gz cannot be indexed" in capsys.readouterr().err
    assert (tmp_path / "old.cdxj").read_text() == line + "\n"


async def test_header_bytes_are_kept(rig):
    headers = ((b"X-Name", b"caf\xe9"), (b"x-BIG", b"v" * 12_000), (b"X-Name", b""))
    status_line = b"HTTP/1.1 404 P\xe1gina"
    written = await rig.store(exchange("a", status=404, status_line=status_line, headers=headers))
    response = rig.reader.read(written.capture.position).response
    assert (response.status_line, response.headers) == (status_line, headers)
    assert b"404 P\xe1gina\r\nX-Name: caf\xe9\r\n" in gzip.decompress(rig.stored()[0].read_bytes())
    audit(rig.stored()[0])


async def test_a_short_body_is_marked_and_its_length_renamed(rig):
    headers = [(b"Content-Length", b"900")]
    written = await rig.store(exchange("a", b"x" * 300, headers=headers, truncated="disconnect"))
    response = rig.reader.read(written.capture.position).response
    assert response.truncated == "disconnect"
    assert response.headers == ((b"X-Crawler-Content-Length", b"900"),)


async def test_a_chunked_body_is_not_unchunked_twice(rig):
    body = b"3\r\nabc\r\n0\r\n\r\n"
    written = await rig.store(exchange("a", body, headers=[(b"Transfer-Encoding", b"chunked")]))
    with rig.stored()[0].open("rb") as stream:
        stream.seek(written.capture.position.offset)
        record = next(ArchiveIterator(stream))
        assert record.content_stream().read() == body
    assert record.http_headers["X-Crawler-Transfer-Encoding"] == "chunked"
    assert written.capture.digest == payload_digest(body)


@pytest.mark.parametrize(
    ("coding", "raw_body"),
    [(b"gzip", gzip.compress(b"Hello")), (b"BR", brotli.compress(b"Hello")), (b"gzip", b"Hello")],
    ids=["gzip", "brotli", "plain-called-gzip"],
)
async def test_a_body_is_stored_raw_and_read_decoded(rig, coding, raw_body):
    written = await rig.store(exchange("a", raw_body, headers=[(b"Content-Encoding", coding)]))
    content = rig.reader.read(written.capture.position).content
    assert (content.raw_body, content.body()) == (raw_body, b"Hello")


async def test_line_breaks_from_the_web_forge_nothing(rig):
    made = exchange("a\r\nWARC-Type: x", b"body", headers=[(b"X", b"1\r\n\r\nforged")])
    written = await rig.store(made, detail="no\r\nnoindex: true", referrer="x\nduplicate-of: y")
    snapshot = rig.reader.read(written.capture.position)
    assert snapshot.content.raw_body == b"body"
    assert (snapshot.version.notes.noindex, snapshot.version.notes.duplicate_of) == (False, None)
    assert audit(rig.stored()[0]) == ["warcinfo", "request", "response", "metadata"]


async def test_dates_and_names_follow_the_clock_passed_in(rig):
    rig.skew_seconds = -time.time() + 1_000_000_000
    written = await rig.store(exchange("a", started_at=time.time()))
    assert written.capture.position.file.startswith("web-20010909")
    assert (await rig.feed.pages(0, 1))[0].fetched.startswith("2001-09-09T")


async def test_the_index_is_sorted_and_points_at_the_responses(rig):
    archive = await rig.start()
    for name in "cab":
        await write(archive, name)
    await archive.close()
    (path,) = rig.stored()
    lines = path.with_name(index_name(path.name)).read_text().splitlines()
    assert [line.split()[0] for line in lines] == [f"example,a)/{name}" for name in "abc"]
    for line in lines:
        facts = json.loads(line.split(" ", 2)[2])
        member = path.read_bytes()[int(facts["offset"]) :][: int(facts["length"])]
        record = next(ArchiveIterator(BytesIO(member)))
        assert (record.rec_type, facts["filename"]) == ("response", path.name)
        assert record.rec_headers["WARC-Target-URI"] == facts["url"]
        assert record.rec_headers["WARC-Payload-Digest"] == facts["digest"]
        assert gzip.decompress(member).endswith(b"</p>\r\n\r\n")


async def test_a_damaged_record_is_never_served(rig):
    position = (await rig.store("a")).capture.position
    data = bytearray(rig.stored()[0].read_bytes())
    data[position.offset + position.length // 2] ^= 1
    rig.stored()[0].write_bytes(data)
    with pytest.raises(DamagedRecord):
        rig.reader.read(position)


async def test_a_position_cannot_lead_out_of_the_archive(rig):
    position = (await rig.store("a")).capture.position
    with pytest.raises(NotInArchive):
        rig.reader.read(Position(f"../store/{position.file}", position.offset, position.length))
    with pytest.raises(NotInArchive):
        rig.reader.read(Position(position.file, 1_000_000, 10))


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("http://a.example/", "example,a)/"),
        ("https://www.A.example:443/P/?b=1&a=2", "example,a)/p?a=2&b=1"),
        ("http://www2.b.a.example:8080/x//y", "example,a,b:8080)/x/y"),
        ("http://127.0.0.1:81/?", "1,0,0,127:81)/"),
    ],
)
def test_surt_keys(address, key):
    assert surt(address) == key


ORIGINS = ["http://a.example", "https://WWW3.b.example:8443", "http://u:p@www.example.:443"]
ORIGINS += ["https://[2001:db8::1]:443", "http://10.0.0.1:81", "http://bücher.example"]
PIECES = [*"//??&&==.%+;#aBé ~'|(", "..", "%2F", "%2e", "%25", "%26", "%3D", "%3F", "%23", "%0A"]
PIECES += ["%7E", "%FF", "41", f"/(S({'a1' * 12}))/", f"/({'B2' * 12})/", "x.aspx"]
PIECES += [f"{name}={'0F' * 16}" for name in ("jsessionid", "PHPSESSID", "sid")]
PIECES += [f"ASPSESSIONIDabcdefgh={'Z' * 24}", "cfid=1&CFTOKEN=2"]


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.sampled_from(ORIGINS), st.lists(st.sampled_from(PIECES), max_size=14))
def test_surt_keys_are_those_of_the_surt_package(origin, pieces):
    address = exact_address(f"{origin}/{''.join(pieces)}").url
    assert surt(address) == reference.surt(address)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text("abc/", max_size=8), max_size=150), st.integers(1, 30_000))
def test_the_index_sorts_across_runs(names, run_bytes):
    capture = Capture(Position("file", 1, 2), "id", 0.0, bytes(20))
    notes = Notes("id", Outcome.FETCHED)
    versions = [Version(url(name), capture, 200, "text/html", notes, None) for name in names]
    builder, out = IndexBuilder(BytesIO(), run_bytes), BytesIO()
    for version in versions:
        builder.add(version)
    builder.write_to(out)
    assert out.getvalue() == b"".join(sorted(map(index_line, versions)))


words = st.text(st.characters(categories=["L", "N", "P"]), min_size=1)
places = st.builds(Position, words, st.integers(0, 2**40), st.integers(1, 2**24))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.builds(
        Notes,
        fetch_id=words,
        outcome=st.sampled_from(Outcome),
        referrer=st.none() | words,
        duplicate_of=st.none() | words,
        simhash=st.none() | st.integers(0, 2**64 - 1),
        text_hash=st.none() | st.binary(min_size=8, max_size=8),
        previous=st.none() | places,
        change=st.sampled_from([None, "new", "changed", "gone"]),
        withdrawal=st.none() | st.builds(Withdrawal, st.just("moved"), st.just(url("there"))),
        noindex=st.booleans(),
        detail=words,
    ),
    st.integers(0, 4_000_000_000_000),
)
def test_notes_and_times_come_back_as_written(notes, milliseconds):
    moment, position = milliseconds / 1000, Position("file", 0, 1)
    made = capture_members(exchange("a"), notes, bytes(20), moment, None)
    version = parse_version(position, next(members(BytesIO(made.metadata).read, "file")))
    assert version.notes == notes
    assert version.capture == Capture(position, made.record_id, moment, bytes(20))


def test_a_digest_s_label_is_its_base_32():
    for digest in (bytes(20), b"\xff" * 20, *(payload_digest(b"%d" % n) for n in range(500))):
        assert digest_label(digest) == f"sha1:{base64.b32encode(digest).decode()}"
