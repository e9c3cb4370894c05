"""The store stage: appends an exchange to the archive, with what the crawler knows of it."""

from __future__ import annotations

from dataclasses import replace

from crawler_project.archive.records import (
    SHELL_KIND,
    Change,
    Conversion,
    Notes,
    Visit,
    Withdrawal,
    payload_digest,
)
from crawler_project.archive.writer import Archive
from crawler_project.config import Config
from crawler_project.errors import ArchiveError
from crawler_project.items import Exchange, Outcome
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.parse.media import content_type, is_pdf, media_type
from crawler_project.parse.page.details import hash_details
from crawler_project.parse.page.fingerprints import fingerprint
from crawler_project.parse.page.html import Document, parse_document
from crawler_project.policy.urls import Normaliser
from crawler_project.policy.usage import UNSAID, refuses
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.results import Downloaded, Results, Stored
from crawler_project.worker.fetch.withdrawals import find_withdrawal, has_failed
from crawler_project.worker.masked_log import masked, masked_address, masked_exchange


class Archiver:
    """`has_sessions`: the spider keeps cookies, so any that a site sets may be a login."""

    def __init__(self, archive: Archive, config: Config, *, has_sessions: bool = False) -> None:
        self._has_sessions = has_sessions
        self._archive, self._agent = archive, config.robots_agent
        self._normaliser = Normaliser(config.url_strip_parameters)
        self._retention_days, self._retry_times = config.warc_retention_days, config.retry_times
        self._purpose = config.crawl_purpose
        self._is_conditional = config.recrawl_conditional
        self._obeys_nofollow, self._selectors = config.links_obey_nofollow, config.selectors

    async def validators(self, results: Results) -> dict[bytes, bytes]:
        """The headers of a conditional request, if a 304 would have a body to refer to."""
        # A partial page had links that were refused for now.
        if results.lease.partial or not self._is_conditional:
            return {}
        previous = results.previous
        # pywb takes the head of an empty body's revisit from that record, and a 304's has none.
        if previous.body and previous.body.digest == payload_digest(b""):
            return {}
        if (self._retention_days and previous.listed_at) or self._may_be_unlisted(previous):
            return {}  # a 304 could not list it again
        if results.lease.kind == "listing" and previous.extractor is None:
            return {}  # an earlier release may have read only its first 50,000 entries
        if previous.has_nofollow and not self._obeys_nofollow:  # they are wanted now
            return {}
        if previous.indexed and self._is_outdated(previous):  # a 304 could not index it again
            return {}
        if results.site_usage != previous.site_usage or refuses(previous.usage, self._purpose):
            return {}
        headers = {b"If-None-Match": previous.etag, b"If-Modified-Since": previous.last_modified}
        known = {name: value for name, value in headers.items() if value}
        # A 304 would not tell that a duplicate's original has gone, that a `noindex` header has,
        # or that an alias's canonical has come.
        depends_on_more = previous.withheld or previous.canonical
        original = known and not depends_on_more and previous.original(results.lease.url)
        return known if original and await self._archive.can_refer(original) else {}

    async def comparable_state(self, results: Results) -> PageState:
        """The previous state, with the hashes that today's extractor gives for its body.

        If the body cannot be read the old ones stay, so a page may be listed once too often.
        """
        previous = results.previous
        document = None if results.has_same_body else await self.read_again(previous)
        if document is None:
            return previous
        text_hash = fingerprint(document.text).text_hash
        details_hash = hash_details(document, results.lease.url, self._normaliser)
        return replace(previous, text_hash=text_hash, details_hash=details_hash)

    async def read_again(self, state: PageState) -> Document | None:
        """The stored page, if its hashes are another extractor's and its body can be read."""
        if not (state.body and self._is_outdated(state)):
            return None
        try:
            stored = await self._archive.read(state.body.position)
        except ArchiveError:
            return None
        media = content_type(stored.headers)
        if is_pdf(media_type(media), body := stored.body()):
            return None
        return parse_document(
            body, media, agent=self._agent, link_text=False, selectors=self._selectors
        )

    def _is_outdated(self, state: PageState) -> bool:
        return bool(state.text_hash) and state.extractor != self._selectors.extractor

    async def store(self, results: Results, referrer_url: str | None, price: float = 0.0) -> Stored:
        """It appends and returns. The ack waits for the disk."""
        downloaded, content, copy = results.downloaded, results.parsed.content, results.copy
        withdrawal, outcome = await self._withdrawal(results), results.outcome
        exchange = results.exchange or Exchange(url=results.lease.url)
        if not (exchange.status or withdrawal):
            return Stored(None)
        digest = downloaded.digest if downloaded else payload_digest(b"")
        is_own = results.lease.kind == "request"
        notes = Notes(
            fetch_id=results.fetch_id,
            outcome=outcome,
            referrer=referrer_url and masked_address(referrer_url, is_own_request=is_own),
            duplicate_of=copy.url if copy else None,
            simhash=content.fingerprint.simhash if content else None,
            text_hash=content.fingerprint.text_hash if content else None,
            previous=results.previous.last,
            change="gone" if withdrawal else self._change(results),
            noindex=bool(content and content.noindex),
            usage=content.usage if content else UNSAID,
            detail=masked(results.detail or exchange.detail, has_forms=is_own),
            withdrawal=withdrawal,
            visit=_visit(results, price),
        )
        if downloaded and downloaded.as_sent:
            source_id = await self._store_shell(results, downloaded.as_sent, notes)
            notes = replace(notes, conversion=Conversion(source_id, exchange.render_gaps or 0))
        original = None
        if exchange.status == 200 or outcome is Outcome.NOT_MODIFIED:
            original = results.previous.original(results.lease.url)
            if copy and not (original and original.capture.digest == digest):
                original = copy.original
        written = await self._archive.write(
            masked_exchange(exchange, is_own_request=is_own, has_session=self._has_sessions),
            notes,
            digest=digest,
            original=original,
            may_refer=results.is_page,
            captured_at=downloaded.started_at if downloaded else None,
        )
        return Stored(written, notes.change, withdrawal.reason if withdrawal else None)

    async def _store_shell(self, results: Results, shell: Downloaded, notes: Notes) -> str:
        """For replay. It is no version of the page. Returns the id of its record."""
        assert notes.visit and results.exchange
        url, fields = shell.exchange.url.partition("#")[0], results.exchange.secret_fields
        exchange = replace(shell.exchange, url=url, secret_fields=fields)
        is_own, visit = results.lease.kind == "request", replace(notes.visit, kind=SHELL_KIND)
        written = await self._archive.write(
            masked_exchange(exchange, is_own_request=is_own, has_session=self._has_sessions),
            Notes(notes.fetch_id, Outcome.FETCHED, notes.referrer, visit=visit),
            digest=shell.digest,
            may_refer=results.is_page,
            captured_at=shell.started_at,
        )
        return written.capture.record_id

    def _may_be_unlisted(self, state: PageState) -> bool:
        body = state.body
        return body is not None and self._archive.may_have_expired(body.position, state.listed_at)

    async def _withdrawal(self, results: Results) -> Withdrawal | None:
        """Only of a page that the feed has listed, if just among its duplicates."""
        previous = results.previous
        if previous.text_hash is None or previous.noindex:
            return None
        withdrawal = find_withdrawal(results, self._agent)
        if withdrawal is None and previous.body and has_failed(results, self._retry_times):
            # Once its entry is gone, a crawl that is made anew or rebuilt could not withdraw it.
            is_expiring = await self._archive.is_expiring(previous.body, previous.listed_at)
            return Withdrawal("expired") if is_expiring else None
        is_still_copy = withdrawal and withdrawal.reason == "duplicate" and previous.duplicate_of
        return None if is_still_copy else withdrawal

    def _change(self, results: Results) -> Change | None:
        """What the feed tells consumers of a page that is not withdrawn."""
        assert results.downloaded
        previous, days, now = results.previous, self._retention_days, results.downloaded.ended_at
        if results.lease.kind == "request":
            return (
                "new" if results.outcome is Outcome.FETCHED and not results.lease.guessed else None
            )
        if results.has_new_text:
            return results.page_change
        if results.parsed.content and self._may_be_unlisted(previous):
            return "new"
        if not (days and previous.body and results.parsed.content):
            return None
        # Its earlier entry leaves the feed with its file, and a new consumer must still find it.
        # Only revisits of the same body keep that file, so any other must be listed in good time.
        is_kept = results.has_same_body and not previous.listed_at
        age = now - (previous.listed_at or previous.body.captured_at)
        return "new" if age > days * DAY_SECONDS * (1 if is_kept else 0.5) else None


def _visit(results: Results, price: float) -> Visit:
    lease = results.lease
    return Visit(
        kind=lease.kind,
        number=lease.visits,
        depth=lease.depth,
        importance=lease.importance,
        seed=lease.seed,
        hops=lease.hops,
        nesting=lease.nesting,
        guessed=lease.guessed,
        refusal=results.refusal,
        owners=tuple(lease.owners or ()),
        price=price,
        host_changes=lease.host_changes,
    )
