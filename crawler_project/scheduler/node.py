"""One pipelined connection to one Redis server."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hiredis
import msgpack
from redis import exceptions as redis_errors
from redis.asyncio.connection import AbstractConnection

from crawler_project.scheduler.scripts import Script

ANSWER_SECONDS = 10.0
REPLICATION_MS = 1000
Word = str | bytes | int | float
_pack: Callable[[Any], bytes] = hiredis.pack_command

# Answers that say "not here, not now". The call was not carried out.
_PASSING = (
    redis_errors.AskError,
    redis_errors.BusyLoadingError,
    redis_errors.ClusterDownError,
    redis_errors.NoScriptError,
    redis_errors.ReadOnlyError,
    redis_errors.TryAgainError,
)
_PASSING_WORDS = ("BUSY ", "MISCONF ", "NOREPLICAS ", "READONLY ", "UNBLOCKED ")


class Unavailable(Exception):
    """Redis did not answer, or cannot serve this key now. The call may or may not have run."""


@dataclass(slots=True)
class Call:
    words: tuple[Word, ...]
    answer: asyncio.Future[Any]
    script: Script | None = None


class Node:
    """Sends the calls that gather during one round trip as the next pipeline.

    With `replicated`, a pipeline's answers count only once a replica has its writes.
    """

    def __init__(
        self,
        link: AbstractConnection,
        *,
        replicated: bool,
        on_trouble: Callable[[], None],
    ) -> None:
        self._link = link
        self._replicated = replicated
        self._on_trouble = on_trouble
        self._calls: list[Call] = []
        self._sender: asyncio.Task[None] | None = None
        self._loaded: set[str] = set()
        self._identity = b""
        self._replicas = 0
        self._replicas_counted_at = 0.0

    def submit(self, words: tuple[Word, ...], script: Script | None = None) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        call = Call(words, loop.create_future(), script)
        self._calls.append(call)
        if self._sender is None:
            self._sender = loop.create_task(self._send_all())
        return call.answer

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])
        await self._link.disconnect(nowait=True)

    async def _send_all(self) -> None:
        calls: list[Call] = []
        try:
            while self._calls:
                calls, self._calls = self._calls, []
                try:
                    async with asyncio.timeout(ANSWER_SECONDS):
                        answers = await self._exchange(calls)
                except (redis_errors.RedisError, OSError) as error:
                    await self._link.disconnect(nowait=True)
                    self._on_trouble()
                    answers = [_unavailable(error) for _ in calls]
                for call, answer in zip(calls, answers, strict=True):
                    if call.answer.done():
                        continue
                    if isinstance(answer, Exception):
                        call.answer.set_exception(answer)
                    else:
                        call.answer.set_result(answer)
        finally:
            self._sender = None
            for call in (*calls, *self._calls):
                call.answer.cancel()
            self._calls = []

    async def _exchange(self, calls: list[Call]) -> list[Any]:
        if not self._link.is_connected:
            await self._connect()
        for call in calls:
            if call.script and call.script.sha not in self._loaded:
                await self._ask("SCRIPT", "LOAD", call.script.source)
                self._loaded.add(call.script.sha)
        packed = b"".join(
            _pack((*call.words, self._identity) if call.script else call.words) for call in calls
        )
        await self._link.send_packed_command(packed, check_health=False)
        answers = [await self._read() for _ in calls]
        if self._replicated and not await self._is_replicated():
            return [Unavailable("no replica has confirmed the write") for _ in calls]
        return answers

    async def _read(self) -> Any:
        try:
            return await self._link.read_response()
        except redis_errors.ResponseError as error:
            if isinstance(error, _PASSING) or str(error).startswith(_PASSING_WORDS):
                self._loaded.clear()
                self._on_trouble()
                return _unavailable(error)
            return error

    async def _is_replicated(self) -> bool:
        now = asyncio.get_running_loop().time()
        if now - self._replicas_counted_at > 1:
            self._replicas = (await self._ask("INFO", "replication")).count(b"state=online")
            self._replicas_counted_at = now
        # Any replica may be the one promoted, so all that are online must have the write.
        return not self._replicas or (
            await self._ask("WAIT", self._replicas, REPLICATION_MS) >= self._replicas
        )

    async def _connect(self) -> None:
        """Connect, and note for the scripts which server this is (see `lua/lib/partition.lua`)."""
        await self._link.connect()  # type: ignore[no-untyped-call]
        self._loaded.clear()
        self._replicas_counted_at = 0.0
        info = parse_info(await self._ask("INFO"))
        try:
            setting = await self._ask("CONFIG", "GET", "appendfsync")
        except redis_errors.ResponseError:  # managed services forbid CONFIG
            setting = []
        alone = info.get("cluster_enabled") != "1" and info.get("second_repl_offset", "-1") == "-1"
        started_seconds = int(info["server_time_usec"]) // 10**6 - int(info["uptime_in_seconds"])
        self._identity = msgpack.packb(
            {
                "id": info.get("run_id", ""),
                "durable": info.get("aof_enabled") == "1" and b"always" in setting,
                # Only a server that was never a replica or a shard knows when it took over.
                "started": (started_seconds + 2) * 1000 if alone else False,
            },
            use_bin_type=False,
        )

    async def _ask(self, *words: Word) -> Any:
        await self._link.send_packed_command(_pack(words), check_health=False)
        return await self._link.read_response()


def parse_info(text: bytes) -> dict[str, str]:
    """The fields of an answer to INFO."""
    lines = (line.partition(":") for line in text.decode(errors="replace").splitlines())
    return {name: value for name, colon, value in lines if colon}


def _unavailable(cause: Exception) -> Unavailable:
    error = Unavailable(str(cause) or "no answer in time")
    error.__cause__ = cause
    return error
