"""The verb `broken-links`."""

from __future__ import annotations

import sys
from argparse import Namespace

from crawler_project.control.cli.text import show
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import BadInput
from crawler_project.control.operations.broken_links import BrokenLinks, as_csv, broken_links
from crawler_project.control.session import Session
from crawler_project.parse.printable import printable
from crawler_project.worker.process.progress import counted, listed


@verb(
    option("host", metavar="HOST", help="whose pages are read, without subdomains"),
    option("--csv", action="store_true", help="print CSV, a row for each link"),
)
async def broken_links_verb(session: Session, options: Namespace) -> None:
    if options.csv and options.json:
        raise BadInput("csv", "Give --csv or --json, and not both.")
    report = await broken_links(await session.crawl(), options.host)
    if options.csv:
        sys.stdout.buffer.write(as_csv(report).encode())
        print(_summary(report), file=sys.stderr)
        return
    lines = []
    for target in report.broken:
        by_way = f"it leads to {target.redirects_to}, and " if target.redirects_to else ""
        lines.append(f"{target.url}: {by_way}{target.cause}")
        lines += [
            f"  on {page.url}" + f' as "{page.text}"' * bool(page.text) for page in target.pages
        ]
    show(options, report, "\n".join([*map(printable, lines), _summary(report)]))


def _summary(report: BrokenLinks) -> str:
    if not (report.pages or report.unread_pages):
        return f"The archive has no page of {report.host}; name the host as its URLs spell it."
    causes = f" ({listed(report.unchecked_causes)})" if report.unchecked else ""
    text = (
        f"Read {counted(report.pages, 'page')} of {report.host}. Targets: {len(report.broken):,} "
        f"dead, {report.working:,} working, {report.unchecked:,} unchecked{causes}."
    )
    if report.unread_pages:
        text += (
            f" Links may be missing: {counted(report.unread_pages, 'page')} could not be read "
            "from the archive."
        )
    return text
