"""Work that runs in the background."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from crawler_project.errors import Unavailable

T = TypeVar("T")


class Tasks:
    """Background tasks. The first one to fail resolves `failure`."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._on_done)
        return task

    def fail(self, error: BaseException) -> None:
        """Also for an error that Scrapy has caught and would only log."""
        if not self.failure.done():
            self.failure.set_result(error)

    async def cancel(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _on_done(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)


async def sleep_until(moment: float) -> None:
    """On `time.monotonic()`, and never less: a project may name a loop with early timers."""
    while (left := moment - time.monotonic()) > 0:
        await asyncio.sleep(left)


async def every(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    """Repeat a job for ever. One that meets an outage waits for its next time."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await job()
        except Unavailable:
            continue


async def patiently(seconds: float, job: Callable[[], Awaitable[T]]) -> T:
    """Do a job once. After an outage it begins again, so it must be safe to repeat."""
    while True:
        try:
            return await job()
        except Unavailable:
            await asyncio.sleep(seconds)
