"""The verbs that only look: status, hosts, explain, log, crawls."""

from __future__ import annotations

import asyncio
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any, get_args

from redis.exceptions import ResponseError

from crawler_project.control.cli.text import as_json, facts, seconds, show, size, table
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import describe_redis_error
from crawler_project.control.operations import hosts
from crawler_project.control.operations.crawls import all_crawls, arguments_text
from crawler_project.control.operations.explain import Explanation, explain
from crawler_project.control.operations.log import MAX_EVENTS, read_log
from crawler_project.control.operations.status import DatabaseStatus, Status, status
from crawler_project.control.session import Session
from crawler_project.errors import Unavailable
from crawler_project.frontier.operator.hosts import Host, HostDetail, HostRules, RobotsState, Sort
from crawler_project.items import Outcome
from crawler_project.parse.dates import iso_date
from crawler_project.parse.printable import printable
from crawler_project.worker.process.progress import (
    PARKED_REASONS,
    cost_lines,
    counted,
    listed,
    outcome_rows,
)

_WATCH_SECONDS = 2.0
_FOLLOW_SECONDS = 0.3
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


@verb(option("--watch", action="store_true", help="repeat every 2 s, until Ctrl-C"))
async def status_verb(session: Session, options: Namespace) -> None:
    if not options.watch:
        now = await status(session)
        show(options, now, status_text(now))
        return
    while True:
        try:
            now = await status(session)
        except (Unavailable, ResponseError) as error:
            print(printable(describe_redis_error(error)), file=sys.stderr)
        else:
            start = _CLEAR_SCREEN if sys.stdout.isatty() else "\n"
            print(as_json(now) if options.json else start + status_text(now), flush=True)
        await asyncio.sleep(_WATCH_SECONDS)


def status_text(now: Status) -> str:
    if now.limit == "no-crawl":
        return now.advice
    limit = now.redis_memory_limit_bytes
    summary = facts(
        {
            "Crawl": f"{now.crawl} (scope: {now.scope})",
            "Waiting": now.waiting,
            "Leased": now.leased,
            "Fetched": f"{now.fetched:,}, and {counted(now.revisited, 'revisit')}",
            "Received": size(now.bytes),
            "Rate": f"{now.pages_per_second:,.1f} pages a second",
            **outcome_rows(now.outcomes, now.guess_outcomes, now.requisite_outcomes),
            "Duplicates": f"{now.duplicate_share:.1%} of visits that found a page",
            "Refused links": listed(now.refused),
            "Revisits due": now.revisit_backlog,
            "Hosts": f"{now.hosts:,}: {now.ready_hosts:,} ready, {now.resting_hosts:,} resting",
            "Held": [
                f"{counted(held.urls, 'URL')} on {counted(held.hosts, 'host')} "
                + PARKED_REASONS.get(cause, cause)
                for cause, held in now.held.items()
            ],
            "Withheld": cost_lines(now.costs),
            "Redis": size(now.redis_memory_bytes) + (f" of {size(limit)}" if limit else ""),
            "Database": _database_text(now.database) if now.database else "none",
            "Workers": sum(worker.alive for worker in now.workers),
            "Idle slots": f"{now.idle_slot_share:.0%}, for want of a ready host",
            "Now": now.advice,
        }
    )
    rows = [
        (
            worker.name,
            worker.pages,
            f"{worker.pages_per_second:.1f}",
            f"{worker.downloading} of {worker.slots}",
            worker.trouble or worker.notice or "running"
            if worker.alive
            else f"silent for {seconds(worker.silent_seconds)}",
        )
        for worker in now.workers
    ]
    headings = ("worker", "pages", "a second", "downloading", "state")
    tables = [table(headings, rows)] if rows else []
    # The frontier's own stats are the figures above.
    if stats := [each for each in now.stats.items() if not each[0].startswith("frontier/")]:
        tables.insert(0, table(("the run's stats", "all workers"), stats))
    return "\n\n".join([summary, *tables])


def _database_text(database: DatabaseStatus) -> str:
    held = database.trouble if database.bytes is None else size(database.bytes)
    return f"{database.name}: {held}; {counted(database.waiting, 'waiting URL')}"


@verb(
    option("host", nargs="?", metavar="HOST", help="show this one in full"),
    option("--sort", choices=get_args(Sort), default="waiting"),
    option("--limit", type=int, default=20, help="up to 100 (default: 20)"),
)
async def hosts_verb(session: Session, options: Namespace) -> None:
    crawl = await session.crawl()
    if options.host:
        detail = await hosts.host_detail(crawl, options.host)
        show(options, detail, host_text(detail))
        return
    leaders = await hosts.leading_hosts(crawl, options.sort, options.limit)
    headings = ["host", "fetches", "errors", "waiting", "answer", "pause", "why", "state"]
    shows_errors = any(each.last_error for each in leaders)
    headings += ("last error",) * shows_errors
    rows = [
        (
            *(each.host, each.fetched, each.errors, each.waiting),
            *(seconds(each.response_seconds), seconds(each.pause_seconds)),
            *(each.pause_reason, _state_text(each)),
            *[each.last_error and each.last_error.cause] * shows_errors,
        )
        for each in leaders
    ]
    show(options, leaders, table(headings, rows) if rows else "There is no such host yet.")


def _state_text(host: Host) -> str:
    is_timed = host.ready_in_seconds and host.state not in ("idle", "downloading")
    return f"{host.state} for {seconds(host.ready_in_seconds)}" if is_timed else host.state


