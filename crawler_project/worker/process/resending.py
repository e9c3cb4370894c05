"""Gives a restarted Redis what the pages in hand have led to.

One that comes back from an earlier state may have forgotten that, and still take their acks.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterable, Sequence

from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.messages import Entry, PageLinks, UrlLease
from crawler_project.values import changed

MAX_ENTRIES = 10_000


class Resender:
    def __init__(self, frontier: RedisFrontier) -> None:
        self._frontier = frontier
        self._added: deque[tuple[float, Entry]] = deque(maxlen=MAX_ENTRIES)
        self._servers_told = self.servers

    @property
    def servers(self) -> int:
        """It grows with a restart or a failover."""
        return len(self._frontier.connection.servers_met)

    def remember(self, entries: Sequence[Entry]) -> None:
        now = time.monotonic()
        self._added.extend((now, entry) for entry in entries)

    async def after_acks(self, pages: Iterable[PageLinks], servers_before: int) -> None:
        """`servers_before` is what `servers` was before the links of these pages were sent."""
        if self.servers != self._servers_told:
            self._servers_told = self.servers
            entries = [changed(entry, again=False) for _, entry in self._added]
            await self._frontier.add(entries, is_repeat=True)
        if self.servers != servers_before:
            await self._frontier.admit([changed(page, counts=False) for page in pages])

    def forget_before(self, oldest: UrlLease | None) -> None:
        """What was added before the oldest lease in hand came from pages that are acknowledged."""
        leased_at = oldest.deadline - self._frontier.config.lease_seconds if oldest else math.inf
        while self._added and self._added[0][0] < leased_at:
            self._added.popleft()
