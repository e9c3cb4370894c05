"""What each stage of a fetch returns. `fetch.py` runs the stages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from xxhash import xxh3_128_hexdigest

from crawler_project.archive.records import Change, Original, payload_digest
from crawler_project.archive.writer import Written
from crawler_project.config import Config
from crawler_project.frontier.messages import Entry, UrlLease
from crawler_project.items import Exchange, Outcome
from crawler_project.parse.page.challenges import is_challenge
from crawler_project.parse.page.fingerprints import TextFingerprint
from crawler_project.parse.page.html import Document
from crawler_project.policy.importance import Target
from crawler_project.policy.lockouts import Judgement
from crawler_project.policy.outcomes import outcome_of
from crawler_project.policy.urls import Url
from crawler_project.policy.usage import UNSAID, Usage
from crawler_project.values import fixed
from crawler_project.worker.fetch.page_state import PageState

# The rules that refuse addresses for a limit on one answer.
_CUTS = {
    "too-many-links": "links",
    "link-bytes": "links",
    "too-many-requisites": "requisites",
    "nested-sitemap": "nesting",
    "requisite-nesting": "nesting",
}


@fixed()
class Checked:
    ip: str | None = None  # passed by the guard; None if only a proxy knows the name
    conditional: bool = False  # validators are sent
    start_by: float = 0.0  # the clearance ends then, on `time.monotonic()`


@dataclass(frozen=True)
class Downloaded:
    exchange: Exchange
    ended_at: float  # on Redis's clock
    has_body: bool = True  # false if a client's own fetcher reported only the status
    as_sent: Downloaded | None = None  # if `exchange` holds the rendered document
    document: Document | None = None  # if it has been read already

    @classmethod
    def of(
        cls,
        exchange: Exchange,
        ended_at: float,
        config: Config,
        lease: UrlLease,
        *,
        has_body: bool = True,
    ) -> Downloaded:
        """Marks a bot challenge. What answers a spider's own request is for the spider to judge."""
        if config.challenge_detection and lease.kind != "request" and is_challenge(exchange):
            exchange.problem = Outcome.CHALLENGE
        return cls(exchange, ended_at, has_body)

    @property
    def started_at(self) -> float:
        """The date of the fetch, in its item and in the archive: whole milliseconds."""
        return round(self.ended_at - self.exchange.seconds, 3)

    @cached_property
    def digest(self) -> bytes:
        return payload_digest(self.exchange.raw_body)


@fixed(kw_only=True)
class Content:
    """What a page holds."""

    title: str
    text: str
    fingerprint: TextFingerprint
    details_hash: int
    noindex: bool
    canonical: Url | None  # if it is another address of the same registered domain
    targets: list[Target]  # the links to follow
    priorities: list[float] | None  # of each, from the spider's `link_priority`
    usage: Usage = UNSAID  # by all sources
    refuses_purpose: bool = False  # and so it counts as `noindex`
    needs_javascript: bool = False
    may_be_shell: bool = False  # RENDER=auto would consider it
    selector_missed: bool = False  # PAGE_CONTENT matched nothing
    cut_short: bool = False  # a limit was reached, so some text or links may be missing


@fixed(kw_only=True)
class Parsed:
    content: Content | None = None  # None if the answer is no page
    is_outdated: bool = False  # a 304 has shown that the page must be read anew
    is_sitemap: bool = False  # or a feed
    is_file: bool = False  # wanted for the archive alone, such as a picture
    may_be_page: bool = False  # but only as a requisite is it wanted
    requisites_read: bool = False  # any that it has are among `entries`
    outcome: Outcome | None = None  # if it is not what the status says
    detail: str = ""
    moved_to: Url | None = None  # where a redirect or a quick refresh leads, followed or not
    entries: Sequence[Entry] = ()  # for the frontier: a redirect's target, sitemaps and feeds
    refused: Mapping[str, int] = field(default_factory=dict)  # links, by the rule
    sitemap_cut: str | None = None  # why the rest of a sitemap was not read
    reading: int | None = None  # see `known_bodies.py`
    is_known: bool = False  # the body was not read, so `content` has no text and no links

    @property
    def cuts(self) -> list[str]:
        """The limits by which the answer was read only in part, as the run's counts name them."""
        cuts = {_CUTS[rule] for rule in self.refused if rule in _CUTS}
        if self.content and self.content.cut_short and "links" not in cuts:
            cuts.add("page")
        return sorted(cuts | {self.sitemap_cut} if self.sitemap_cut else cuts)

    @property
    def keeps_body(self) -> bool:
        """It is no page, but a revisit is compared with this body and sends its validators."""
        return self.is_sitemap or self.is_file


@fixed()
class Copy:
    """The page that a duplicate copies."""

    reference: bytes
    url: str
    kind: str  # "exact", "near" or "canonical"
    original: Original | None  # its record, if that holds this very body


@fixed()
class Compared:
    indexed: bool  # the page is in the duplicate index
    copy: Copy | None = None


