"""What became of a URL and why, or what would."""

from __future__ import annotations

import asyncio
import itertools
from dataclasses import dataclass, replace

from scrapy import Request
from scrapy.utils.request import fingerprint
from xxhash import xxh3_64_digest

from crawler_project.archive.records import Version
from crawler_project.control.operations import copy_fields
from crawler_project.control.operations.exclusions import exclusion_test
from crawler_project.control.operations.inputs import read_address
from crawler_project.control.operations.log import latest_events
from crawler_project.control.session import CrawlHandle
from crawler_project.errors import ArchiveError
from crawler_project.frontier.locator import shown_url
from crawler_project.frontier.operator.hosts import Host
from crawler_project.frontier.operator.urls import State, UrlFacts, read_url
from crawler_project.items import Outcome, Position
from crawler_project.parse.dates import iso_date
from crawler_project.parse.robots.rules import RobotsRules
from crawler_project.policy import shapes
from crawler_project.policy.causes import FAILURES, cause_in_words
from crawler_project.policy.typed_urls import complete
from crawler_project.policy.urls import exact_address

MAX_VERSIONS = 20
_OTHER_SCHEME = {"http": "https", "https": "http"}

_FAILING_STATES = {"back-off", "errors", "no-such-host", "long-wait", "robots-unavailable"}
_REASONS = {
    "out-of-scope": "it is outside the scope of the seeds",
    "domain-hosts": "its domain has as many hosts as BUDGET_DOMAIN_HOSTS allows",
    "host-full": "its host's queue is full (BUDGET_HOST_WAITING), unless it outranks a URL there",
    "too-long": "it is longer than URLLENGTH_LIMIT",
    "too-many-segments": "its path has more segments than TRAP_MAX_SEGMENTS",
    "too-many-parameters": "it has more parameters than TRAP_MAX_PARAMETERS",
    "repeated-segments": "its path repeats itself, as in a folder loop",
    "host-budget": "its host has used up its page budget",
    "trap-lowered": "the trap rules have lowered its host's budget (the host rule `traps`)",
    "domain-allowance": "its domain has used up the allowance of one that few link to",
    "crawl-budget": "the crawl has reached BUDGET_PAGES",
    "blocked": "an operator has blocked its site",
    "paused": "an operator has paused the crawl",
    "back-off": "its host is backing off after an error or a Retry-After",
    "errors": "its host is backing off after errors",
    "locked-out": "its host has locked us out; renew its credentials",
    "locked-out-linked": "its host has locked us out",
    "no-credentials": "its host needs credentials that no running worker has",
    "no-such-host": "its host's name does not resolve",
    "long-wait": "its host asks for a long wait",
    "robots-unavailable": "its host's robots.txt cannot be fetched",
    "robots-redirect": "its host's robots.txt has moved, and is being fetched",
    "robots-denied": "robots.txt refused it when its turn came",
    "excluded": "an operator's pattern excluded it",
    "trap-closed": "its pattern was closed as a trap",
    "address-refused": "its host has no public address (see CRAWL_ALLOWED_NETWORKS)",
    "poison": "five workers died while they held it",
}


@dataclass(frozen=True, kw_only=True)
class StoredVersion:
    id: str
    fetched: str
    status: int
    outcome: str
    change: str | None
    detail: str | None
    warc: Position


@dataclass(frozen=True, kw_only=True)
class Explanation:
    url: str  # as it is fetched
    key: str  # the same for every spelling
    state: State
    summary: str
    outcome: str | None  # of the last attempt
    rule: str | None  # what refused it, or holds it back
    referrer: str | None
    seed: bool
    depth: int | None
    priority: float | None  # on the scale of a seed's, where 0 is the default
    place_in_queue: int | None
    visits: int
    status: int | None
    fetched: str | None
    next_visit: str | None
    duplicate_of: str | None
    redirects_to: str | None
    error: str | None  # why the last attempt failed, in words
    host: Host | None
    versions: list[StoredVersion]  # newest first
    archive_error: str | None


@dataclass(frozen=True)
class _Cause:
    rule: str
    reason: str
    refuses: bool = True  # or only delays


