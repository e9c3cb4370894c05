"""A body is read as it was when `readings.txt` was saved, however the reading is sped up.

If a page's text or details are meant to change, raise EXTRACTOR_VERSION, so that crawls do not
take that for a change of the page. Then save again: `python -m tests.parse.test_same_reading`.
"""

import json
import zlib
from dataclasses import astuple
from pathlib import Path

from crawler_project.parse.page.details import hash_details
from crawler_project.parse.page.html import parse_document
from crawler_project.parse.page.vocabulary import vocabulary
from crawler_project.policy.urls import Normaliser
from tests.parse.made_up_pages import made_up_page

SAVED = Path(__file__).with_name("readings.txt")
URL = "https://a.example/news/today.html"
PAGES = 400


def reading(seed):
    """A checksum each for the text, the links, and what is stored to compare pages."""
    page, normaliser = parse_document(made_up_page(seed), "text/html", agent="mybot"), Normaliser()
    hrefs = [anchor.href for anchor in page.anchors] + page.related + page.feeds
    addresses = [each and (each.url, each.key) for each in normaliser.resolve_all(hrefs, URL)]
    parts = (
        (page.title, page.text, page.cut_short),
        (list(map(astuple, page.anchors)), addresses, page.canonical, page.refresh, page.nofollow),
        (
            astuple(page.fingerprint),
            hash_details(page, URL, normaliser),
            vocabulary(page.text),
        ),
    )
    sums = (zlib.crc32(json.dumps(part, default=bytes.hex).encode()) for part in parts)
    return " ".join([str(seed), *map("{:08x}".format, sums)])


def test_made_up_pages_are_read_as_they_were():
    assert list(map(reading, range(PAGES))) == SAVED.read_text().splitlines()


if __name__ == "__main__":
    SAVED.write_text("".join(f"{reading(seed)}\n" for seed in range(PAGES)))
