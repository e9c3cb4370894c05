"""How long a finished fetch may wait for its batch, and that its links outlive a restart."""

import asyncio
import time
from dataclasses import replace

import pytest

from crawler_project.config import Config
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.messages import Ack, Entry, PageLinks
from crawler_project.policy.urls import exact_address
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.testing.servers import RedisServer
from crawler_project.worker.process import ack_batcher
from crawler_project.worker.process.ack_batcher import BATCH_SECONDS, AckBatcher, FinishedFetch
from crawler_project.worker.tasks import Tasks
from tests.worker.test_acks import URL, lease


def finished(pause_ms, *, kind="page", action="done", released=True):
    ack = Ack(lease=lease(pause_ms=pause_ms, kind=kind), action=action)
    nothing = dict.fromkeys(["event", "links", "written"])
    return FinishedFetch(ack=ack, entries=(), refused={}, released=released or None, **nothing)


@pytest.mark.parametrize(
    ("fetch", "seconds"),
    [
        (finished(0), BATCH_SECONDS),
        (finished(400), 0.1),
        (finished(60_000), 0.25),
        (finished(60_000, kind="robots"), BATCH_SECONDS),
        (finished(60_000, action="back"), BATCH_SECONDS),
        (finished(60_000, released=False), BATCH_SECONDS),
    ],
)
def test_only_a_page_whose_host_is_resting_waits_longer(fetch, seconds):
    assert fetch.batch_seconds == seconds


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_entry_does_not_wait_as_long_as_such_a_page(redis_url, monkeypatch):
    monkeypatch.setattr(ack_batcher, "RESTING_BATCH_SECONDS", 600)
    connection, flushed = await RedisConnection.open(redis_url), asyncio.Event()
    try:
        acks = AckBatcher(await RedisFrontier.join(connection, "web", Config()), Tasks())
        await acks.flush()
        monkeypatch.setattr(acks, "flush", flushed.set)
        acks.submit(finished(10**9))
        await asyncio.sleep(2 * BATCH_SECONDS)
        assert not flushed.is_set()
        acks.add([Entry(URL)])
        await flushed.wait()
    finally:
        await connection.close()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_links_that_redis_forgets_just_before_the_ack_are_sent_again(tmp_path, monkeypatch):
    with RedisServer(tmp_path) as server, server.client() as client:
        connection = await RedisConnection.open(server.url)
        try:
            frontier = await RedisFrontier.join(connection, "web", Config(), scope="all")
            link, target, early = (exact_address(f"http://b.test/{name}") for name in "abc")
            links = PageLinks(bytes(10), "a.test", 1, [(link, 0.5)])
            fetch = replace(finished(0, released=False), links=links, entries=[Entry(target)])
            held = lease(token=b"1", deadline=time.monotonic() + Config().lease_seconds)
            fetch.ack, ack = Ack(lease=held, outcome=None), frontier.ack

            async def restart_and_ack(acks):
                server.kill()
                server.start()
                return await ack(acks)

            client.save()
            acks = AckBatcher(frontier, Tasks())
            acks.unacknowledged[fetch.ack.lease.token] = fetch.ack.lease
            acks.add([Entry(early)])  # as a callback's request, which does not wait for the ack
            await acks.flush()
            monkeypatch.setattr(frontier, "ack", restart_and_ack)
            acks.submit(fetch)
            await acks.flush()
            assert await frontier.add(list(map(Entry, (link, target, early)))) == ["known"] * 3
        finally:
            await connection.close()