@fixed()
class Stored:
    written: Written | None  # None if no answer arrived
    change: Change | None = None  # what the feed tells of it
    reason: str | None = None  # why it is gone


@fixed()
class Ended:
    """A check refused the URL, or the project's code failed on it."""

    outcome: Outcome
    detail: str = ""
    cause: str | None = None  # for the run's counts, if the outcome does not say enough


@fixed()
class Requeued:
    """The URL returns to its queue, with no attempt counted."""

    wait_seconds: float | None = None
    ticket: bool = False  # it has a place in the line for its IP address
    demote: bool = False
    hold: str | None = None  # why its host is set aside
    asked: bool = False  # a request may have been sent, though no download is known


@fixed()
class Retried:
    """A middleware wants the URL tried again."""

    payload: bytes | None = None  # the request to store for that


@fixed()
class Results:
    """A lease, and the results of the stages that have run for it."""

    lease: UrlLease
    previous: PageState  # as the last ack left it
    checked: Checked = Checked()
    site_usage: Usage = UNSAID  # what robots.txt says of it
    downloaded: Downloaded | None = None
    parsed: Parsed = Parsed()
    compared: Compared | None = None
    stored: Stored | None = None  # stays None without an archive
    ended: Ended | None = None
    requeued: Requeued | None = None
    retried: Retried | None = None
    refusal: Judgement | None = None  # what follows, if the host has turned us away

    @property
    def exchange(self) -> Exchange | None:
        return self.downloaded.exchange if self.downloaded else None

    @property
    def copy(self) -> Copy | None:
        return self.compared.copy if self.compared else None

    @property
    def written(self) -> Written | None:
        return self.stored.written if self.stored else None

    @property
    def is_withdrawn(self) -> bool:
        """The feed has been told that the page is gone."""
        return self.stored is not None and self.stored.change == "gone"

    @property
    def is_page(self) -> bool:
        """The crawler chose this URL, and so sees to its redirects, retries and revisits."""
        return self.lease.kind in ("page", "listing", "requisite")

    @property
    def detail(self) -> str:
        return self.ended.detail if self.ended else self.parsed.detail

    @property
    def outcome(self) -> Outcome:
        named = self.ended.outcome if self.ended else self.parsed.outcome
        if named or self.downloaded is None:
            return named or Outcome.IGNORED
        outcome = outcome_of(self.downloaded.exchange)
        if not self.downloaded.has_body:
            return outcome
        if outcome is Outcome.NOT_MODIFIED and self.is_page and not self.checked.conditional:
            return Outcome.CLIENT_ERROR
        if outcome is not Outcome.FETCHED:
            return outcome
        if self.copy:
            return Outcome.DUPLICATE
        return Outcome.NOT_MODIFIED if self.has_same_body and not self.has_new_text else outcome

    @property
    def has_same_body(self) -> bool:
        body, downloaded = self.previous.body, self.downloaded
        return body is not None and downloaded is not None and body.digest == downloaded.digest

    @property
    def has_new_text(self) -> bool:
        """The page holds a text or details that consumers do not have from it."""
        content, previous = self.parsed.content, self.previous
        if content is None:
            return False
        is_no_longer_withheld = previous.withheld and self.copy is None and not content.noindex
        return is_no_longer_withheld or previous.text_hash is None or self._differs(content)

    @property
    def is_handed_on(self) -> bool:
        content = self.parsed.content
        return self.has_new_text and not (self.copy or (content and content.noindex))

    @property
    def page_change(self) -> Literal["new", "changed"]:
        """What a page that is handed on is to its consumers."""
        return "changed" if self.previous.text_hash and not self.previous.withheld else "new"

    @property
    def fetch_id(self) -> str:
        """Of this visit and what it found. A Redis that has lost writes gives out a visit again."""
        content, downloaded = self.parsed.content, self.downloaded
        found: tuple[object, ...] = ()
        if content:
            found = content.fingerprint.text_hash, content.details_hash, content.noindex
        elif downloaded:
            found = downloaded.exchange.status, downloaded.digest
        return xxh3_128_hexdigest(f"{self.lease.fetch_id} {found}".encode())

    @property
    def changed(self) -> bool | None:
        """Since the last visit. None if there is nothing to compare."""
        content, previous, outcome = self.parsed.content, self.previous, self.outcome
        if content and previous.text_hash:
            return self._differs(content)
        if outcome is Outcome.NOT_MODIFIED:
            return False
        if self.parsed.keeps_body and previous.body:
            return True
        return True if outcome is Outcome.GONE and previous.text_hash else None

    def _differs(self, content: Content) -> bool:
        """The same body is no change, whatever today's extractor makes of it."""
        previous = self.previous
        if content.usage != previous.usage:  # headers and robots.txt may change without it
            return True
        return not self.has_same_body and (
            content.fingerprint.text_hash != previous.text_hash
            or previous.details_hash not in (None, content.details_hash)
        )
