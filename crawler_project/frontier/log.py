"""The crawl log: one event for each attempt, in a bounded Redis stream, and running totals."""

from __future__ import annotations

import json
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crawler_project.frontier import PACKAGE
from crawler_project.frontier.costs import MAX_KEPT, cost_member
from crawler_project.items import Outcome, Position
from crawler_project.policy.patterns import ordered_shape, patterns_of
from crawler_project.policy.urls import exact_address
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.redis_io.keys import Keys
from crawler_project.redis_io.scripts import Script

_EVENTS_A_CALL = 500
MAX_GONE = 10  # pages of a run that are kept by name, for its summary
_LOG = Script(PACKAGE, "log")
_READ = Script(PACKAGE, "read_log")


@dataclass(frozen=True, kw_only=True)
class Event:
    at: float  # Unix time
    url: str
    outcome: Outcome
    status: int | None = None
    bytes: int | None = None  # of the body as it was received
    seconds: float | None = None
    referrer: str | None = None
    duplicate_of: str | None = None
    warc: Position | None = None
    changed: bool | None = None  # the main text, since the last visit; None on a first one
    difference: float | None = None  # by how much: 0 to 1
    title: str | None = None
    detail: str | None = None
    nofollow: int | None = None  # links that were refused for it
    needs_javascript: bool | None = None
    selector_missed: bool | None = None  # PAGE_CONTENT matched nothing
    cut_short: bool | None = None  # the page was parsed only in part
    refuses_purpose: bool | None = None
    withheld: Mapping[str, int] | None = None  # how this visit changes the costs, by cause
    gone: str | None = None  # the reason, if this visit has withdrawn the page
    fetch_id: str | None = None
    attempt: int = 1
    worker: str | None = None

    def as_json(self) -> str:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if warc := self.warc:
            fields["warc"] = {"file": warc.file, "offset": warc.offset, "length": warc.length}
        return _encode(fields)

    def costs(self) -> Iterator[tuple[str, str, int]]:
        """The cause, the pattern if there is one, and the pages."""
        for cause, pages in (self.withheld or {}).items():
            is_copy = cause == "duplicate"
            yield cause, ordered_shape(exact_address(self.url).path) if is_copy else "", pages
        if self.outcome is Outcome.TRAP_CLOSED:
            yield "closed", self.detail or "", 1
        if self.outcome is Outcome.CHALLENGE and self.attempt == 1:
            yield "challenge", "", 1
        if self.outcome in (Outcome.RENDER_CUT, Outcome.RENDER_REFUSED):
            yield "render", "", 1


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class CrawlLog:
    def __init__(self, connection: RedisConnection, keys: Keys, max_events: int) -> None:
        self._connection, self._tag, self._max_events = connection, keys.crawl, max_events

    async def write(
        self,
        events: Sequence[Event],
        totals: Mapping[str, int],
        gone: Sequence[tuple[str, str]] = (),
    ) -> None:
        """`gone`: the pages that were withdrawn without an attempt, each with its reason."""
        gone = [*gone, *((event.url, event.gone) for event in events if event.gone)][:MAX_GONE]
        for start in range(0, max(len(events), 1), _EVENTS_A_CALL):
            some = events[start : start + _EVENTS_A_CALL]
            argument = {
                "batch": secrets.token_hex(8),
                "events": [event.as_json() for event in some],
                "totals": {} if start else dict(totals),
                "costs": _summed_costs(some),
                "gone": gone,
                "max_gone": MAX_GONE,
                "max_costs": MAX_KEPT,
                "max_events": self._max_events,
            }
            await self._connection.run_with_retry(_LOG, self._tag, argument)

    async def read(self, *, limit: int = 100) -> list[dict[str, Any]]:
        """The latest events, oldest first. Each has its `id`."""
        argument = {"backward": True, "texts": [], "limit": limit}
        return _read_events(await self._connection.run(_READ, self._tag, argument))[::-1]

    async def search(
        self, texts: Sequence[str], start: str | None, *, backward: bool
    ) -> AsyncIterator[tuple[list[dict[str, Any]], str]]:
        """Batches of the events that hold all the texts, each with the id that it has come to.

        Redis leaves out the other events, so a long log costs little traffic.
        """
        wanted = [_encode(text)[1:-1] for text in texts]
        argument = {"backward": backward, "texts": wanted, "limit": _EVENTS_A_CALL}
        while True:
            answer = await self._connection.run(_READ, self._tag, argument | {"from": start})
            if not answer[b"last"]:
                return
            last = start = answer[b"last"].decode()
            yield _read_events(answer), last

    async def totals(self) -> dict[str, int]:
        """`outcome/NAME`, `refused/RULE`, `robots/NAME` and `bytes`, since the crawl began."""
        flat = await self._connection.run(_READ, self._tag)
        return {name.decode(): int(n) for name, n in zip(flat[::2], flat[1::2], strict=True)}


def _read_events(answer: Mapping[bytes, Any]) -> list[dict[str, Any]]:
    return [{"id": id_.decode(), **json.loads(event)} for id_, event in answer[b"events"]]


def _summed_costs(events: Sequence[Event]) -> list[tuple[str, str, int, str | None]]:
    """Last in each is the member under which 0.2 counted a duplicate that is now freed."""
    sums: Counter[tuple[str, str, str | None]] = Counter()
    for event in events:
        for cause, pattern, pages in event.costs():
            address, older = exact_address(event.url), None
            if cause == "duplicate" and pages < 0:
                older = f"{address.host} {patterns_of(address.path).shape}"
            sums[cause, cost_member(cause, address, pattern), older] += pages
    return [(cause, member, pages, older) for (cause, member, older), pages in sums.items()]