async def url_facts(crawl: CrawlHandle, text: str) -> UrlFacts:
    """An address that is typed without a scheme means whichever one the crawl knows."""
    facts = await _facts(crawl, text)
    scheme, _, rest = complete(text).partition("://")
    if not facts.seen and scheme in _OTHER_SCHEME and f"{scheme}://{rest}" not in text:
        other = await _facts(crawl, f"{_OTHER_SCHEME[scheme]}://{rest}")
        if other.seen:
            return other
    return facts


async def _facts(crawl: CrawlHandle, text: str) -> UrlFacts:
    facts = await read_url(crawl.frontier, read_address(text, crawl.normaliser))
    if not facts.seen:
        # An ordinary spider's request is known by Scrapy's fingerprint, and keeps all parameters.
        exact = exact_address(complete(text))
        request = replace(exact, key=xxh3_64_digest(fingerprint(Request(exact.url))))
        if (request_facts := await read_url(crawl.frontier, request)).seen:
            return request_facts
    return facts


async def explain(crawl: CrawlHandle, text: str) -> Explanation:
    facts = await url_facts(crawl, text)
    page, cause = crawl.page_state(facts.page_state), await _cause(crawl, facts)
    original = await _url_of(crawl, page.duplicate_of)
    versions, archive_error = await asyncio.to_thread(_versions, crawl, page.last)
    status, detail = await _last_answer(crawl, facts, versions)
    is_redirect = facts.outcome == Outcome.REDIRECTED and detail.startswith("to ")
    target = detail.removeprefix("to ") if is_redirect else None
    error = None
    if facts.outcome and facts.outcome in FAILURES:
        error = cause_in_words(facts.outcome, status, detail)
    if facts.state == "done" and cause and cause.rule != facts.outcome:
        summary = _past(facts, None, original, error, target)
        summary = f"Its next visit will be left out: {cause.reason}. {summary}"
    elif facts.state == "done":
        summary = _past(facts, cause, original, error, target)
    else:
        summary = _future(facts, cause) + _latest_trouble(facts, error)
    return copy_fields(
        Explanation,
        facts,
        url=shown_url(facts.address.key, facts.url),
        key=facts.address.key.hex(),
        summary=summary,
        redirects_to=target,
        error=error,
        rule=cause.rule if cause else None,
        referrer=await _url_of(crawl, facts.referrer),
        status=status or page.status or None,
        duplicate_of=original,
        versions=versions,
        archive_error=archive_error,
    )


async def _last_answer(
    crawl: CrawlHandle, facts: UrlFacts, versions: list[StoredVersion]
) -> tuple[int | None, str]:
    """The status and detail of a failure or a redirect. Only the log has unanswered attempts."""
    if facts.outcome not in FAILURES and facts.outcome != Outcome.REDIRECTED:
        return None, ""
    if facts.state == "done" and versions and versions[0].outcome == facts.outcome:
        return versions[0].status, versions[0].detail or ""
    url = shown_url(facts.address.key, facts.url)
    for event in await latest_events(
        crawl, [url], lambda event: (event["url"], event["outcome"]) == (url, facts.outcome), 1
    ):
        return event.get("status"), event.get("detail", "")
    return None, ""


def _latest_trouble(facts: UrlFacts, error: str | None) -> str:
    if error:
        return f" Its last attempt failed: {error}."
    host = facts.host
    if host and host.last_error and host.state in _FAILING_STATES:
        return f" Its host's last error: {host.last_error.cause}."
    return ""


async def _cause(crawl: CrawlHandle, facts: UrlFacts) -> _Cause | None:
    """The rule that refused the URL, or that would refuse or delay it."""
    refusals, outcome = await _refusals(crawl, facts), facts.outcome
    if facts.state == "done":
        if named := next((each for each in refusals if each.rule == outcome), None):
            return named
        if outcome and outcome in _REASONS:
            return _named(outcome)
        return refusals[0] if refusals and facts.next_visit else None  # of the next visit
    if facts.state == "unseen":
        rule = shapes.refusal(facts.address, 0, crawl.config.shape_limits) or facts.refusal
        if rule:
            return _named(rule)
    if refusals:
        return refusals[0]
    delay = facts.held_by or (facts.host and facts.host.state in _REASONS and facts.host.state)
    return _named(delay, refuses=False) if delay else None


