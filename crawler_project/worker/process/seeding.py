"""Streams seeds into the frontier while the crawl runs."""

from __future__ import annotations

import asyncio
import itertools
import logging
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator

from crawler_project.errors import SetupError
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.messages import Entry
from crawler_project.parse.seeds.source import BadSeed, Seed
from crawler_project.policy import shapes
from crawler_project.policy.addresses import is_public
from crawler_project.policy.importance import SEED_IMPORTANCE
from crawler_project.policy.priority import importance_factor
from crawler_project.policy.typed_urls import is_ip_address
from crawler_project.policy.urls import Url

logger = logging.getLogger(__name__)

_SEEDS_A_BATCH = 1024
_MAX_REPORTED = 20
_MAX_KEPT = 200  # for the summary, which asks Redis about each
# Why only a worker's own seed may have one.
LOGIN_REFUSAL = (
    "its user:password@ cannot reach the workers, since it must not enter Redis; leave that out, "
    "and give the workers CRAWL_HEADERS or this seed"
)


def seed_entry(address: Url, priority: float | None = None, *, typed: bool = True) -> Entry:
    """`typed`: the operator wrote it, so a local host may be fetched on this port."""
    return Entry(
        address,
        SEED_IMPORTANCE * importance_factor(priority or 0),
        seed=True,
        trusted=typed and _is_local(address.host),
        set_importance=priority is not None,
        bare=address.bare,
    )


class SeedNotices:
    """Tells the user what became of a seed, without flooding the terminal."""

    def __init__(self, kind: str = "such") -> None:
        self._kind, self._told = kind, 0

    def tell(self, line: str) -> None:
        self._told += 1
        logger.log(logging.WARNING if self._told <= _MAX_REPORTED else logging.INFO, "%s", line)
        if self._told == _MAX_REPORTED:
            logger.warning("Further %s seeds are listed at LOG_LEVEL=INFO.", self._kind)


def _is_local(host: str) -> bool:
    if ":" not in host and not host[-1].isdigit():
        return host == "localhost"
    return is_ip_address(host) and not is_public(host)


class SeedLoader:
    def __init__(self, seeds: Iterator[Seed | BadSeed], limits: shapes.ShapeLimits) -> None:
        self._seeds, self._limits = seeds, limits
        self._first_bad: BadSeed | None = None
        self._notices = SeedNotices("bad")
        self.counts: Counter[str] = Counter()  # "admitted", "known", "bad"
        self._adding: deque[asyncio.Future[list[str]]] = deque()
        self.kept: dict[bytes, Url] | None = {}  # all seeds by their keys, unless they are many
        self._batch = self._read_batch()
        self.on_batch: Callable[[list[Entry]], Awaitable[list[Entry]]] | None = None

    @property
    def loading(self) -> bool:
        return bool(self._batch or self._adding)

    def no_seed_error(self) -> SetupError:
        cure = "give addresses, or a file of them, as in: -a seeds=https://example.org/"
        if bad := self._first_bad:
            return SetupError(f"No usable seed (line {bad.line}, {bad.text}: {bad.reason}); {cure}")
        return SetupError(f"This crawl has no seeds yet; {cure}")

    async def load(self, frontier: RedisFrontier, max_batches: int | None = None) -> None:
        """Redis works on one batch while the next is read, and finds that one waiting."""
        try:
            for _ in itertools.islice(itertools.count(), max_batches):
                if not self._batch:
                    break
                if self.on_batch:
                    self._batch = await self.on_batch(self._batch)
                self._adding.append(asyncio.ensure_future(frontier.add(self._batch)))
                if len(self._adding) > 1:
                    await self._count_oldest()
                for _ in range(3):  # turns of the loop, which send the batch
                    await asyncio.sleep(0)
                self._batch = self._read_batch()
            while self._adding:
                await self._count_oldest()
        finally:
            while self._adding:
                self._adding.pop().cancel()

    async def _count_oldest(self) -> None:
        self.counts.update(await self._adding[0])
        self._adding.popleft()

    def _read_batch(self) -> list[Entry]:
        batch: list[Entry] = []
        for seed in self._seeds:
            if isinstance(seed, BadSeed):
                self._report(seed)
            elif rule := shapes.refusal(seed.address, 0, self._limits, listed=True):
                self._report(
                    BadSeed(seed.line, seed.address.url[:200], f"the rule {rule} refuses it")
                )
            else:
                batch.append(seed_entry(seed.address))
                if len(batch) == _SEEDS_A_BATCH:
                    break
        if self.kept is not None:
            self.kept |= {entry.address.key: entry.address for entry in batch}
            self.kept = self.kept if len(self.kept) <= _MAX_KEPT else None
        return batch

    def _report(self, bad: BadSeed) -> None:
        self._first_bad = self._first_bad or bad
        self.counts["bad"] += 1
        self._notices.tell(f"Seed on line {bad.line} is left out: {bad.text} ({bad.reason})")
