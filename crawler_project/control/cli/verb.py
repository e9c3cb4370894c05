"""What a verb is made of."""

from __future__ import annotations

import asyncio
import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from scrapy.settings import Settings

from crawler_project.control.session import open_session

Option = Callable[[ArgumentParser], object]
# A coroutine gets an open session, and a plain function the settings. A result is the exit status.
Action = Callable[[Any, Namespace], Awaitable[int | None] | int]


@dataclass(frozen=True)
class Verb:
    action: Action
    options: Sequence[Option]
    may_create: bool  # as for `open_session`

    def run(self, settings: Settings, options: Namespace) -> int:
        if not inspect.iscoroutinefunction(action := self.action):
            return cast("int", action(settings, options))

        async def in_session() -> int:
            async with open_session(settings, may_create=self.may_create) as session:
                return await action(session, options) or 0

        return asyncio.run(in_session())


def option(*flags: str, **facts: Any) -> Option:
    """Takes what `ArgumentParser.add_argument` takes."""
    return lambda parser: parser.add_argument(*flags, **facts)


def verb(*options: Option, may_create: bool = False) -> Callable[[Action], Verb]:
    return lambda action: Verb(action, options, may_create)