async def _refusals(crawl: CrawlHandle, facts: UrlFacts) -> list[_Cause]:
    """The rules that a worker applies when it has leased the URL, in their order."""
    address, verdict = facts.address, facts.verdict
    found = [_named(facts.robots_denial)] if facts.robots_denial else []
    if pattern := (await exclusion_test(crawl))(address.url):
        found.append(_Cause(Outcome.EXCLUDED, f"it matches the exclusion {pattern}"))
    if facts.has_robots and address.host not in crawl.config.robotstxt_exempt_hosts:
        _, rules = await crawl.frontier.robots_rules(address)
        if not RobotsRules(rules).allows(address.url):
            line = next(
                line for line in rules.split("\n") if not RobotsRules(line).allows(address.url)
            )
            found.append(_Cause(Outcome.ROBOTS_DENIED, f"robots.txt says Disallow: {line[1:]}"))
    if verdict and verdict.state == "closed" and not (facts.seed or facts.visits):
        reason = f"the pattern {verdict.pattern} was closed as a trap"
        found.append(_Cause(Outcome.TRAP_CLOSED, reason))
    return found


def _named(rule: str, *, refuses: bool = True) -> _Cause:
    return _Cause(rule, _REASONS.get(rule, f"the rule {rule} refuses it"), refuses)


def _past(
    facts: UrlFacts,
    cause: _Cause | None,
    original: str | None,
    error: str | None,
    target: str | None,
) -> str:
    outcome, retry = facts.outcome, " `retry` queues it again." if facts.failed else ""
    if cause:
        return f"It was left out: {cause.reason}.{retry}"
    if facts.failed:
        return f"It was given up after {outcome}{f': {error}' if error else ''}.{retry}"
    if error:
        return f"It gave no page: {error}."
    if target:
        return f"It redirects to {target}"
    if original:
        return f"It was fetched, and is a duplicate of {original}"
    if outcome in (Outcome.FETCHED, Outcome.NOT_MODIFIED):
        unchanged = " again, and had not changed" if outcome == Outcome.NOT_MODIFIED else ""
        return f"It was fetched{unchanged}."
    return f"Its last attempt ended as {outcome}."


def _future(facts: UrlFacts, cause: _Cause | None) -> str:
    if facts.state == "unseen":
        if cause and cause.refuses:
            return f"It is not in the crawl, and would be left out: {cause.reason}."
        start = "It is not in the crawl. A link to it would be admitted"
        if cause:
            return f"{start}, and then wait: {cause.reason}."
        return f"{start}, and fetched{'' if facts.has_robots else ' if robots.txt allows it'}."
    if facts.state == "leased":
        return "A worker has it now."
    start = "Its revisit is due" if facts.state == "due" else "It is waiting"
    if facts.place_in_queue is None:
        start += " under another spelling"
    if cause:
        return f"{start}, {'and will be left out:' if cause.refuses else 'but'} {cause.reason}."
    if facts.demoted:
        return f"{start}, behind its host's other URLs: its pattern has brought little that is new."
    return f"{start} for its host's turn."


async def _url_of(crawl: CrawlHandle, reference: bytes | None) -> str | None:
    record = await crawl.frontier.look_up(reference) if reference else None
    return shown_url(reference[2:], record.url) if reference and record else None


def _versions(
    crawl: CrawlHandle, latest: Position | None
) -> tuple[list[StoredVersion], str | None]:
    """Blocks. A store that is down costs the versions, not the whole explanation."""
    found: list[StoredVersion] = []
    if latest is None:
        return found, None
    try:
        for version in itertools.islice(crawl.reader.versions(latest), MAX_VERSIONS):
            found.append(stored_version(version))
    except ArchiveError as error:
        return found, str(error)
    return found, None if found else f"{latest.file} has expired, or is not stored yet."


def stored_version(version: Version) -> StoredVersion:
    return StoredVersion(
        id=version.capture.record_id,
        fetched=iso_date(version.capture.captured_at),
        status=version.status,
        outcome=version.notes.outcome,
        change=version.notes.change,
        detail=version.notes.detail or None,
        warc=version.capture.position,
    )
