"""The verb `export`."""

from __future__ import annotations

import asyncio
import contextlib
import re
import sys
import time
from argparse import Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from scrapy.settings import Settings

from crawler_project.archive.settings import ArchiveSettings
from crawler_project.config import Config
from crawler_project.control.cli.pages import TIME_HELP, open_output
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import BadInput, NoCrawl
from crawler_project.control.export.batches import ExportSource, reader_of
from crawler_project.control.export.holdings import Listing, find_holdings, read_listing
from crawler_project.control.export.json_lines import write_json_lines
from crawler_project.control.export.lapsed import LapsedPages
from crawler_project.control.export.markdown_files import MarkdownExport
from crawler_project.control.export.progress import ExportProgress
from crawler_project.control.export.selection import LatestPages, Selection
from crawler_project.control.operations.inputs import read_host, read_time
from crawler_project.control.operations.pages import read_field_names
from crawler_project.control.operations.saving import has_other_store
from crawler_project.control.session import DEFAULT_CRAWL, open_session
from crawler_project.errors import SetupError
from crawler_project.items import PAGE_FIELDS
from crawler_project.policy.run_verdict import EXIT_SHORT


@verb(
    option("--latest", action="store_true", help="one row for each live page"),
    option("--since", metavar="TIME", help=f"only what is newer: {TIME_HELP}"),
    option("--host", help="only this host's pages, without its subdomains"),
    option("--duplicates", action="store_true", help="include duplicates"),
    option("--fields", default="", metavar="NAMES", help=f"add any of {','.join(PAGE_FIELDS)}"),
    option(
        "--items", action="store_true", help="the items of the latest run, from all its workers"
    ),
    option(
        "--format",
        help="jsonl, parquet or markdown; with --items, any feed format (default: by the name)",
    ),
    option(
        "-o",
        "--output",
        metavar="PATH",
        help="a file; for markdown, a folder; for parquet, that or s3://bucket/prefix",
    ),
)
def export_verb(settings: Settings, options: Namespace) -> int:
    if options.items:
        if options.latest or options.since or options.duplicates or options.fields or options.host:
            raise BadInput("items", "--items goes only with -o and --format.")
        from crawler_project.control.export.items import export_items

        return export_items(settings, options.output, options.format)
    selection = Selection(
        since=read_time(options.since, time.time(), "since") if options.since else 0.0,
        duplicates=options.duplicates,
        latest=options.latest or options.format == "markdown",
        host=None if options.host is None else read_host(options.host),
        fields=read_field_names(options.fields),
        purpose=Config.from_settings(settings).crawl_purpose,
    )
    if options.format == "markdown" and options.since:
        raise BadInput("since", "A folder of Markdown holds every live page; leave out --since.")
    _check_output(options.format or "jsonl", options.output or "")
    shares_terminal = not options.output and sys.stdout.isatty()
    progress = ExportProgress(rewrites=sys.stderr.isatty() and not shares_terminal)
    try:
        _export(options, settings, selection, progress)
    finally:
        progress.clear()
    print(progress.summary(), file=sys.stderr)
    return EXIT_SHORT if progress.is_short else 0


def _export(
    options: Namespace, settings: Settings, selection: Selection, progress: ExportProgress
) -> None:
    config, name, listing = asyncio.run(_archive_of(settings, progress))
    archive, began = ArchiveSettings.from_config(config, name), time.time()
    reader = reader_of(archive)
    held = find_holdings(archive, listing or Listing(), progress, with_spool=listing is not None)
    if not (held.files or progress.is_short or (listing and listing.last_expired)):
        raise SetupError(
            f"{reader.store.location} holds no file of the crawl '{name}'; check WARC_STORE and "
            "CRAWL_NAME."
        )
    source = ExportSource(
        archive,
        config.url_strip_parameters,
        config.robots_agent,
        selection,
        held.spooled,
        held.last_expired,
        config.selectors,
    )
    with contextlib.ExitStack() as stack:
        if options.format == "parquet":
            from crawler_project.control.export.parquet import ParquetExport

            write = ParquetExport(options.output, source).write
        elif options.format == "markdown":
            write = MarkdownExport(Path(options.output), source, name).write
        else:
            path = Path(options.output) if options.output else None
            write = partial(write_json_lines, stack.enter_context(open_output(path)), source)
        latest = None
        if selection.latest:
            latest = LatestPages(reader, held.files, held.spooled, selection, progress)
            stack.callback(latest.close)
        if latest and listing and listing.last_expired:
            lapsed = LapsedPages(latest, selection, held.last_expired, began)
            asyncio.run(_report_lapsed(settings, lapsed, progress))
        write(held.files, latest, progress)


def _check_output(kind: str, output: str) -> None:
    is_url = "://" in output
    if kind not in ("jsonl", "parquet", "markdown"):
        raise BadInput("format", f"--format is {kind!r}; make it jsonl, parquet or markdown.")
    if kind == "markdown":
        if is_url or not output:
            raise BadInput("output", "--format markdown needs -o with a folder.")
        return
    if kind == "jsonl":
        if is_url or output.endswith(".parquet"):
            raise BadInput(
                "output", f"{output} is no file for JSON Lines; for tables, add --format parquet."
            )
        return
    if not output or (is_url and not re.match(r"s3://[^/]", output)):
        raise BadInput("output", "--format parquet needs -o with a folder or s3://bucket/prefix.")
    if find_spec("pyarrow") is None:
        raise SetupError(
            "--format parquet needs the parquet extra: pip install 'crawler_project[parquet]'"
        )


async def _archive_of(
    settings: Settings, progress: ExportProgress
) -> tuple[Config, str, Listing | None]:
    """The workers' settings and catalog if Redis has them. An archive outlives its crawl.

    There is no listing for another store than the workers': their spool is no part of it either.
    """
    with contextlib.suppress(NoCrawl):
        async with open_session(settings) as session:
            if (crawl := await session.find()) is None:
                return session.config, session.keys.name, Listing()
            listing = None if has_other_store(crawl) else await read_listing(crawl, progress.say)
            return crawl.config, crawl.name, listing
    config = Config.from_settings(settings)
    return config, config.crawl_name or DEFAULT_CRAWL, Listing()


async def _report_lapsed(settings: Settings, lapsed: LapsedPages, progress: ExportProgress) -> None:
    async with open_session(settings) as session:
        await lapsed.report(await session.crawl(), progress)
