"""Chooses the verb, runs it, and turns every expected failure into one line."""

from __future__ import annotations

import argparse
import io
import os
import sys
from importlib import import_module

from redis.exceptions import ResponseError
from scrapy.settings import Settings

from crawler_project.control.cli.verb import Verb
from crawler_project.control.errors import BadInput, describe_redis_error
from crawler_project.errors import ArchiveError, SetupError, Unavailable
from crawler_project.parse.printable import printable

_INTERRUPTED = 130
_EPILOG = "Scrapy's options apply too: -s NAME=VALUE sets REDIS_URL, CRAWL_NAME or any setting."
# A verb's module, which is imported only for it and holds it as `NAME_verb`; and its summary.
_VERBS = {
    "status": ("cli.monitoring", "Show how the crawl is doing"),
    "hosts": ("cli.monitoring", "List the leading hosts, or show one"),
    "explain": ("cli.monitoring", "Tell what became of a URL and why, or what would"),
    "log": ("cli.monitoring", "Show the latest attempts"),
    "crawls": ("cli.monitoring", "List the crawls in Redis, with their arguments"),
    "get": ("cli.pages", "Print a stored page"),
    "seed": ("cli.actions", "Add seeds, and widen the scope"),
    "hint": ("cli.actions", "Fetch changed pages at their next turn"),
    "recheck": ("cli.actions", "Make every known page due now"),
    "block": ("cli.actions", "Stop fetching from a site, or list blocks"),
    "unblock": ("cli.actions", "Lift a block"),
    "rules": ("cli.actions", "Set or show a host's pause and limits"),
    "exclude": ("cli.actions", "Leave out URLs by pattern"),
    "retry": ("cli.actions", "Queue failed URLs again"),
    "reopen": ("cli.actions", "Undo the trap rules' verdicts on a host"),
    "pause": ("cli.actions", "Stop all workers from fetching"),
    "resume": ("cli.actions", "Go on after a pause"),
    "reset": ("cli.actions", "Remove the crawl from Redis; the archive stays"),
    "export": ("cli.export", "Write the archive's pages as JSON Lines, Parquet or Markdown"),
    "broken-links": ("cli.broken_links", "List the dead links on a host's pages"),
    "failed-seeds": ("cli.failed_seeds", "List the seeds that gave no page, and why"),
    "access": ("cli.access", "List logins and lock-outs, or end one"),
    "keys": ("cli.keys", "Make a key to sign requests, and the directory to publish"),
    "serve": ("api.server", "Serve the HTTP API and the dashboard"),
    "run": ("cli.run", "Run several workers, and restart those that die"),
    "verify": ("verify", "Check the frontier and the archive against each other"),
    "rebuild": ("cli.rebuild", "Make a lost crawl again from its archive"),
}


def main(words: list[str], options: argparse.Namespace, settings: Settings) -> int:
    name = next((word for word in words if not word.startswith("-")), None)
    if name is None:
        print(_overview())
        return 0
    if name not in _VERBS:
        print(f"There is no verb '{printable(name)}'.\n\n{_overview()}", file=sys.stderr)
        return 2
    home, summary = _VERBS[name]
    module = import_module(f"crawler_project.control.{home}")
    verb: Verb = getattr(module, f"{name.replace('-', '_')}_verb")
    parser = argparse.ArgumentParser(
        prog=f"scrapy frontier {name}", description=f"{summary}.", epilog=_EPILOG
    )
    for add_to in verb.options:
        add_to(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    words.remove(name)
    parser.parse_intermixed_args(["--help"] if options.wants_help else words, options)
    return _run(name, verb, options, settings)


def _run(name: str, verb: Verb, options: argparse.Namespace, settings: Settings) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a title's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = verb.run(settings, options)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        if not (getattr(options, "watch", False) or getattr(options, "follow", False)):
            return _INTERRUPTED
        print(file=sys.stderr)
        return 0  # Ctrl-C is how one stops watching
    except BrokenPipeError:  # as in `| head`
        _drop_output()
        return 0
    except (SetupError, ArchiveError) as error:
        print(printable(str(error)), file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    except (Unavailable, ResponseError) as error:
        print(printable(describe_redis_error(error)), file=sys.stderr)
        return 1
    except OSError as error:  # such as a full disk behind `>`
        print(printable(f"{name} stopped: {error}"), file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return 1


def _drop_output() -> None:
    """Python would complain again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _overview() -> str:
    lines = [f"  {name:<12} {summary}" for name, (_, summary) in _VERBS.items()]
    usage = "Usage: scrapy frontier VERB [options]"
    return "\n".join([usage, "", *lines, "", "`scrapy frontier VERB -h` tells more.", _EPILOG])
