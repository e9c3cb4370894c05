"""The dead links on one host's pages, worked out on request from the archive and the frontier.

A crawl keeps no link graph. So each page's current body is parsed again, and the frontier's record
of each target says how its last visit ended. No request is sent.
"""

from __future__ import annotations

import asyncio
import csv
import io
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from crawler_project.archive.feed import PageFilter
from crawler_project.archive.host_index import archived_urls
from crawler_project.control.errors import BadInput
from crawler_project.control.operations import hosts, pages
from crawler_project.control.operations.explain import url_facts
from crawler_project.control.operations.inputs import read_host
from crawler_project.control.operations.log import MAX_EVENTS, latest_events
from crawler_project.control.session import CrawlHandle
from crawler_project.errors import NotInArchive
from crawler_project.frontier.operator.urls import UrlFacts
from crawler_project.items import Outcome
from crawler_project.parse.printable import printable, spreadsheet_text
from crawler_project.policy.causes import cause_in_words
from crawler_project.policy.link_health import UNANSWERED, link_health
from crawler_project.worker.fetch.page_state import PageState

T = TypeVar("T")
_AT_ONCE = 16


@dataclass(frozen=True)
class LinkingPage:
    url: str
    text: str  # of the link


@dataclass(frozen=True, kw_only=True)
class DeadTarget:
    url: str
    status: int | None  # None if no answer came
    outcome: str
    cause: str  # in words
    redirects_to: str | None  # where its redirects end, if it is that URL that is dead
    pages: list[LinkingPage] = field(default_factory=list)


@dataclass(kw_only=True)
class BrokenLinks:
    host: str
    broken: list[DeadTarget] = field(default_factory=list)  # the most linked first
    pages: int = 0  # whose links were read
    unread_pages: int = 0  # their bodies have expired, or are still in another machine's spool
    working: int = 0  # targets, each counted once
    unchecked: int = 0
    unchecked_causes: dict[str, int] = field(default_factory=dict)


async def broken_links(crawl: CrawlHandle, text: str) -> BrokenLinks:
    report = BrokenLinks(host=read_host(text))
    urls = sorted(await _fetched_urls(crawl, report.host))
    if not urls:
        await hosts.host_detail(crawl, text)  # raises if the crawl has never met it
    # By key: the dead target, or why it is unchecked, or None if it works.
    targets: dict[bytes, DeadTarget | str | None] = {}
    read: set[bytes] = set()
    for start in range(0, len(urls), _AT_ONCE):
        for page in await _each(lambda url: _facts(crawl, url), urls[start : start + _AT_ONCE]):
            if page is None or page.address.key in read:
                continue
            read.add(page.address.key)
            try:
                links = await asyncio.to_thread(_links, crawl, crawl.page_state(page.page_state))
            except (NotInArchive, pages.UnreadablePage):
                report.unread_pages += 1
                continue
            if links is None:
                continue
            report.pages += 1
            new = {key: link.url for key, link in links.items() if key not in targets}
            judged = await _each(lambda url: _judge(crawl, url), new.values())
            targets.update(zip(new, judged, strict=True))
            for key, link in links.items():
                if isinstance(target := targets[key], DeadTarget):
                    target.pages.append(LinkingPage(page.url, link.text))
    causes = Counter(each for each in targets.values() if isinstance(each, str))
    dead = (each for each in targets.values() if isinstance(each, DeadTarget))
    report.broken = sorted(dead, key=lambda target: (-len(target.pages), target.url))
    report.unchecked, report.unchecked_causes = causes.total(), dict(causes.most_common())
    report.working = len(targets) - len(report.broken) - report.unchecked
    return report


def as_csv(report: BrokenLinks) -> str:
    """A row for each link."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(("target", "status", "outcome", "redirects_to", "page", "link_text"))
    for target in report.broken:
        start = (target.url, str(target.status or ""), target.outcome, target.redirects_to or "")
        writer.writerows(map(_text_cell, (*start, page.url, page.text)) for page in target.pages)
    return out.getvalue()


def _text_cell(text: str) -> str:
    return spreadsheet_text(printable(text.strip()))


async def _each(call: Callable[[str], Awaitable[T]], urls: Iterable[str]) -> list[T]:
    """A few at a time, so that workers keep their share of Redis."""
    waiting = list(urls)
    results: list[T] = []
    for start in range(0, len(waiting), _AT_ONCE):
        results += await asyncio.gather(*map(call, waiting[start : start + _AT_ONCE]))
    return results


async def _fetched_urls(crawl: CrawlHandle, host: str) -> set[str]:
    """A file has no index until it is sealed, so the log names the latest pages."""
    matches, events = PageFilter(host).matches, []
    if await crawl.catalog.unsealed():  # asked first, since one may be sealed meanwhile
        events = await latest_events(crawl, [host], lambda each: matches(each["url"]), MAX_EVENTS)
    archived = await asyncio.to_thread(archived_urls, crawl.reader, host)
    return archived | {event["url"] for event in events}


async def _facts(crawl: CrawlHandle, url: str) -> UrlFacts | None:
    try:
        return await url_facts(crawl, url)
    except BadInput:
        return None


def _links(crawl: CrawlHandle, state: PageState) -> dict[bytes, pages.PageLink] | None:
    """None unless the URL holds a page now. A page outlasts a visit that fails. Blocks."""
    if state.last is None or not (state.text_hash or 200 <= state.status < 300):
        return None
    # An ordinary spider's pages have no text hash. Nor have sitemaps, feeds and files.
    if not (state.text_hash or "html" in crawl.reader.version(state.last).media_type):
        return None
    version = next(filter(pages.has_body, crawl.reader.versions(state.last)), None)
    if version is None:
        raise NotInArchive(state.last.file)
    return pages.page_reader(crawl, "anchors").links(crawl.reader.read(version.capture.position))


async def _judge(crawl: CrawlHandle, url: str) -> DeadTarget | str | None:
    """A link is as good as the end of its redirects."""
    chain = [url]
    while (facts := await _facts(crawl, chain[-1])) and facts.outcome == Outcome.REDIRECTED:
        target = await asyncio.to_thread(_redirect, crawl, crawl.page_state(facts.page_state))
        if target is None or target in chain:  # A loop ends in `redirect-limit`, in time.
            return Outcome.REDIRECTED.value
        chain.append(target)
    if facts is None:
        return "not-fetchable"
    if facts.outcome is None:
        return _why_not_fetched(facts)
    status = None if facts.outcome in UNANSWERED else crawl.page_state(facts.page_state).status
    health = link_health(facts.outcome, status, is_given_up=facts.failed)
    if health != "dead":
        return None if health == "working" else facts.outcome
    return DeadTarget(
        url=url,
        status=status or None,
        outcome=facts.outcome,
        cause=cause_in_words(facts.outcome, status),
        redirects_to=chain[-1] if len(chain) > 1 else None,
    )


def _redirect(crawl: CrawlHandle, state: PageState) -> str | None:
    version = next(crawl.reader.versions(state.last), None) if state.last else None
    detail = version.notes.detail if version else ""
    return detail.removeprefix("to ") if detail.startswith("to ") else None


def _why_not_fetched(facts: UrlFacts) -> str:
    if not facts.seen:
        return facts.refusal or "not-followed"
    error = facts.host and facts.host.last_error
    return facts.held_by or (error.outcome if error and not facts.has_robots else "waiting")
