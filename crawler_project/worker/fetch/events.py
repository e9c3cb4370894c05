"""A fetch's line in the crawl log."""

from __future__ import annotations

from crawler_project.frontier.log import Event
from crawler_project.frontier.messages import Ack
from crawler_project.parse.page.fingerprints import difference
from crawler_project.worker.fetch.results import Results
from crawler_project.worker.masked_log import masked, masked_address

_MAX_TITLE_CHARACTERS = 100
_MAX_DETAIL_CHARACTERS = 300


def build_event(
    results: Results, ack: Ack, referrer_url: str | None, worker: str, now: float
) -> Event:
    downloaded, exchange, content = results.downloaded, results.exchange, results.parsed.content
    changed, copy, before = results.changed, results.copy, results.previous.simhash
    by_how_much = None if changed is None else float(changed)
    if changed and content and content.fingerprint.simhash is not None and before is not None:
        by_how_much = round(difference(before, content.fingerprint.simhash), 3)
    detail = results.detail or (copy.kind if copy else exchange and exchange.detail)
    is_own = results.lease.kind == "request"
    return Event(
        at=round(downloaded.ended_at if downloaded else now, 3),
        url=masked(results.lease.url) if is_own else results.lease.url,
        outcome=results.outcome,
        status=(exchange.status or None) if exchange else None,
        bytes=len(downloaded.exchange.raw_body) if downloaded and downloaded.has_body else None,
        seconds=round(exchange.seconds, 3) if exchange else None,
        referrer=referrer_url and masked_address(referrer_url, is_own_request=is_own),
        duplicate_of=copy.url if copy else None,
        warc=results.written.capture.position if results.written else None,
        changed=changed,
        difference=by_how_much,
        title=(content.title[:_MAX_TITLE_CHARACTERS] or None) if content else None,
        detail=masked(detail, has_forms=is_own)[:_MAX_DETAIL_CHARACTERS] if detail else None,
        nofollow=results.parsed.refused.get("nofollow") or None,
        cut_short=bool(results.parsed.cuts) or None,
        selector_missed=(content and content.selector_missed) or None,
        needs_javascript=(content and content.needs_javascript) or None,
        refuses_purpose=(content and content.refuses_purpose) or None,
        withheld=ack.withheld or None,
        gone=results.stored.reason if results.stored else None,
        fetch_id=results.fetch_id,
        attempt=results.lease.attempts + 1,
        worker=worker,
    )
