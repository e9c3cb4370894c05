"""Walks one partition with `verify.lua`, and adds up what no single call can see."""

from __future__ import annotations

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from redis.exceptions import ResponseError

from crawler_project.frontier.disk.rows import IN_REDIS, QUEUES
from crawler_project.frontier.disk.schema import LAST_ROUND
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.locator import full_url
from crawler_project.frontier.operator import script
from crawler_project.frontier.shard_check import has_vanished
from crawler_project.policy.masking import mask_text

_EXAMPLES = 5
_QUEUES_AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class CaptureRef:
    """A URL's record that points to a capture in the archive."""

    partition: int
    fingerprint: bytes
    url: str
    page_state: bytes


@dataclass
class Findings:
    checked: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    broken: dict[str, int] = field(default_factory=dict)  # by rule
    examples: dict[str, list[str]] = field(default_factory=dict)

    def count(self, what: str, number: int = 1) -> None:
        self.checked[what] = self.checked.get(what, 0) + number

    def skip(self, what: str) -> None:
        self.skipped[what] = self.skipped.get(what, 0) + 1

    def problem(self, rule: str, example: str) -> None:
        self.broken[rule] = self.broken.get(rule, 0) + 1
        if self.broken[rule] <= _EXAMPLES:
            self.examples.setdefault(rule, []).append(mask_text(example))


OnCaptures = Callable[[list[CaptureRef]], Awaitable[None]]


async def is_current(frontier: RedisFrontier, ref: CaptureRef) -> bool:
    """Does the URL's record still point to this capture?"""
    asked = {"part": "capture", "fingerprint": ref.fingerprint, "memory": ref.page_state}
    answer = await frontier.call(script("verify"), ref.partition, asked)
    if frontier.disk and b"is_here" not in answer:
        row = await frontier.disk.find(ref.partition, ref.fingerprint)
        return row is not None and row.capture() == ref.page_state
    return bool(answer[b"current"])


class PartitionCheck:
    def __init__(self, frontier: RedisFrontier, partition: int, findings: Findings) -> None:
        self._frontier, self._partition, self._findings = frontier, partition, findings
        self._sums: Counter[str] = Counter()
        self._tails: Counter[tuple[bytes, bytes]] = Counter()  # Redis's count, less the rows found

    async def run(self, on_captures: OnCaptures | None) -> None:
        try:
            await self._walk(on_captures)
        except ResponseError as error:
            if has_vanished(error):
                self._findings.problem("partition-lost", f"partition {self._partition}")
            else:
                self._findings.problem("unreadable", f"partition {self._partition}: {error}")
        self._findings.count("partitions")

    async def _walk(self, on_captures: OnCaptures | None) -> None:
        findings, before = self._findings, await self._totals()
        last_round = await self._round_at_rest()
        async for answer in self._scan("hosts"):
            findings.count("hosts", answer[b"checked"])
            self._sums.update({name.decode(): n for name, n in answer[b"sums"].items()})
            self._tails.update({(host, queue): n for host, queue, n in answer[b"tails"]})
            queues = iter(answer[b"queues"])
            while some := list(itertools.islice(queues, _QUEUES_AT_ONCE)):
                await asyncio.gather(
                    *(self._count("queue", host=h, queue=queue) for h, queue in some)
                )
        findings.count("queued URLs", self._sums["queue"])
        for part in ("leases", "deadlines", "seen"):
            await self._count(part)
        findings.count("leases", self._sums["leases"])
        async for answer in self._scan("records"):
            findings.count("records", answer[b"checked"])
            if on_captures:
                await on_captures(
                    [
                        CaptureRef(self._partition, fingerprint, full_url(host, short), memory)
                        for host, short, memory, fingerprint in answer[b"captures"]
                    ]
                )
        await self._check_disk(last_round, on_captures)
        has_moved = last_round is None or last_round != await self._round_at_rest()
        if has_moved or self._sums["leases"] or before != await self._totals():
            findings.skip("totals of partitions that were at work")
        else:
            self._compare(before)

    async def _round_at_rest(self) -> int | None:
        """The last round, if Redis and the database are both at its end."""
        frontier, partition = self._frontier, self._partition
        if not frontier.disk:
            return 0
        closed, is_at_rest = await frontier.call(LAST_ROUND, partition, None)
        stored = await frontier.disk.last_round(partition)
        if stored < closed:
            self._findings.problem("database-behind", f"partition {partition}")
        return stored if is_at_rest and stored == closed else None

    async def _check_disk(self, last_round: int | None, on_captures: OnCaptures | None) -> None:
        if not (disk := self._frontier.disk):
            return
        async for batch in disk.everything(self._partition):
            rows = [row for row in batch if row.place != IN_REDIS]
            self._findings.count("URLs on disk", len(rows))
            self._sums["urls"] += len(rows)
            self._tails.subtract((r.host, QUEUES[r.place]) for r in rows if r.place in QUEUES)
            listed = [(row.host, row.member, row.due_at or False) for row in rows]
            await self._count("disk", round=last_round, rows=listed)
            if on_captures:
                captures = ((row, row.capture()) for row in rows)
                await on_captures(
                    [CaptureRef(self._partition, r.key, r.url, at) for r, at in captures if at]
                )

    def _compare(self, totals: dict[str, int]) -> None:
        for (host, _), difference in self._tails.items():
            if difference:
                self._findings.problem("queue-length", host.decode())
        for name, found, what in (
            ("waiting", self._sums["waiting"], "waiting URLs"),
            ("due", self._sums["due"], "due URLs"),
            ("seen", self._sums["seen"], "fingerprints"),
            ("seen", self._sums["urls"], "admitted URLs"),
        ):
            if found != totals.get(name, 0):
                self._findings.problem(
                    "wrong-total",
                    f"partition {self._partition} counts {totals.get(name, 0):,} {what}, "
                    f"and holds {found:,}",
                )

    async def _totals(self) -> dict[str, int]:
        answer = await self._frontier.call(script("verify"), self._partition, {"part": "totals"})
        names, numbers = answer[b"counts"][::2], answer[b"counts"][1::2]
        counts = {name.decode(): int(n) for name, n in zip(names, numbers, strict=True)}
        return counts | {"seen": answer[b"seen"]}

    async def _count(self, part: str, **argument: Any) -> None:
        async for answer in self._scan(part, **argument):
            self._sums[part] += answer[b"checked"]

    async def _scan(self, part: str, **argument: Any) -> AsyncIterator[dict[bytes, Any]]:
        cursor = b"0"
        while True:
            asked = {"part": part, "cursor": cursor, **argument}
            answer = await self._frontier.call(script("verify"), self._partition, asked)
            self._sums["urls"] += answer[b"urls"]
            for rule, host, short in answer[b"problems"]:
                where = full_url(host, short) if short else host.decode()
                self._findings.problem(rule.decode(), where or f"partition {self._partition}")
            yield answer
            if (cursor := answer[b"cursor"]) == b"0":
                return
