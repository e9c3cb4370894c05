"""Writes a visit's exchange to the archive, with what the crawler knows about it."""

from __future__ import annotations

from crawler_project.archive.records import Change, Notes
from crawler_project.config import DAY_SECONDS
from crawler_project.items import Outcome
from crawler_project.policy.outcomes import outcome_of
from crawler_project.worker.context import Context
from crawler_project.worker.visit import Visit


def name_outcome(visit: Visit) -> Outcome:
    if visit.outcome or visit.exchange is None:
        return visit.outcome or Outcome.IGNORED
    outcome = outcome_of(visit.exchange)
    if outcome is Outcome.NOT_MODIFIED and visit.is_page and not visit.conditional:
        return Outcome.CLIENT_ERROR
    if outcome is not Outcome.FETCHED:
        return outcome
    if visit.copy:
        return Outcome.DUPLICATE
    body = visit.memory.body
    is_same = body and body.digest == visit.digest and not visit.has_news
    return Outcome.NOT_MODIFIED if is_same else outcome


def change_of(context: Context, visit: Visit, outcome: Outcome) -> Change | None:
    """What consumers are told of this visit."""
    is_known = visit.memory.text_hash is not None
    if outcome is Outcome.GONE:
        return "gone" if is_known else None
    if visit.lease.kind == "request":
        return "new" if outcome is Outcome.FETCHED else None
    if not visit.has_news:
        # Its earlier entry leaves the feed with its file, and a new consumer must still find it.
        return "new" if visit.reading and _has_outlived_retention(context, visit) else None
    return "changed" if is_known and not visit.memory.withheld else "new"


def _has_outlived_retention(context: Context, visit: Visit) -> bool:
    days, body = context.config.warc_retention_days, visit.memory.body
    return bool(days and body and visit.ended_at - body.captured_at > days * DAY_SECONDS)


async def find_referrer(context: Context, visit: Visit) -> str | None:
    lease = visit.lease
    if visit.referrer_url is None:
        visit.referrer_url = lease.referrer_url
    if visit.referrer_url is None and lease.referrer:
        record = await context.frontier.look_up(lease.referrer)
        visit.referrer_url = record.url if record else None
    return visit.referrer_url


async def archive_visit(context: Context, visit: Visit, outcome: Outcome) -> None:
    """Appends at most once. The ack waits for `visit.written.synced`."""
    exchange, reading, memory = visit.exchange, visit.reading, visit.memory
    if context.archive is None or visit.written or exchange is None or not exchange.status:
        return
    notes = Notes(
        fetch_id=visit.lease.fetch_id,
        outcome=outcome,
        referrer=await find_referrer(context, visit),
        duplicate_of=visit.copy.url if visit.copy else None,
        simhash=reading.print.simhash if reading else None,
        text_hash=reading.print.text_hash if reading else None,
        previous=memory.last,
        change=change_of(context, visit, outcome),
        noindex=bool(reading and reading.noindex),
        detail=visit.detail or exchange.detail,
    )
    original = None
    if exchange.status == 200 or outcome is Outcome.NOT_MODIFIED:
        original = memory.original(visit.lease.url)
        if visit.copy and not (original and original.capture.digest == visit.digest):
            original = visit.copy.original
    visit.written = await context.archive.write(
        exchange, notes, digest=visit.digest, original=original, may_refer=visit.is_page
    )
