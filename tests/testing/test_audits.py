import gzip
import io

import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawler_project.testing import DamagedArchive, Visit, archived_pages, audit, read_warc


def visit(started, ended, host="a.test", address="127.0.0.1"):
    url = f"http://{host}/{started}"
    return Visit(url=url, host=host, path="/", address=address, started=started, ended=ended)


@pytest.mark.parametrize(
    ("visits", "culprits"),
    [
        ([visit(0, 1), visit(2, 3)], []),
        ([visit(0, 1), visit(1.99, 3)], [1.99]),  # the pause runs from the end
        ([visit(1.5, 3), visit(0, 1)], [1.5]),
        ([visit(0, 9), visit(2, 3), visit(5, 6)], [2, 5]),
        ([visit(0, None), visit(50, 51)], [50]),
        ([visit(0, 1), visit(0.5, 1, "b.test")], []),
    ],
)
def test_requests_that_came_too_soon(visits, culprits):
    assert [gap.visit.started for gap in audit.too_soon(visits, 1.0)] == culprits


def test_hosts_can_be_made_to_share_a_clock():
    visits = [visit(0, 1), visit(1.25, 2, "www.a.test")]
    (gap,) = audit.too_soon(visits, 1.0, key=lambda v: v.host.removeprefix("www."))
    assert repr(gap) == "http://www.a.test/1.25 was asked for 0.250 s after http://a.test/0"


def test_a_burst_shows_in_the_rate_of_its_address():
    steady = [visit(n / 4, None, address="127.0.0.2") for n in range(40)]
    burst = [visit(4.95 + n / 100, None, f"{n}.test") for n in range(12)]
    assert audit.peak_rates(steady + burst) == {"127.0.0.2": 4, "127.0.0.1": 12}
    assert audit.peak_rates(steady + burst, 2) == {"127.0.0.2": 4, "127.0.0.1": 6}


def member(url, body=b"page", *, revisit=False, **warc_headers):
    """One record as warcio writes it, not yet compressed."""
    out = io.BytesIO()
    writer = WARCWriter(out, gzip=False, warc_version="1.1")
    http = StatusAndHeaders("200 OK", [("Content-Type", "text/html")], "HTTP/1.1")
    record = writer.create_warc_record(
        url, "response", io.BytesIO(body), http_headers=http, warc_headers_dict=warc_headers
    )
    if revisit:
        digest = record.rec_headers["WARC-Payload-Digest"]
        record = writer.create_revisit_record(url, digest, "http://a/", "2020", http_headers=http)
    writer.write_record(record)
    return out.getvalue()


def test_records_are_read_with_their_positions():
    bodies = [b"small", bytes(range(256)) * 400, b""]
    members = [gzip.compress(member("http://a/", body), 0) for body in bodies]
    data = b"".join(members)
    records = list(read_warc(data))
    assert [(r.kind, r.status, r.payload) for r in records] == [
        ("response", 200, body) for body in bodies
    ]
    assert [data[r.offset : r.offset + r.length] for r in records] == members


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (gzip.compress(member("http://a/"))[:-1], "ends inside"),
        (gzip.compress(member("http://a/")) + b"\0\0\0", "header check"),
        (gzip.compress(member("http://a/").replace(b"page", b"cage")), "block-digest"),
        (
            gzip.compress(
                member("http://a/").replace(b"load-Digest: sha1:", b"load-Digest: sha1:A")
            ),
            "payload-digest",
        ),
        (gzip.compress(member("http://a/") * 2), "declared length"),
    ],
    ids=["torn", "padded", "changed", "misdescribed", "two-in-one"],
)
def test_damage_is_found(data, complaint):
    with pytest.raises(DamagedArchive, match=complaint):
        list(read_warc(data))


def test_only_pages_whose_body_is_there_count_as_archived():
    members = [
        member("http://a/"),
        member("http://a/copy", revisit=True),
        member("http://a/dangling", b"lost", revisit=True),
        member("http://a/cut", b"pa", **{"WARC-Truncated": "length"}),
        member("http://a/robots.txt"),
    ]
    records = read_warc(b"".join(map(gzip.compress, members)))
    assert archived_pages(records) == {"http://a/", "http://a/copy"}
