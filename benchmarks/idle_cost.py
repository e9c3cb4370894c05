"""What a worker with nothing to do costs, itself and Redis, by the number of partitions."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

from benchmarks.speed.meters import cpu_seconds
from crawler_project.testing import Crawl, PracticeWeb, wait_until
from crawler_project.testing.servers import RedisServer

SECONDS = 20


def measure(partitions: int) -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        PracticeWeb() as web,
        Crawl(web, Path(folder)) as crawl,
        RedisServer(Path(folder, "server")) as server,
        server.client() as client,
    ):
        seeds, _ = web.generate(hosts=1, pages=1)
        worker = crawl.start(
            seeds, REDIS_URL=server.url, CRAWL_CONTINUOUS=True, FRONTIER_PARTITIONS=partitions
        )
        wait_until(web.served)
        time.sleep(2)

        def sample() -> tuple[float, float, int]:
            calls = client.info("commandstats")["cmdstat_evalsha"]["calls"]
            return cpu_seconds(worker.pid), cpu_seconds(server.pid), calls

        before = sample()
        time.sleep(SECONDS)
        own, redis, calls = ((b - a) / SECONDS for a, b in zip(before, sample(), strict=True))
    shares = f"worker {own:.1%} of a core, Redis {redis:.1%}"
    return f"{partitions} partitions: {calls:.0f} scripts/s, {shares}"


if __name__ == "__main__":
    for count in (16, 256):
        print(measure(count), flush=True)
