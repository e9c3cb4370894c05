"""The arguments and results of the frontier's calls."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from xxhash import xxh3_128_hexdigest

from crawler_project.items import Outcome
from crawler_project.policy.importance import SEED_IMPORTANCE
from crawler_project.policy.revisit import HostChanges
from crawler_project.policy.urls import Url
from crawler_project.values import fixed

Kind = Literal["page", "listing", "requisite", "request", "robots"]


@fixed()
class Entry:
    """A URL to add, with more to say about it than a link has."""

    address: Url
    importance: float = SEED_IMPORTANCE
    kind: Kind = "page"
    depth: int = 0
    referrer: bytes | None = None  # a `UrlLease.reference`
    key: bytes | None = None  # 8 bytes that identify it, if its address does not
    payload: bytes | None = None  # handed back with the lease
    hops: int | None = None  # the redirects that led here
    modified_at: float | None = None  # if our copy is older, it is revisited early
    seed: bool = False  # widens the scope, and passes the limits on queues and hosts
    trusted: bool = False  # this seed's host and port may have a private address
    any_scope: bool = False
    again: bool = False  # fetch it at its host's next turn, even if it was fetched before
    set_importance: bool = False  # also if that lowers it
    owners: Sequence[str] = ()  # the hosts that name this sitemap or feed as theirs
    guessed: bool = False  # nobody named it, so like robots.txt it counts towards no budget
    nesting: int = 1  # of a requisite: 1 if a page names it, 2 if such a requisite does
    prefix: str | None = None  # what a seed adds to a `prefix` scope, if not its folder
    narrows: bool = False  # `prefix` replaces the folder of the seed that it adds a slash to
    bare: bool = False  # a seed that was typed without a scheme
    superseded: bool = False  # not added, but ended if it waits for an origin that never answered
    linker: str | None = None  # the host whose allowance of new domains it counts against


@dataclass(frozen=True, slots=True)
class WaitingSeeds:
    """The first seeds that wait for an origin that has never answered."""

    urls: Sequence[str]
    bare: bool


@fixed()
class PageLinks:
    """The links of one page, each with the importance it receives."""

    referrer: bytes
    domain: str  # the page's registered domain
    depth: int  # of the links
    links: Sequence[tuple[Url, float]]
    counts: bool = True  # false on a revisit: the page has given its importance before


@fixed(kw_only=True)
class UrlLease:
    """The right to send one request to a host, if it ends before `deadline`."""

    token: bytes
    address: Url
    key: bytes
    host: str
    partition: int
    deadline: float  # on `time.monotonic()`
    kind: Kind
    seed: bool = False
    depth: int = 0
    importance: float = SEED_IMPORTANCE
    visits: int = 0  # acknowledged so far
    attempts: int = 0  # failed ones, of this visit
    hops: int = 0
    demoted: bool = False
    lost: bool = False  # the last visit's record was lost with its machine
    fetched_at: float | None = None
    memory: bytes | None = None  # what the last ack asked to have kept
    payload: bytes | None = None
    referrer: bytes | None = None
    referrer_url: str | None = None  # if its partition could tell
    robots_version: bytes | None = None
    robots_rules: str | None = None  # None if they are long: ask `RedisFrontier.robots_rules`
    denial: Outcome | None = None  # why nothing may be sent: its address, a host given up, poison
    trusted: bool = False
    render: str = ""  # the host's rule, if it has one
    ticket: bool = False
    verdicts: bytes | None = None  # what the trap rules have learned of the host
    host_changes: HostChanges = field(default_factory=HostChanges)
    owners: Sequence[str] = ()
    guessed: bool = False
    nesting: int = 0  # not 0 if it is a requisite, though it may be a page as well
    no_sitemap: bool = False  # it is a seed, and its robots.txt names none
    partial: int = 0  # not 0 if links of the page were refused for now, so a 304 would not do
    pause_ms: int = 0  # the host's, as far as it is known before this request
    at_once: int = 0  # how many leases may share the host; 0 if this one has it alone
    partition_id: bytes = b""  # names this crawl in the clocks that all crawls share
    run: int = 0  # of a job that has started afresh
    not_before: float = 0.0  # on `time.monotonic()`: the host's pause lasts until then

    @property
    def url(self) -> str:
        return self.address.url

    @property
    def is_subrequest(self) -> bool:
        """It fetches what another fetch needs, such as a rendered page's script."""
        return self.guessed and self.kind == "request"

    @property
    def is_spaced(self) -> bool:
        """Whether a pause lies between this request's start and those of the others."""
        return bool(self.at_once and self.pause_ms)

    @property
    def reference(self) -> bytes:
        return self.partition.to_bytes(2) + self.key

    @property
    def fetch_id(self) -> str:
        """The same when this visit is delivered again after a crash, and new in a new crawl."""
        return fetch_id_of(self.key, self.visits, self.partition_id)


