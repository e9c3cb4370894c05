"""The verb `get`."""

from __future__ import annotations

import contextlib
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from crawler_project.control.cli.text import as_json
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.operations import pages
from crawler_project.control.operations.inputs import read_time
from crawler_project.control.session import Session
from crawler_project.errors import SetupError
from crawler_project.parse.charset import decode_body
from crawler_project.parse.dates import iso_date
from crawler_project.parse.media import content_type
from crawler_project.parse.printable import printable

TIME_HELP = "2026-03-01T09:00Z, or an age such as 2d"


@contextlib.contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    if path is None:
        yield sys.stdout.buffer
        return
    try:
        with path.open("wb") as file:
            yield file
    except OSError as error:
        raise SetupError(f"{path} cannot be written ({error.strerror}); name another.") from None


@verb(
    option("url", metavar="URL"),
    option("--at", metavar="TIME", help=f"as it was then: {TIME_HELP}"),
    option("--text", action="store_true", help="the main text, not the body"),
    option("-o", "--output", type=Path, metavar="FILE"),
)
async def get_verb(session: Session, options: Namespace) -> None:
    at = read_time(options.at, time.time(), "at") if options.at else None
    crawl = await session.crawl()
    snapshot = await pages.stored_page(crawl, options.url, at)
    version = snapshot.version
    page = pages.page_reader(crawl).exported(snapshot) if options.json or options.text else {}
    if options.json:
        data = f"{as_json(page, 2)}\n".encode()
    elif options.output is None and sys.stdout.isatty():
        media = content_type(snapshot.content.headers)
        text = page["text"] if options.text else decode_body(snapshot.content.body(), media).text
        data = "".join(f"{printable(line.expandtabs())}\n" for line in text.splitlines()).encode()
    else:
        data = f"{page['text']}\n".encode() if options.text else snapshot.content.body()
    with open_output(options.output) as out:
        out.write(data)
        out.flush()
    if not options.json:
        fetched_at = iso_date(version.capture.captured_at)
        print(f"Captured {fetched_at}, status {version.status}.", file=sys.stderr)
