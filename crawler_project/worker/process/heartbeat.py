"""A worker's regular calls: it reports, hears what has changed, and looks after dead workers."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from crawler_project.archive.catalog import Catalog
from crawler_project.errors import SetupError, Unavailable
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.manifest import list_crawls
from crawler_project.frontier.registry import SILENT_SECONDS, HeartbeatReply, Report, WorkerRegistry
from crawler_project.redis_io.clock import RedisClock
from crawler_project.redis_io.server import Server
from crawler_project.worker.process.jobs import RunOver
from crawler_project.worker.process.pressure import MemoryPressure
from crawler_project.worker.tasks import Tasks, every

logger = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
_STEER_SECONDS = 10.0
_REGISTER_SECONDS = 10.0
_MEMORY_SECONDS = 1.0
_LASTING_SECONDS = 1.0  # shorter trouble is a redirection or a reconnection, and goes unreported


class Heartbeat:
    """`report()` is what the worker says of itself, and `on_reply` hears each answer."""

    def __init__(
        self,
        name: str,
        frontier: RedisFrontier,
        server: Server,
        clock: RedisClock,
        catalog: Catalog | None,
        run: int | None,
        report: Callable[[], Report],
        on_reply: Callable[[HeartbeatReply], None],
    ) -> None:
        self._name, self._frontier, self._server, self._clock = name, frontier, server, clock
        self._catalog, self._report, self._on_reply = catalog, report, on_reply
        self._registry = WorkerRegistry(frontier.connection, frontier.keys)
        self.run = run  # if None, the first beat learns it
        self._revision = -1
        self._heard_at = 0.0
        self._heard_since = time.monotonic()
        self._steer_seconds = min(_STEER_SECONDS, frontier.config.revisit_limits.first_seconds)
        self.outage = ""  # why Redis does not answer
        self.loaders = 0
        self.pressure = MemoryPressure(frontier)
        self._troubled_since: float | None = None
        self._partial_outage = ""

    @property
    def trouble(self) -> str:
        """What is wrong with Redis, or with one shard or replica of it."""
        return self.outage or self._partial_outage

    @property
    def may_count_as_gone(self) -> bool:
        """Then others may have finished the run and begun the next."""
        return time.monotonic() - self._heard_at >= SILENT_SECONDS

    def start(self, tasks: Tasks) -> None:
        start, config = tasks.start, self._frontier.config
        start(every(BEAT_SECONDS, self._beat_or_warn))
        start(every(BEAT_SECONDS, self._watch_shards))
        start(every(_MEMORY_SECONDS, self.pressure.check))
        start(every(_REGISTER_SECONDS, self.register))
        start(every(min(30.0, config.warc_orphan_seconds / 4), self._watch_orphans))

    async def beat(self) -> None:
        """Raises RunOver."""
        asked_at = time.monotonic()
        reply = await self._registry.beat(
            self._name,
            self._report(),
            run=self.run,
            revision=self._revision,
            steer_seconds=self._steer_seconds,
        )
        if reply is None:
            raise RunOver(
                f"Other workers finished the job '{self._frontier.keys.name}' while this one was "
                "frozen or cut off. It takes no part in the next run."
            )
        self.run, self._heard_at = reply.run, asked_at
        self._clock.set(reply.now, asked_at)
        self.loaders, self._revision = reply.loaders, reply.revision
        self._on_reply(reply)

    async def register(self, *, running: bool = True) -> dict[str, float]:
        frontier = self._frontier
        return await list_crawls(frontier.connection, name=frontier.keys.name, running=running)

    async def recover_orphans(self) -> None:
        """Queue again the pages in unsealed files of workers that have long been silent."""
        catalog = self._catalog
        # Files first: whoever registered one of them has been heard by now.
        files = await catalog.unsealed() if catalog else {}
        members = await self._registry.members()
        limit = self._frontier.config.warc_orphan_seconds
        present = {member.name for member in members if member.silent_seconds <= limit}
        for file, worker in files.items():
            if worker not in present and catalog:
                pages = await self._frontier.refetch_file(file)
                await catalog.settle(file)
                logger.warning(
                    "%s never reached the store; %d pages are fetched again.", file, pages
                )
        gone = [
            member.name
            for member in members
            if member.name not in present
            or (member.report.stopped and member.name not in files.values())
        ]
        if gone:
            await self._registry.members(forget=gone)

    async def _watch_orphans(self) -> None:
        # After an outage everyone has been silent, so give the others time to be heard.
        if not self.outage and time.monotonic() - self._heard_since > 4 * BEAT_SECONDS:
            await self.recover_orphans()

    async def _watch_shards(self) -> None:
        """The beat reaches one master and no replica, so it does not see every outage."""
        connection, now = self._frontier.connection, time.monotonic()
        if self.outage or not connection.is_troubled():
            self._troubled_since, self._partial_outage = None, ""
            return
        self._troubled_since = self._troubled_since or now
        if (connection.troubled_at or 0) - self._troubled_since > _LASTING_SECONDS:
            if not self._partial_outage:
                logger.warning("Redis is in trouble (%s); waiting for it.", connection.trouble)
            self._partial_outage = connection.trouble

    async def _beat_or_warn(self) -> None:
        try:
            await self.beat()
        except Unavailable as error:
            if not self.outage:
                logger.warning("Redis does not answer (%s); waiting for it.", error)
            self.outage = str(error)
            try:
                await self._server.revive()
            except SetupError as failure:
                self.outage = str(failure)
        else:
            if self.outage:
                logger.warning("Redis answers again.")
                self.outage, self._heard_since = "", time.monotonic()
