"""The counts of a run, over all its workers, stops and resumes.

Redis counts for the whole crawl. A run's counts are what has been added since the last verdict.
"""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import asdict
from typing import Any

from crawler_project.frontier import PACKAGE
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.log import CrawlLog
from crawler_project.frontier.messages import Survey
from crawler_project.policy.run_verdict import Verdict
from crawler_project.redis_io.scripts import Script

_COUNTS = Script(PACKAGE, "runs/counts")
_VISITS = ("fetched", "revisited")


class RunCounts:
    """Calls raise Unavailable while Redis is away."""

    def __init__(self, frontier: RedisFrontier) -> None:
        self._frontier = frontier
        self._log = CrawlLog(frontier.connection, frontier.keys, frontier.config.crawl_log_events)
        self._baseline: Counter[str] = Counter()

    async def begin(self) -> None:
        """Join the run that has no verdict yet, or else begin the next."""
        so_far = await self._of_crawl(await self._frontier.survey())
        answer = await self._call(begin=json.dumps(so_far))
        self._baseline = Counter(json.loads(answer[b"baseline"] or "{}"))

    async def read(self, survey: Survey) -> Counter[str]:
        """After `begin`. With `left/CAUSE` for the URLs that are still in the frontier."""
        counts = await self._of_crawl(survey) - self._baseline
        return counts + Counter({f"left/{cause}": urls for cause, urls in survey.left.items()})

    def visits(self, survey: Survey) -> int:
        """After `begin`. The first visits and revisits that have ended in this run."""
        return max(0, sum(survey.counts.get(name, 0) - self._baseline[name] for name in _VISITS))

    async def gone_pages(self) -> dict[str, str]:
        """The first few that the run has withdrawn, each with the reason."""
        words = [word.decode() for word in (await self._call())[b"gone"]]
        return dict(sorted(zip(words[::2], words[1::2], strict=True)))

    async def end(self, verdict: Verdict) -> None:
        await self._call(verdict=json.dumps(asdict(verdict)))

    async def last_verdict(self) -> Verdict | None:
        """None while the run is under way or stopped."""
        stored = (await self._call())[b"verdict"]
        return Verdict(**json.loads(stored)) if stored else None

    async def _of_crawl(self, survey: Survey) -> Counter[str]:
        counts = Counter(survey.counts) + Counter(await self._log.totals())
        return Counter({name: n for name, n in counts.items() if _only_grows(name)})

    async def _call(self, **argument: str) -> Any:
        frontier = self._frontier
        return await frontier.connection.run(_COUNTS, frontier.keys.crawl, argument)


def _only_grows(name: str) -> bool:
    return name in _VISITS or ("/" in name and not name.startswith("parked-"))
