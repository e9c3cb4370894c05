"""The verb `rebuild`."""

from __future__ import annotations

import asyncio
from argparse import Namespace
from dataclasses import asdict

from scrapy.settings import Settings

from crawler_project.control.cli.text import show
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import BadInput
from crawler_project.control.rebuild.steps import Options, rebuild
from crawler_project.control.rebuild.summary import Progress


@verb(
    option("--replace", action="store_true", help="discard the crawl if Redis still has it"),
    option("--spider", metavar="NAME", help="the spider that judges links, if not the saved one"),
    option(
        "-a",
        dest="arguments",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument of the spider, such as scope=host, if not the saved one",
    ),
)
def rebuild_verb(settings: Settings, options: Namespace) -> int:
    if bad := next((each for each in options.arguments if "=" not in each), None):
        raise BadInput("arguments", f"-a {bad} has no value; give it as -a NAME=VALUE.")
    chosen = Options(
        may_replace=options.replace,
        spider=options.spider,
        arguments=dict(each.split("=", 1) for each in options.arguments),
    )
    progress = Progress()
    try:
        summary = asyncio.run(rebuild(settings, chosen, progress))
    finally:
        progress.clear()
    show(options, {"ok": not summary.losses, **asdict(summary)}, summary.text())
    return 1 if summary.losses else 0
