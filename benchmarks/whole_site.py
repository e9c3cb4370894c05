"""Crawls a folder of real pages on loopback, and compares the result with `wget -r`.

python benchmarks/whole_site.py [FOLDER]    (by default Debian's python3.11-doc)
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from fastwarc.warc import ArchiveIterator as FastIterator
from warcio.archiveiterator import ArchiveIterator

from crawler_project.testing import Crawl, PracticeWeb, audit

PAUSE_SECONDS = 0.01


def html_found_by_wget(url, site, folder):
    # Without --span-hosts, wget stays on the address that it is given.
    options = ["--quiet", "--recursive", "--level=inf", "--no-proxy", "--no-config"]
    subprocess.run(["wget", *options, "--directory-prefix", folder, url], check=False)
    return {v.path for v in site.visits if v.status == 200 and v.path.endswith(".html")}


def checked_records(store):
    counts = Counter()
    for path in store.rglob("*.warc.gz"):
        with path.open("rb") as stream:
            for record in ArchiveIterator(stream, check_digests="raise"):
                record.content_stream().read()
                counts["warcio, valid digests"] += record.digest_checker.passed is True
        with path.open("rb") as stream:
            for record in FastIterator(stream, parse_http=False):
                counts["records"] += 1
                counts["fastwarc, valid block digests"] += record.verify_block_digest()
        with path.open("rb") as stream:
            for record in FastIterator(stream):
                if record.headers["WARC-Type"] == "response":
                    counts["responses"] += 1
                    counts["fastwarc, valid payload digests"] += record.verify_payload_digest()
    return counts


def main(pages):
    with (
        tempfile.TemporaryDirectory() as name,
        PracticeWeb() as web,
        Crawl(web, Path(name)) as crawl,
    ):
        ours, theirs = web.site("docs.test"), web.site(web.new_address())
        for site in (ours, theirs):
            site.serve_folder(pages)
        expected = html_found_by_wget(theirs.url("/index.html"), theirs, crawl.folder / "wget")
        began = time.monotonic()
        fast = {"POLITENESS_DELAY": PAUSE_SECONDS, "POLITENESS_IP_RATE": 1000}
        print(crawl.run(ours.url("/index.html"), "-o", "pages.jsonl", **fast).stderr)
        seconds = time.monotonic() - began
        paths = {url.removeprefix(ours.origin) for url in crawl.archived()}
        found = {path for path in paths if path.endswith(".html")}
        early = audit.too_soon(ours.visits, PAUSE_SECONDS)
        print(
            f"HTML pages: {len(found)} archived in {seconds:.0f} s, {len(expected)} found by wget"
        )
        print(f"Only ours: {sorted(found - expected)}; only wget's: {sorted(expected - found)}")
        print(f"Handed on: {len(crawl.items())}; asked too soon: {len(early)}")
        print(dict(checked_records(crawl.crawl_dir / "warc")))
    return found != expected or bool(early)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1] if sys.argv[1:] else "/usr/share/doc/python3.11/html"))
