import asyncio
import runpy
import time
from pathlib import Path

import pytest
from scrapy.settings import Settings

from crawler_project import CannotFetch, Frontier, SetupError
from crawler_project.control.operations.exclusions import exclude, include
from crawler_project.control.session import open_session
from crawler_project.testing import FORBIDDEN_ADDRESS, Answer, audit, faults

EXAMPLE = Path(__file__).parents[2] / "examples/own_fetcher.py"


@pytest.fixture
def settings(web, redis_url):
    pauses = {"POLITENESS_DELAY": 0.1, "POLITENESS_DELAY_FACTOR": 0, "POLITENESS_BACKOFF": 0.1}
    return web.settings | pauses | {"REDIS_URL": redis_url, "CRAWL_MAX_WAIT": 1}


def with_frontier(settings, use):
    async def run():
        async with Frontier.connect("web", settings) as frontier:
            return await use(frontier)

    return asyncio.run(run())


def test_the_example_crawls_whole_sites_politely(web, settings):
    site, rules = web.site("site.test"), web.site("rules.test")
    inner = web.site("inner.test", address=FORBIDDEN_ADDRESS)
    urls = site.generate(6, links=["/private", "/moved", "/data"]) | {site.page("/target")}
    site["/data"] = Answer('{"no": "links"}', content_type="application/json")
    site["/robots.txt"] = faults.redirect(rules.url("/robots.txt"))
    rules.robots("User-agent: *\nDisallow: /private")
    site["/moved"] = faults.redirect("/target")
    site["/page/2"] = faults.fail_first(1, faults.drop(), site["/page/2"])

    asyncio.run(runpy.run_path(str(EXAMPLE))["crawl"](settings, [site.url(), inner.url()]))

    assert set(web.served()) == urls | {site.url("/data")}
    assert "/private" not in site.paths()
    assert inner.visits == []
    assert audit.too_soon(web.visits, 0.1) == []


def test_a_borrower_shares_a_host_s_clock_with_a_worker(web, crawl, settings):
    site = web.site("shared.test")
    site.generate(12)
    download = runpy.run_path(str(EXAMPLE))["download"]
    worker = crawl.start([site.url()], REDIS_URL=settings["REDIS_URL"])

    async def borrow_until_it_ends(frontier):
        while not site.visits:
            await asyncio.sleep(0.02)
        while worker.running and len(web.served()) < 12:
            lease = await frontier.borrow(site.url("/borrowed"))
            await frontier.release(lease, (await download(lease, frontier.user_agent)).status)
            await frontier.ack(lease)
            await asyncio.sleep(0.25)

    with_frontier(settings, borrow_until_it_ends)
    worker.succeed()

    assert "/borrowed" in site.paths()
    assert len(web.served()) == 12
    assert audit.too_soon(web.visits, 0.1) == []


@pytest.mark.parametrize("clustered", [False, True])
def test_an_open_lease_is_handed_back_and_retry_after_is_kept(web, settings, request, clustered):
    if clustered:
        settings["REDIS_URL"] = request.getfixturevalue("cluster_url")
    url = web.site("site.test").url()

    async def leave_it_open(frontier):
        assert await frontier.add([url, url, "ftp://x.test/"]) == [
            "admitted",
            "known",
            "not-fetchable",
        ]
        lease = await frontier.lease()
        assert await frontier.clear(lease)
        assert await frontier.lease(wait_seconds=0) is None
        with pytest.raises(ValueError, match="release"):
            await frontier.ack(lease)
        return lease.fetch_id

    async def be_told_to_wait(frontier):
        lease = await frontier.lease()
        before = time.monotonic()
        await frontier.release(lease, 429, retry_after="1")
        assert await frontier.ack(lease)
        with pytest.raises(ValueError, match="ended already"):
            await frontier.ack(lease)
        assert (await frontier.borrow(url)).url == url
        assert time.monotonic() - before >= 1
        return lease.fetch_id

    assert with_frontier(settings, leave_it_open) == with_frontier(settings, be_told_to_wait)


def test_a_borrower_is_told_why_it_may_not_fetch(web, settings):
    closed, down = web.site("closed.test"), web.site("down.test")
    closed.robots("User-agent: *\nDisallow: /")
    down["/robots.txt"] = faults.status(503, retry_after=3600)
    expected = {
        closed.url(): "robots-denied",
        down.url(): "long-wait",
        web.site("inner.test", address=FORBIDDEN_ADDRESS).url(): "address-refused",
        "http://nowhere.test/": "no-such-host",
        "mailto:a@b.test": "not-fetchable",
    }

    async def ask(frontier):
        errors = await asyncio.gather(*map(frontier.borrow, expected), return_exceptions=True)
        assert all(isinstance(error, CannotFetch) for error in errors), errors
        return {error.url: error.reason for error in errors}

    assert with_frontier(settings, ask) == expected


def test_exclusions_hold_for_the_client_and_odd_results_are_taken(web, settings):
    site = web.site("site.test")

    async def use(frontier):
        await frontier.add([site.url()])
        home = await frontier.lease()
        await frontier.release(home, 200, retry_after="\udcff")  # how aiohttp reads a stray byte
        async with open_session(Settings(settings)) as session:
            await exclude(await session.crawl(), "/tag/")
            await frontier.ack(home, links="/tag/1")
            assert await frontier.lease() is None
            with pytest.raises(CannotFetch, match="excluded"):
                await frontier.borrow(site.url("/tag/2"))
            await include(await session.crawl(), "/tag/")
        return (await frontier.lease()).url

    assert with_frontier(settings, use) == site.url("/tag/1")


def test_a_bad_setting_is_a_setup_error(settings):
    with pytest.raises(SetupError, match="POLITENESS_DELAY"):
        with_frontier(settings | {"POLITENESS_DELAY": "soon"}, None)