def local_lease(address: Url, kind: Kind, **facts: Any) -> UrlLease:
    """It comes from no frontier, and gives no right to a request. Stages take facts from it."""
    facts = {"token": b"", "host": address.host, "partition": 0, "deadline": math.inf, **facts}
    return UrlLease(address=address, key=address.key, kind=kind, **facts)


def fetch_id_of(key: bytes, visits: int, partition_id: bytes = b"") -> str:
    return xxh3_128_hexdigest(key + visits.to_bytes(8) + partition_id)


@fixed()
class Grant:
    """One partition's answer to a call for leases."""

    leases: list[UrlLease]
    poisoned: list[str]  # URLs set aside just now
    wait_seconds: float  # until it may have more


@fixed()
class Clearance:
    """If granted, the request may start between the two times. If not, try after the wait."""

    granted: bool
    wait_seconds: float
    ticket: bool
    start_at: float  # on `time.monotonic()`
    void_at: float


@fixed(kw_only=True)
class Ack:
    """How a lease ends. "retry" goes behind the host's other URLs; "back" counts as no attempt."""

    lease: UrlLease
    action: Literal["done", "retry", "back", "demote"] = "done"
    outcome: Outcome | None = Outcome.FETCHED
    asked: bool = True  # a request was, or may have been, sent
    failed: bool = False  # given up; an operator's `retry` finds it
    redirected: bool = False
    links_refused: bool = False  # by a rule that may be lifted
    may_be_page: bool = False  # a requisite that must be fetched again if a link leads to it
    wait_seconds: float | None = None  # the host is not leased again before this
    ticket: bool = False
    refused: bool = False  # it stays among the pages that its host has refused
    hold: str | None = None  # sets the host aside under this cause, until it is looked at again
    kind: Kind | None = None  # if it turned out to be another
    fetched_at: float | None = None
    due_at: float | None = None  # the next visit, on Redis's clock
    value: float | None = None  # ranks it among due revisits
    evidence: HostChanges | None = None
    memory: bytes | None = None
    payload: bytes | None = None  # with "retry": replaces the stored request
    file: str | None = None  # the unsealed spool file that holds its record
    cause: str | None = None  # for the run's counts, if the outcome does not say enough
    also_counts_as: tuple[str, ...] = ()  # further names among the run's counts
    withheld: Mapping[str, int] | None = None  # how the visit changes the crawl's costs

    @property
    def counts_as(self) -> str | None:
        """Its name among the run's counts. Nobody asked for robots.txt, or for a guess."""
        if self.action != "done" or self.lease.kind == "robots" or self.lease.guessed:
            return None
        return f"{'ended' if self.asked else 'unsent'}/{self.cause or self.outcome}"


@dataclass(frozen=True, slots=True)
class UrlRecord:
    """What the frontier knows of a URL that has been leased."""

    url: str
    outcome: str | None
    memory: bytes | None
    settled: bool  # no visit to it is under way or owed, so `memory` is final


@dataclass(frozen=True, slots=True)
class Survey:
    """The sums over some partitions."""

    counts: Mapping[str, int]
    leased: int  # or released and not yet acknowledged
    ready_hosts: int
    resting_hosts: int
    revisit_backlog: int
    longest_queue_seconds: float
    quiet_seconds: float  # all hosts wait this long, because Redis may have lost leases
    paused: bool
    busy: tuple[int, ...]  # the partitions with work that the crawl's end waits for
    limiting_host: str | None = None  # it alone makes the crawl long, and an agreement would help

    @property
    def waiting(self) -> int:
        return self.counts.get("waiting", 0)

    @property
    def left(self) -> dict[str, int]:
        """The URLs that are owed a visit, by why their hosts are parked; or else "waiting"."""
        parked = self.under("parked-urls")
        owed = self.waiting + self.counts.get("due", 0) + self.leased
        return parked | {"waiting": max(0, owed - sum(parked.values()))}

    @property
    def servable_backlog(self) -> int:
        """Due revisits, less those on hosts that are blocked, down or asking for a long wait."""
        return self.revisit_backlog - self.counts.get("parked-due", 0)

    def under(self, prefix: str) -> dict[str, int]:
        return counts_under(self.counts, prefix)


def counts_under(counts: Mapping[str, int], prefix: str) -> dict[str, int]:
    """The counters named `prefix/...` that are not zero, largest first."""
    start = f"{prefix}/"
    found = [(name, n) for name, n in counts.items() if n and name.startswith(start)]
    return {name.removeprefix(start): n for name, n in sorted(found, key=lambda each: -each[1])}
