"""Every broken answer ends in a named outcome, and no request is ever sent twice."""

import asyncio
import gzip
import socket
import time

import pytest
from scrapy import Request
from scrapy import exceptions as scrapy_errors

from crawler_project.items import Outcome

OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
SHORT = OK + b"Content-Length: 900\r\n\r\n" + b"x" * 300
GARBAGE = b"\x00\xffnot http\r\n\r\n"
BAD, INCOMPLETE = Outcome.BAD_RESPONSE, Outcome.INCOMPLETE

# What is sent before the close: status, problem, truncation, body.
ANSWERS = {
    "nothing": (b"", 0, Outcome.CONNECTION_LOST, None, b""),
    "garbage": (GARBAGE, 0, BAD, None, b""),
    "no head": (b"<html>", 0, BAD, None, b""),
    "no status": (b"HTTP/1.1 fine\r\n\r\n", 0, BAD, None, b""),
    "long status": (b"HTTP/1.1 2000 OK\r\n\r\n", 0, BAD, None, b""),
    "upgrade": (b"HTTP/1.1 101 Switching\r\n\r\n", 0, BAD, None, b""),
    "cut head": (OK + b"Serv", 200, INCOMPLETE, "disconnect", b""),
    "short": (SHORT, 200, INCOMPLETE, "disconnect", b"x" * 300),
    "long": (OK + b"Content-Length: 2\r\n\r\nabcd", 200, None, None, b"ab"),
    "two lengths": (OK + b"Content-Length: 2, 3\r\n\r\nabc", 200, BAD, "unspecified", b""),
    "one length twice": (OK + b"Content-Length: 2\r\n" * 2 + b"\r\nab", 200, None, None, b"ab"),
    "negative length": (OK + b"Content-Length: -1\r\n\r\nabc", 200, None, None, b"abc"),
    "vast length": (OK + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\na", 200, None, None, b"a"),
    "cut chunks": (CHUNKED + b"5\r\nab", 200, INCOMPLETE, "disconnect", b"ab"),
    "bad chunks": (CHUNKED + b"2\r\nab\r\nzz\r\n", 200, BAD, "unspecified", b"ab"),
    "after chunks": (CHUNKED + b"2\r\nab\r\n0\r\n\r\n" + SHORT, 200, None, None, b"ab"),
    "odd transfer": (OK + b"Transfer-Encoding: gzip\r\n\r\nab", 200, BAD, "unspecified", b""),
    "bare line feeds": (b"\nHTTP/1.0 200\nno colon\nA b: c\n\nab", 200, None, None, b"ab"),
    "early hints": (b"HTTP/1.1 103 Hints\r\nA: b\r\n\r\n" + OK + b"\r\nab", 200, None, None, b"ab"),
    "plain gzip": (
        b"HTTP/1.1 403 No\r\nContent-Encoding: gzip\r\n\r\nplain",
        *(403, Outcome.DECODE_ERROR, None, b"plain"),
    ),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_answers_that_end(rig, name):
    sent, *expected = ANSWERS[name]
    server = rig.serve(sent)
    exchange = rig.exchange(server.url())
    assert [exchange.status, exchange.problem, exchange.truncated, exchange.body] == expected
    assert bool(exchange.detail) == (exchange.problem is not None)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("start", "repeated", "problem"),
    [
        (OK + b"\r\n", b"<p>word ", Outcome.TOO_LARGE),
        (CHUNKED, b"1\r\nx\r\n", Outcome.TOO_LARGE),
        (b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n", b"x", Outcome.SKIPPED_TYPE),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"\0", Outcome.SKIPPED_TYPE),
        (b"", b"\r\n", BAD),
        (b"HTTP/1.1 200 ", b"K", BAD),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n", BAD),
        (OK, b"A: b\r\n", BAD),
        (CHUNKED + b"1;", b"x", BAD),
        (CHUNKED, b"0", BAD),
        (CHUNKED + b"0\r\n", b"A: b\r\n", BAD),
    ],
)
def test_answers_that_never_end(rig, start, repeated, problem):
    async def flood(_reader, writer):
        writer.write(start)
        while True:
            writer.write(repeated * 4096)
            await writer.drain()
            await asyncio.sleep(0)

    server = rig.serve(flood)
    exchange = rig.exchange(server.url())
    assert exchange.problem is problem
    assert len(exchange.raw_body) == (100_000 if problem is Outcome.TOO_LARGE else 0)
    rig.run(rig.until(server.tasks[0].done))


def test_odd_header_bytes_are_kept(rig):
    odd = [b"X-Name: caf\xe9", b"X-Long: " + b"v" * 12_000, b"X-Folded: a\r\n\tb"]
    server = rig.serve(rig.answer(b"gone", *odd, status=b"404 P\xe1gina"))
    response = rig.get(server.url())
    assert rig.ended[0].status_line == b"HTTP/1.1 404 P\xe1gina"
    assert rig.ended[0].headers[1:4] == (
        (b"X-Name", b"caf\xe9"),
        (b"X-Long", b"v" * 12_000),
        (b"X-Folded", b"a b"),
    )
    assert (response.status, response.headers["X-Name"]) == (404, b"caf\xe9")


@pytest.mark.parametrize("limit", ["setting", "meta", "plan"])
def test_silence_ends_at_the_earliest_limit(rig, limit):
    async def answer_once(_reader, writer):
        if len(server.requests) == 1:
            writer.write(rig.answer())

    server = rig.serve(answer_once, keep_open=True)
    seconds = {"setting": 600, "meta": None, "plan": 600} | {limit: 0.7}
    rig.configure(DOWNLOAD_TIMEOUT=seconds["setting"])
    # Connected beforehand, so that even on a slow machine the limit is met after sending.
    rig.get(Request(server.url(), meta={"download_timeout": 60}))
    request = Request(server.url(), meta={"download_timeout": seconds["meta"]})
    exchange = rig.exchange(request, finish_by=time.monotonic() + seconds["plan"])
    assert exchange.problem is Outcome.TIMEOUT


def test_a_drip_does_not_renew_the_time_limit(rig):
    async def drip(_reader, writer):
        writer.write(OK + b"\r\n")
        while True:
            writer.write(b".")
            await writer.drain()
            await asyncio.sleep(0.02)

    exchange = rig.exchange(Request(rig.serve(drip).url(), meta={"download_timeout": 1}))
    assert (exchange.status, exchange.problem, exchange.truncated) == (200, Outcome.TIMEOUT, "time")
    assert set(exchange.body) == set(b".")


def test_a_closed_port_fails_to_connect(rig):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://a.example:{bound.getsockname()[1]}/"
        exchange = rig.exchange(url)
        with pytest.raises(scrapy_errors.DownloadConnectionRefusedError):
            rig.get(url, lenient=False)
    assert (exchange.problem, exchange.detail) == (Outcome.CONNECT_FAILED, "connection refused")


def test_a_handshake_that_never_ends_counts_against_the_time_to_connect(rig):
    rig.configure(connect_seconds=0.1, DOWNLOAD_TIMEOUT=600, TLS_VERIFY=False)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"https://a.example:{mute.getsockname()[1]}/"
        assert rig.exchange(url).problem is Outcome.CONNECT_FAILED
        with pytest.raises(scrapy_errors.DownloadTimeoutError):
            rig.get(url, lenient=False)


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        (b"", scrapy_errors.DownloadFailedError),
        (GARBAGE, scrapy_errors.DownloadFailedError),
        (SHORT, scrapy_errors.ResponseDataLossError),
        (OK + b"Content-Length: 100001\r\n\r\n", scrapy_errors.DownloadCancelledError),
        (OK + b"\r\n" + b"x" * 100_001, scrapy_errors.DownloadCancelledError),
        (OK + b"Content-Encoding: gzip\r\n\r\nplain", scrapy_errors.DownloadFailedError),
    ],
    ids=["nothing", "garbage", "short", "announced", "large", "not gzip"],
)
def test_ordinary_spiders_get_the_exceptions_of_scrapy(rig, sent, error):
    with pytest.raises(error):
        rig.get(rig.serve(sent).url(), lenient=False)
    assert len(rig.ended) == 1


def test_ordinary_spiders_get_the_damaged_bodies_that_scrapy_passes_on(rig):
    request = Request(rig.serve(SHORT).url(), meta={"download_fail_on_dataloss": False})
    response = rig.get(request, lenient=False)
    assert (response.body, response.flags) == (b"x" * 300, ["dataloss"])
    no_checksum = rig.answer(gzip.compress(b"<p>hello")[:-8], b"Content-Encoding: gzip")
    assert rig.get(rig.serve(no_checksum).url(), lenient=False).body == b"<p>hello"
