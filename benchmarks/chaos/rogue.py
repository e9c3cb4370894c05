"""A client that is impolite and lossy on purpose, to show that the audit can fail."""

from __future__ import annotations

import contextlib
from http.client import HTTPConnection
from io import BytesIO
from urllib.parse import urlsplit

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawler_project.testing import PracticeWeb

DROP_EVERY, REPEAT_EVERY = 10, 3


def crawl_badly(web: PracticeWeb, urls: set[str]) -> dict[str, bytes]:
    """Never pause, ask for some pages twice, and leave some out of the file that is returned."""
    file = BytesIO()
    writer = WARCWriter(file, gzip=True, warc_version="1.1")
    for number, url in enumerate(sorted(urls)):
        body = _fetch(web, url)
        if number % REPEAT_EVERY == 0:
            _fetch(web, url)
        if number % DROP_EVERY:
            head = StatusAndHeaders("200 OK", [], protocol="HTTP/1.1")
            writer.write_record(
                writer.create_warc_record(url, "response", BytesIO(body), http_headers=head)
            )
    return {"rogue.warc.gz": file.getvalue()}


def _fetch(web: PracticeWeb, url: str) -> bytes:
    parts = urlsplit(url)
    address = web.dns.names[parts.hostname or ""][0]
    while True:
        with contextlib.closing(HTTPConnection(address, parts.port, timeout=60)) as connection:
            connection.request("GET", parts.path, headers={"Host": parts.netloc})
            answer = connection.getresponse()
            if answer.status == 200:
                return answer.read()
