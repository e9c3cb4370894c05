"""The verb `failed-seeds`."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import asdict

from crawler_project.archive.journal import journal_names, read_journal_file
from crawler_project.archive.saved_crawl import read_saved_crawl
from crawler_project.control.cli.verb import verb
from crawler_project.control.operations.saving import flush
from crawler_project.control.session import Session
from crawler_project.errors import SetupError
from crawler_project.parse.printable import printable
from crawler_project.policy.urls import exact_address
from crawler_project.worker.process.seed_fates import failed_seeds


@verb()
async def failed_seeds_verb(session: Session, options: Namespace) -> None:
    crawl = await session.crawl()
    if why := await flush(crawl):
        raise SetupError(f"The crawl's seeds are in its archive, and {why}; set WARC_STORE.")
    store, settings = crawl.reader.store, crawl.archive_settings
    since, listed = read_saved_crawl(store, settings).run_since, set[str]()
    for name in journal_names(store, settings, "seeds"):
        file = read_journal_file(store, name)
        urls = [row["url"] for row in file.rows if file.at >= since and row["url"] not in listed]
        for seed in await failed_seeds(crawl.frontier, map(exact_address, urls)):
            listed.add(seed.url)
            line = printable(f"{seed.url}  {seed.reason}")
            print(json.dumps(asdict(seed)) if options.json else line)