def _error_text(host: Host) -> str | None:
    if error := host.last_error:
        return f"{error.cause}, at {error.at}" if error.at else error.cause
    return None


def rules_text(rules: HostRules) -> str:
    def words(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return value if isinstance(value, str) else format(value, ",")

    given = ((name, value) for name, value in vars(rules).items() if value is not None)
    return ", ".join(f"{name} {words(value)}" for name, value in given)


def _robots_text(robots: RobotsState) -> str:
    read = f", read {robots.fetched}" if robots.fetched else ""
    delay = f", Crawl-delay {robots.crawl_delay_seconds:g}" if robots.crawl_delay_seconds else ""
    return f"{robots.origin}: {robots.state}{read}{delay}"


def host_text(host: HostDetail) -> str:
    budget = host.budget
    limit = "unlimited" if budget.limit is None else f"{budget.limit:,}"
    until = f", until {budget.renews}" if budget.renews else ""
    spent = [f"{budget.pages:,} of {limit} new pages{until}"]
    if budget.domain_allowance:
        spent.append(f"{budget.domain_pages:,} of its domain's {budget.domain_allowance:,}")
    return facts(
        {
            "Host": host.host,
            "State": _state_text(host),
            "Fetches": host.fetched,
            "Errors": host.errors,
            "Last error": _error_text(host),
            "Waiting": f"{host.waiting:,}, and {counted(host.revisits_due, 'revisit')}",
            "Answer time": seconds(host.response_seconds),
            "Pause": f"{seconds(host.pause_seconds)} ({host.pause_reason})",
            "Concurrency": host.concurrency,
            "Rules": rules_text(host.rules),
            "robots.txt": [_robots_text(each) for each in host.robots] or "not asked for yet",
            "Budget": spent,
            "Patterns": [
                f"{each.state}: {each.pattern}" + (f" until {each.until}" if each.until else "")
                for each in host.closed_patterns
            ],
            "Next URLs": [each.url + " (revisit)" * each.revisit for each in host.next_urls],
        }
    )


@verb(option("url", metavar="URL"))
async def explain_verb(session: Session, options: Namespace) -> None:
    explanation = await explain(await session.crawl(), options.url)
    show(options, explanation, explanation_text(explanation))


def _priority_text(explanation: Explanation) -> float | str | None:
    """On the seeds' scale, the importance that links give is a huge negative number."""
    is_from_links = not explanation.seed and (explanation.priority or 0) < 0
    return "below the seeds, by the links to it" if is_from_links else explanation.priority


def explanation_text(explanation: Explanation) -> str:
    return f"{printable(explanation.summary)}\n\n" + facts(
        {
            "URL": explanation.url,
            "Key": explanation.key,
            "State": explanation.state,
            "Outcome": explanation.outcome,
            "Rule": explanation.rule,
            "Status": explanation.status,
            "Redirects to": explanation.redirects_to,
            "Referrer": explanation.referrer
            or ("none: it is a seed" if explanation.seed else None),
            "Depth": explanation.depth,
            "Priority": _priority_text(explanation),
            "In queue": explanation.place_in_queue and f"number {explanation.place_in_queue:,}",
            "Duplicate of": explanation.duplicate_of,
            "Visits": explanation.visits or None,
            "Last visit": explanation.fetched,
            "Next visit": explanation.next_visit,
            "Host": explanation.host
            and f"{explanation.host.host}, {_state_text(explanation.host)}",
            "Versions": [
                f"{each.fetched}  {each.status}  {each.outcome}  {each.change or ''}".rstrip()
                + (f"  ({each.detail})" if each.detail else "")
                for each in explanation.versions
            ],
            "Archive": explanation.archive_error,
        }
    )


@verb(
    option("-f", "--follow", action="store_true", help="go on until Ctrl-C"),
    option("-n", "--limit", type=int, default=20, help="how many (default: 20)"),
    option("--host", help="only this host and its subdomains"),
    option("--outcome", choices=[o.value for o in Outcome], metavar="OUTCOME"),
)
async def log_verb(session: Session, options: Namespace) -> None:
    crawl, wanted = await session.crawl(), {"host": options.host, "outcome": options.outcome}
    read = await read_log(crawl, limit=options.limit, **wanted)
    if not options.follow:
        lines = "\n".join(map(event_text, read.events))
        show(options, read.events, lines or "The log has no such attempt.")
        return
    while True:
        for event in read.events:
            print(as_json(event) if options.json else event_text(event), flush=True)
        await asyncio.sleep(_FOLLOW_SECONDS)
        try:
            read = await read_log(crawl, after=read.next_after, limit=MAX_EVENTS, **wanted)
        except Unavailable:
            read.events.clear()


def event_text(event: Mapping[str, Any]) -> str:
    taken = f"{event['seconds'] * 1000:.0f} ms" if "seconds" in event else "-"
    amount = size(event["bytes"]) if "bytes" in event else "-"
    note = event.get("duplicate_of") or event.get("detail") or event.get("title")
    return printable(
        f"{iso_date(event['at'])}  {event['outcome']:<16} {event.get('status', '-'):>3} "
        f"{amount:>9} {taken:>8}  {event['url']}" + (f"  ({note})" if note else "")
    )


@verb()
async def crawls_verb(session: Session, options: Namespace) -> None:
    crawls = await all_crawls(session.connection)
    rows = [(each.name, each.state, arguments_text(each.arguments)) for each in crawls]
    show(options, crawls, table(("crawl", "state", "arguments"), rows) if rows else "No crawls.")
