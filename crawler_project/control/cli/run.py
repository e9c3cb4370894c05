"""The verb `run`."""

from __future__ import annotations

import contextlib
import json
import sys
from argparse import Namespace

from scrapy.settings import Settings

from crawler_project.config import Config
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.export.pool import usable_cores
from crawler_project.control.supervisor import Supervisor
from crawler_project.errors import SetupError
from crawler_project.redis_io.embedded import EmbeddedRedis

# Scrapy's own options, by the setting that each stands for.
_LOG_SETTINGS = {"loglevel": "LOG_LEVEL", "logfile": "LOG_FILE"}
# The worker's standard input is a pipe from here, so it stops even if this process is killed.
_WORKER = "from crawler_project.control.supervisor import work; work()"


@verb(
    option("--workers", type=int, metavar="N", help="how many (default: one for each core)"),
    option("--spider", default="web", help="the spider to run (default: web)"),
    option(
        "-a",
        dest="spider_arguments",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a spider argument, such as seeds=FILE, for every worker",
    ),
)
def run_verb(settings: Settings, options: Namespace) -> int:
    count = usable_cores() if options.workers is None else options.workers
    if count < 1:
        raise SetupError(f"--workers is {count}; make it 1 or more.")
    config = Config.from_settings(settings)
    chosen = list(options.set)
    for flag, name in _LOG_SETTINGS.items():
        if value := getattr(options, flag, None):
            chosen.append(f"{name}={value}")
    if getattr(options, "nolog", False):
        chosen.append("LOG_ENABLED=false")
    words = ["crawl", options.spider]
    words += [word for argument in options.spider_arguments for word in ("-a", argument)]
    words += [word for setting in chosen for word in ("-s", setting)]
    supervisor = Supervisor([sys.executable, "-c", _WORKER, *words], count)
    # Held here too, or the server would stop and start with a lone worker.
    with contextlib.ExitStack() as stack:
        if not config.redis_url:
            embedded = EmbeddedRedis(config.crawl_dir)
            stack.callback(embedded.release)
            embedded.acquire()
        status = supervisor.run()
    if options.json:
        print(json.dumps({"workers": count, "restarts": supervisor.restarts, "status": status}))
    return status
