"""Decides when to ask which partition for how many leases, and renews those in hand."""

from __future__ import annotations

import asyncio
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from crawler_project.errors import Unavailable
from crawler_project.frontier.frontier import MAX_LEASES_A_CALL, RedisFrontier
from crawler_project.frontier.messages import Grant, UrlLease
from crawler_project.frontier.page_budget import PageBudget
from crawler_project.worker.tasks import Tasks

# Between two calls to one partition, so that hosts that come due together share a call.
GAP_SECONDS = 0.015
# A host that takes several requests at once loses the gap on each. So for a while after a lease of
# such a host, its partition gets a shorter one.
SHORT_GAP_SECONDS, SHORT_GAP_LASTS_SECONDS = 0.002, 5.0
# A worker knows when its own hosts come due. It finds those of others by polling, this often.
IDLE_CALLS_A_SECOND = 32
IDLE_SECONDS = 0.25
RETRY_SECONDS = 0.25
# A call this old is stuck on a dead server, and the others may use the room it reserved.
STUCK_SECONDS = 0.5
# Above this, a turn of the event loop is so slow that clearances would go void.
SLOW_TURN_SECONDS = 0.02
MIN_BATCH, MAX_BATCH, MIN_A_CALL = 8, 256, 8


class Leaser:
    """`room()` says how many downloads could start now; `take` receives each grant."""

    def __init__(
        self,
        frontier: RedisFrontier,
        tasks: Tasks,
        budget: PageBudget,
        due_by: float | None,
        room: Callable[[], int],
        take: Callable[[Grant], None],
    ) -> None:
        self._frontier, self._tasks, self._budget, self._due_by = frontier, tasks, budget, due_by
        self._room, self._take = room, take
        partitions = frontier.partitions
        self._idle_seconds = max(IDLE_SECONDS, len(partitions) / IDLE_CALLS_A_SECOND)
        self._phase = random.random()  # so that workers poll at different times
        self._next_at = [0.0] * len(partitions)
        self._asked_at = [0.0] * len(partitions)
        self._short_gap_until = [0.0] * len(partitions)
        self._asking: dict[int, int] = {}  # partition -> leases asked for
        self._batch = 32.0  # the most leases asked for at one time
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = math.inf
        self._running = False
        self.starved = False  # there was room, and no host was ready

    @property
    def idle(self) -> bool:
        return not self._asking

    def start(self) -> None:
        self._running = True
        self.poke()

    def stop(self) -> None:
        self._running = False

    def expect(self, partition: int, seconds: float) -> None:
        """A partition will have work in so many seconds."""
        self._ask_within(partition, seconds - self._frontier.clearance_seconds)

    def expect_all(self) -> None:
        for partition in self._frontier.partitions:
            self.expect(partition, 0)

    def poke(self) -> None:
        """There may be room again."""
        if not self.starved:
            self._wake_at(0)

    def slow_down(self) -> None:
        self._batch = max(MIN_BATCH, self._batch * 0.75)

    def _ask_within(self, partition: int, seconds: float) -> None:
        now = time.monotonic()
        gap = SHORT_GAP_SECONDS if now < self._short_gap_until[partition] else GAP_SECONDS
        at = max(now + max(0.0, seconds), self._asked_at[partition] + gap)
        if at < self._next_at[partition]:
            self._next_at[partition] = at
            self._wake_at(at)

    def _wake_at(self, at: float) -> None:
        if self._running and at < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at = at
            self._timer = self._loop.call_later(at - time.monotonic(), self._ask_due)

    def _ask_due(self) -> None:
        self._timer, self._timer_at = None, math.inf
        if not self._running:
            return
        now, next_at = time.monotonic(), self._next_at
        reserved = sum(
            n for p, n in self._asking.items() if now - self._asked_at[p] < STUCK_SECONDS
        )
        room = min(self._room(), int(self._batch)) - reserved
        due = [p for p, at in enumerate(next_at) if at <= now and p not in self._asking]
        due.sort(key=self._asked_at.__getitem__)
        share = min(MAX_LEASES_A_CALL, max(MIN_A_CALL, room // max(len(due), 1)))
        self.starved = room > 0
        for partition in due:
            if room <= 0:
                self.starved = False
                break
            self._asking[partition] = min(share, room)
            self._asked_at[partition], next_at[partition] = now, math.inf
            self._tasks.start(self._ask(partition))
            room -= share
        # Without room, a poke or an answer comes sooner than this.
        waiting = [at for at in next_at if at > now] if self.starved else []
        self._wake_at(min(waiting, default=now + RETRY_SECONDS))

    async def _ask(self, partition: int) -> None:
        try:
            grant = await self._frontier.lease(
                partition,
                self._asking[partition],
                due_by=self._due_by,
                may_discover=not self._budget.exhausted,
                lead_seconds=self._frontier.clearance_seconds,
            )
        except Unavailable:
            self._ask_within(partition, RETRY_SECONDS)
        else:
            if any(lease.at_once for lease in grant.leases):
                self._short_gap_until[partition] = time.monotonic() + SHORT_GAP_LASTS_SECONDS
            self.expect(partition, grant.wait_seconds)
            self._ask_within(partition, self._seconds_to_poll())
            self._take(grant)
            if grant.leases:
                self._loop.call_soon(self._pace, time.monotonic())
        finally:
            del self._asking[partition]
        self._wake_at(min(self._next_at) if self.starved else 0)

    def _seconds_to_poll(self) -> float:
        """To a common tick, so that the polls of idle partitions share a round trip."""
        past_tick = (time.monotonic() + self._idle_seconds + self._phase) % IDLE_SECONDS
        return (
            self._idle_seconds - past_tick + (IDLE_SECONDS if past_tick > IDLE_SECONDS / 2 else 0)
        )

    def _pace(self, turn_began: float) -> None:
        """Lease less while the event loop lags, and more again when it keeps up."""
        if time.monotonic() - turn_began > SLOW_TURN_SECONDS:
            self._batch = max(MIN_BATCH, self._batch * 0.9)
        else:
            self._batch = min(MAX_BATCH, self._batch + 1)


class LeaseRenewer:
    """Keeps unacknowledged pages from expiring. A shard that is down holds up no other."""

    def __init__(
        self,
        frontier: RedisFrontier,
        tasks: Tasks,
        leases: Iterable[UrlLease],
        lease_seconds: float,
    ) -> None:
        self._frontier, self._tasks, self._leases = frontier, tasks, leases
        self._lease_seconds = lease_seconds
        self._calls: dict[int, asyncio.Task[None]] = {}

    async def renew(self) -> None:
        soon = time.monotonic() + self._lease_seconds * 0.75
        due: dict[int, list[UrlLease]] = defaultdict(list)
        for lease in self._leases:
            if lease.deadline < soon:
                due[lease.partition].append(lease)
        for partition, own in due.items():
            if partition not in self._calls or self._calls[partition].done():
                self._calls[partition] = self._tasks.start(self._frontier.hold(own))
