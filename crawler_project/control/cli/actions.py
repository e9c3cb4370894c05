"""The verbs that change a crawl."""

from __future__ import annotations

import itertools
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from crawler_project.archive.threads import off_loop
from crawler_project.config import SCOPES
from crawler_project.control.cli.monitoring import rules_text
from crawler_project.control.cli.text import facts, show, table
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import BadInput, NotFound
from crawler_project.control.operations import actions, copy_fields, exclusions, hosts, seeds
from crawler_project.control.operations.inputs import check_range, quoted, read_host
from crawler_project.control.operations.saving import save_everywhere
from crawler_project.control.session import Session
from crawler_project.errors import SetupError
from crawler_project.frontier.operator.blocks import Block, list_blocks
from crawler_project.frontier.operator.hosts import HostRules, all_host_rules
from crawler_project.frontier.operator.shared_blocks import list_shared_blocks, set_shared_block
from crawler_project.frontier.rules import MAX_CONCURRENCY
from crawler_project.items import RenderMode
from crawler_project.parse.printable import printable
from crawler_project.parse.seeds.source import BadSeed, Seed, read_seeds
from crawler_project.policy.urls import Normaliser
from crawler_project.worker.process.journaling import order
from crawler_project.worker.process.progress import counted

_SHOWN_REJECTIONS = 20
_ADDRESSES = option("addresses", nargs="+", metavar="URL_OR_FILE")
_ALL_CRAWLS = option(
    "--all-crawls", action="store_true", help="for every crawl in this Redis, later ones too"
)
_ONE_HOST = option("host", nargs="?", metavar="HOST", help="only this host's")


def _addresses(options: Namespace, normaliser: Normaliser) -> Iterator[Seed | BadSeed]:
    return itertools.chain(
        *(_with_lines(each, read_seeds(each, normaliser)) for each in options.addresses)
    )


def _with_lines(value: str, lines: Iterator[Seed | BadSeed]) -> Iterator[Seed | BadSeed]:
    is_file = os.path.isfile(value)  # noqa: PTH113 (never raises)
    for seed in lines:
        if is_file and isinstance(seed, BadSeed):
            yield replace(seed, reason=f"{seed.reason} (line {seed.line} of {value})")
        else:
            yield seed


@verb(
    _ADDRESSES,
    option("--priority", type=float, help="higher goes sooner (default: 0)"),
    option("--scope", choices=SCOPES, help="of a new crawl (default: domain)"),
    may_create=True,
)
async def seed_verb(session: Session, options: Namespace) -> None:
    check_range("priority", options.priority, -seeds.MAX_PRIORITY, seeds.MAX_PRIORITY)
    known = await session.find()
    # Opened first, so that a missing file makes no crawl.
    addresses = _addresses(
        options, known.normaliser if known else Normaliser(session.config.url_strip_parameters)
    )
    crawl = await session.crawl_or_new(options.scope)
    session.connection.retry_enabled = True  # a long list should outlast a failover
    _report(options, await seeds.seed(crawl, addresses, options.priority, typed=True), "seed")


@verb(_ADDRESSES)
async def hint_verb(session: Session, options: Namespace) -> None:
    crawl = await session.crawl()
    _report(options, await seeds.hint(crawl, _addresses(options, crawl.normaliser)), "hint")


def _report(options: Namespace, added: seeds.Added, noun: str) -> None:
    lines = [f"Accepted {counted(added.accepted, noun)} ({added.known:,} known already)."]
    for block in added.blocked:
        reach = " for all crawls" if block.all_crawls else ""
        reason = f" ({block.reason})" if block.reason else ""
        lines.append(f"The block on {block.site}{reach}{reason} holds back {block.addresses:,}.")
    shown = added.rejected[:_SHOWN_REJECTIONS]
    lines += [printable(f"Rejected {each.address}: {each.reason}") for each in shown]
    if more := added.rejected_count - len(shown):
        lines.append(f"Rejected {more:,} more; --json lists up to {seeds.MAX_REJECTIONS:,}.")
    show(options, added, "\n".join(lines))
    if not (added.accepted or added.rejected_count):
        named = ", ".join(map(quoted, options.addresses))
        raise SetupError(f"There is no address in {named}; give one a line, or a column of them.")
    if not added.accepted:
        first = added.rejected[0]
        raise SetupError(f"No {noun} was accepted; {quoted(first.address)}: {first.reason}.")


async def _blocks(session: Session, options: Namespace) -> list[Block]:
    if options.all_crawls:
        return await list_shared_blocks(session.connection)
    return await list_blocks((await session.crawl()).frontier)


@verb(
    option("site", nargs="?", metavar="SITE", help="without one, list the blocks"),
    option("--reason", default="", help="kept with the block"),
    _ALL_CRAWLS,
)
async def block_verb(session: Session, options: Namespace) -> None:
    if options.site is None:
        blocks = await _blocks(session, options)
        rows = [(each.site, each.reason) for each in blocks]
        show(options, blocks, table(("site", "reason"), rows) if rows else "No blocks.")
        return
    if options.all_crawls:
        block = await actions.block_everywhere(session, options.site, options.reason)
    else:
        block = await actions.block(await session.crawl(), options.site, options.reason)
    show(options, block, f"{block.site} and its subdomains are blocked. Their queues are kept.")


@verb(option("site", metavar="SITE"), _ALL_CRAWLS)
async def unblock_verb(session: Session, options: Namespace) -> None:
    before = {each.site for each in await _blocks(session, options)}
    if options.all_crawls:
        site = read_host(options.site, "site")
        await set_shared_block(session.connection, site, None)
        await save_everywhere(session, order("shared-block", site, None))
    else:
        site = await actions.unblock(await session.crawl(), options.site)
        for each in await list_shared_blocks(session.connection):
            if each.covers(site):
                raise SetupError(f"{each.site} is blocked for all crawls; give --all-crawls.")
    if wider := next((each for each in before if site.endswith(f".{each}")), None):
        raise SetupError(f"{site} is still covered by the block on {wider}; unblock that.")
    if site not in before:
        raise NotFound(f"{site} is not blocked; `scrapy frontier block` lists the sites that are.")
    show(options, {"site": site}, f"{site} is no longer blocked.")


@verb(
    option("host", nargs="?", metavar="HOST", help="without one, list all rules"),
    option("--pause-seconds", "--pause", type=float, metavar="S", help="never below Crawl-delay"),
    option("--concurrency", type=int, metavar="N", help="requests at once, if the host has agreed"),
    option("--render", choices=get_args(RenderMode), help="which pages a browser renders"),
    option("--page-limit", type=int, metavar="N", help="new pages in 30 days"),
    option("--depth-limit", type=int, metavar="N", help="links from a seed, for new URLs"),
    option(
        "--traps", choices=("on", "off"), help="the learned trap rules; off frees what they closed"
    ),
    option("--clear", action="store_true", help="remove the rules that are not given"),
)
async def rules_verb(session: Session, options: Namespace) -> None:
    crawl = await session.crawl()
    check_range("concurrency", options.concurrency, 1, MAX_CONCURRENCY)
    given = copy_fields(HostRules, options, traps=options.traps and options.traps == "on")
    changes = {
        name: rule for name, rule in vars(given).items() if options.clear or rule is not None
    }
    if options.host is None and changes:
        raise BadInput("host", "Name the host that the rules are for.")
    if options.host is None:
        every = await all_host_rules(crawl.frontier)
        text = facts({name: rules_text(rules) for name, rules in every.items()}) if every else ""
        show(options, every, text or "No host has rules.")
        return
    rules = await hosts.change_host_rules(crawl, options.host, changes)
    name = hosts.queue_name(crawl, options.host)
    show(options, rules, f"{name}: {rules_text(rules) or 'no rules'}")


@verb(
    option(
        "pattern",
        nargs="?",
        metavar="PATTERN",
        help="[HOST]/PATH, as in example.org/search?, '*.example.org/tag/' or '/*.pdf$': the "
        "start of a path, where * is anything and $ the end. Without one, list the patterns",
    ),
    option("--remove", action="store_true", help="lift it, and queue its URLs again"),
)
async def exclude_verb(session: Session, options: Namespace) -> None:
    crawl = await session.crawl()
    if options.pattern is None and options.remove:
        raise BadInput("pattern", "Name the pattern to remove.")
    if options.pattern is None:
        patterns = await exclusions.list_patterns(crawl)
        show(options, patterns, "\n".join(patterns) or "No exclusions.")
    elif options.remove:
        back = await exclusions.include(crawl, options.pattern)
        show(options, back, f"Lifted {back.pattern} and queued {counted(back.restored, 'URL')}.")
    else:
        out = await exclusions.exclude(crawl, options.pattern)
        show(options, out, f"Excluded {out.pattern} and cleared {counted(out.cleared, 'URL')}.")


@verb(_ONE_HOST)
async def recheck_verb(session: Session, options: Namespace) -> None:
    due = await actions.recheck(await session.crawl(), options.host)
    show(
        options, {"due": due}, f"Made {counted(due, 'URL')} due. Workers fetch them when they run."
    )


@verb(_ONE_HOST, option("--now", action="store_true", help="also end its back-off after errors"))
async def retry_verb(session: Session, options: Namespace) -> None:
    queued = await actions.retry(await session.crawl(), options.host, now=options.now)
    show(options, {"queued": queued}, f"Queued {counted(queued, 'failed URL')} again.")


@verb(option("host", metavar="HOST"))
async def reopen_verb(session: Session, options: Namespace) -> None:
    queued = await actions.reopen(await session.crawl(), options.host)
    text = f"Reopened {read_host(options.host)} and queued {counted(queued, 'URL')} again."
    show(options, {"queued": queued}, text)


@verb()
async def pause_verb(session: Session, options: Namespace) -> None:
    await actions.pause(await session.crawl())
    show(options, {"paused": True}, "Paused. No download starts until `scrapy frontier resume`.")


@verb()
async def resume_verb(session: Session, options: Namespace) -> None:
    await actions.resume(await session.crawl())
    show(options, {"paused": False}, "Resumed.")


@verb(option("-y", "--yes", action="store_true", help="do not ask"))
async def reset_verb(session: Session, options: Namespace) -> None:
    await session.choose()
    name = session.keys.name
    if not options.yes:
        await actions.check_resettable(session)
        print(
            f"This removes the crawl '{name}' from {session.server.name}: its queues, seen URLs, "
            "blocks, rules and feed. The archive stays.\nGo on? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        answer = await off_loop(os.read, 0, 100)  # in a daemon thread, so that Ctrl-C ends it
        if answer.decode(errors="replace").strip().lower() not in ("y", "yes"):
            raise SetupError("Nothing was removed; answer y, or give --yes.")
    keys = await actions.reset(session)
    show(options, {"crawl": name, "keys": keys}, f"Removed '{name}' ({counted(keys, 'key')}).")
