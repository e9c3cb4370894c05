"""Watching and steering a crawl."""

import asyncio
import re
import time

import pytest
from scrapy import Request
from scrapy.utils.request import RequestFingerprinter
from xxhash import xxh3_64_digest

from crawler_project.control.errors import BadInput, NotFound
from crawler_project.control.operations import actions, exclusions, hosts, seeds
from crawler_project.control.operations.explain import explain
from crawler_project.control.operations.log import read_log
from crawler_project.control.operations.pages import stored_page
from crawler_project.control.operations.status import status
from crawler_project.frontier import PACKAGE
from crawler_project.frontier.log import Event
from crawler_project.frontier.messages import Ack, Entry
from crawler_project.frontier.operator.blocks import Block, list_blocks
from crawler_project.frontier.operator.hosts import HostRules, all_host_rules
from crawler_project.frontier.registry import Report
from crawler_project.items import Outcome
from crawler_project.policy.patterns import patterns_of
from crawler_project.policy.urls import exact_address
from crawler_project.policy.verdicts import Verdicts
from crawler_project.redis_io.scripts import Script
from tests.control.kit import all_keys, drain, finish, lease_all, link, on_a_cluster, seeded

EMPTY_SHA1 = "da39a3ee5e6b4b0d3255bfef95601890afd80709"


@on_a_cluster
async def test_status_names_the_limit(session):
    async def limit_with(**report):
        said = {"slots": 8, "downloading": 1, "pages": 0, "pages_per_second": 2.5} | report
        await crawl.registry.beat("one", Report(**said), revision=0, steer_seconds=1)
        return (await status(session)).limit

    crawl = await session.crawl_or_new()
    assert (await status(session)).limit == "idle"
    crawl = await seeded(session, "http://a.test/")
    assert (await status(session)).limit == "no-workers"
    assert await limit_with(starved_share=0.9) == "hosts"
    assert await limit_with(starved_share=0, trouble="the disk is full") == "trouble"
    assert await limit_with(starved_share=0, notice="Redis is at 90% of maxmemory") == "workers"
    assert await limit_with(starved_share=0.1) == "workers"
    await crawl.log.write([], {"outcome/fetched": 3, "outcome/duplicate": 1})
    now = await status(session)
    assert (now.waiting, now.pages_per_second, now.duplicate_share) == (1, 2.5, 0.25)
    await actions.block(crawl, "a.test", "")
    await lease_all(crawl)
    assert await limit_with(starved_share=1) == "held"


@on_a_cluster
async def test_one_quick_answer_does_not_hide_a_slow_host(session):
    seconds = {"slow.test": [0.04, 0.04, 0.04, 0], "quick.test": [0.01] * 4}
    crawl = await seeded(session, *(f"http://{host}/{n}" for host in seconds for n in range(4)))
    while any(seconds.values()):
        for url, lease in (await lease_all(crawl)).items():
            took = seconds[url.split("/")[2]].pop(0)
            await finish(crawl, lease, release={"response_seconds": took})
    ranked = await hosts.leading_hosts(crawl, "slowest")
    assert [(h.host, h.response_seconds) for h in ranked] == [
        ("slow.test", 0.03),
        ("quick.test", 0.01),
    ]


@on_a_cluster
async def test_hosts_are_ranked_and_say_why_they_pause(session):
    crawl = await seeded(session, "http://a.test/", "http://b.test/", "http://c.test/")
    await seeded(session, "http://d.test/", robots="User-agent: *\nCrawl-delay: 7\n")
    await link(crawl, "http://b.test/", [f"http://b.test/{n}" for n in range(21)])
    await link(crawl, "http://c.test/", [f"http://c.test/{n}" for n in range(20)])
    leases = await lease_all(crawl)
    await finish(
        crawl, leases["http://a.test/"], release={"failed": True, "retry_after_seconds": 60}
    )
    await finish(crawl, leases["http://c.test/"], release={"response_seconds": 4})

    assert [h.host for h in await hosts.leading_hosts(crawl, "waiting", 2)] == ["b.test", "c.test"]
    (failing,) = await hosts.leading_hosts(crawl, "errors")
    assert (failing.host, failing.errors, failing.state) == ("a.test", 1, "back-off")
    (slow,) = await hosts.leading_hosts(crawl, "slowest", 1)
    assert (slow.host, slow.pause_seconds, slow.pause_reason) == ("c.test", 20, "slow-answers")
    await hosts.change_host_rules(crawl, "d.test", {"pause_seconds": 1})
    delayed = await hosts.host_detail(crawl, "d.test")
    assert (delayed.pause_seconds, delayed.pause_reason) == (7, "crawl-delay")
    assert [(r.origin, r.crawl_delay_seconds) for r in delayed.robots] == [("http://d.test", 7)]
    busy = await hosts.host_detail(crawl, "b.test")
    assert (busy.state, len(busy.next_urls), busy.budget.pages) == ("downloading", 10, 1)
    with pytest.raises(NotFound):
        await hosts.host_detail(crawl, "e.test")


@on_a_cluster
async def test_rules_apply_before_a_host_is_known_and_can_be_lifted(session):
    crawl = await session.crawl_or_new()
    await hosts.change_host_rules(crawl, "A.test", {"page_limit": 2})
    await hosts.change_host_rules(crawl, "a.test", {"depth_limit": 0})
    assert await all_host_rules(crawl.frontier) == {
        "a.test": HostRules(page_limit=2, depth_limit=0)
    }
    urls = [f"http://a.test/{n}" for n in range(3)]
    await seeded(session, *urls)
    await link(crawl, urls[0], ["http://a.test/deep"])
    (left,) = set(urls) - set(await drain(crawl))
    assert (await explain(crawl, left)).rule == "host-budget"
    await hosts.change_host_rules(crawl, "a.test", vars(HostRules()))
    assert await drain(crawl) == [left]
    assert await all_host_rules(crawl.frontier) == {}
    with pytest.raises(BadInput, match="pause_seconds"):
        await hosts.change_host_rules(crawl, "a.test", {"pause_seconds": float("nan")})


@on_a_cluster
async def test_a_block_waits_for_a_cleared_download_and_keeps_the_queue(session):
    urls = ["http://www.a.test/1", "http://www.a.test/2"]
    crawl = await seeded(session, *urls, "http://nota.test/")
    leases = await lease_all(crawl)
    (cleared,) = (leases[url] for url in urls if url in leases)
    assert (await crawl.frontier.clear(cleared, "127.0.0.9")).granted
    blocking = asyncio.ensure_future(actions.block(crawl, "a.test", "the owner\nasked"))
    await asyncio.sleep(1.5)  # its clearance is void, but it may still be connecting
    assert not blocking.done()
    await finish(crawl, cleared)
    await asyncio.wait_for(blocking, 8)  # the other site's download is not waited for

    assert await list_blocks(crawl.frontier) == [Block("a.test", "the owner asked")]
    assert await lease_all(crawl) == {}
    (kept,) = set(urls) - {cleared.url}
    assert (await explain(crawl, kept)).rule == "blocked"
    await actions.unblock(crawl, "a.test")
    assert (await drain(crawl), await list_blocks(crawl.frontier)) == ([kept], [])


@on_a_cluster
async def test_get_tells_a_page_without_a_position_from_one_that_waits(session):
    crawl = await seeded(session, "http://a.test/")
    with pytest.raises(NotFound, match="`explain` tells why"):
        await stored_page(crawl, "http://a.test/")
    await drain(crawl)
    with pytest.raises(NotFound, match="set WARC_STORE"):
        await stored_page(crawl, "http://a.test/")


@on_a_cluster
async def test_pause_and_resume(session):
    crawl = await seeded(session, *(f"http://site{n}.test/" for n in range(12)))
    await actions.pause(crawl)
    assert (await lease_all(crawl), (await status(session)).limit) == ({}, "paused")
    await actions.resume(crawl)
    assert len(await drain(crawl)) == 12


@on_a_cluster
async def test_seeds_change_priority_and_hints_go_first(session):
    urls = [f"http://a.test/{n}" for n in range(3)]
    crawl = await seeded(session, *urls)
    for url, priority in zip(urls, (-5, 10, 2), strict=True):
        added = await seeds.seed(crawl, seeds.read_addresses(crawl, [url]), priority, typed=False)
        assert (added.accepted, added.known) == (1, 1)
        assert (await explain(crawl, url)).priority == pytest.approx(priority, abs=0.02)
    assert await drain(crawl) == [urls[1], urls[2], urls[0]]
    await seeded(session, "http://a.test/new")
    hinted = await seeds.hint(crawl, seeds.read_addresses(crawl, [urls[0], "b.test", "x y"]))
    assert [each.address for each in hinted.rejected] == ["x y", "https://b.test/"]
    assert await drain(crawl) == [urls[0], "http://a.test/new"]


@on_a_cluster
async def test_only_a_typed_seed_unlocks_a_private_address(session):
    crawl = await session.crawl_or_new()
    for url, typed in (("http://127.0.0.2:81/", True), ("http://127.0.0.3:81/", False)):
        await seeds.seed(crawl, seeds.read_addresses(crawl, [url]), typed=typed)
    trusted = {lease.address.host: lease.trusted for lease in (await lease_all(crawl)).values()}
    assert trusted == {"127.0.0.2": True, "127.0.0.3": False}


@on_a_cluster
async def test_exclude_clears_in_batches_and_lifting_it_loses_nothing(session):
    homes = [f"http://site{n}.test/" for n in range(30)]
    crawl = await seeded(session, *homes)
    await link(crawl, homes[0], [f"{homes[0]}tag/{n}" for n in range(1500)])
    await link(crawl, homes[0], [home + path for home in homes for path in ("tag/x", "keep")])
    before = (await status(session)).waiting

    assert (await exclusions.exclude(crawl, "site1.test/tag/")).cleared == 1
    assert (await exclusions.exclude(crawl, "/tag/")).cleared == 1529
    assert (await status(session)).waiting == 60
    told = await explain(crawl, f"{homes[0]}tag/7")
    assert (told.outcome, told.depth) == ("excluded", 1)
    assert "exclusion /tag/" in told.summary
    refused = await seeds.seed(crawl, seeds.read_addresses(crawl, ["a.test/tag/"]), typed=True)
    assert (refused.accepted, refused.rejected_count) == (0, 1)
    said = Report(1, 0, 0, 0, 0, stopped=True)
    reply = await crawl.registry.beat("one", said, revision=-1, steer_seconds=1)
    assert [bool(re.search(each, f"{homes[1]}tag/x")) for each in reply.excluded] == [True, True]

    assert (await exclusions.include(crawl, "/tag/")).restored == 1529
    assert (await exclusions.include(crawl, "http://site1.test/tag/")).restored == 1
    assert ((await status(session)).waiting, await exclusions.list_patterns(crawl)) == (before, [])
    with pytest.raises(NotFound):
        await exclusions.include(crawl, "/tag/")


@on_a_cluster
async def test_exclude_leaves_a_waiting_robots_txt_alone(session):
    crawl = await session.crawl_or_new()
    await seeds.seed(crawl, seeds.read_addresses(crawl, ["http://a.test/"]), typed=False)
    (robots_fetch,) = (await lease_all(crawl)).values()
    await crawl.frontier.ack([Ack(lease=robots_fetch, action="back", asked=False)])
    assert (await exclusions.exclude(crawl, "/*.txt$")).cleared == 0
    assert list(await lease_all(crawl)) == ["http://a.test/robots.txt"]


@on_a_cluster
async def test_retry_queues_failed_urls_and_never_shortens_a_retry_after(session):
    crawl = await seeded(session, "http://gone.test/", "http://busy.test/", "http://fine.test/")
    leases, failed = await lease_all(crawl), {"outcome": Outcome.TIMEOUT, "failed": True}
    for host, how in (("gone", {"no_such_host": True}), ("busy", {"retry_after_seconds": 3000})):
        await finish(
            crawl, leases[f"http://{host}.test/"], release={"failed": True, **how}, **failed
        )
    await finish(crawl, leases["http://fine.test/"])
    assert "given up after timeout" in (await explain(crawl, "http://gone.test/")).summary

    assert await actions.retry(crawl, "gone.test") == 1
    assert [await actions.retry(crawl) for _ in range(2)] == [1, 0]
    assert await drain(crawl) == []
    for host in ("gone.test", "busy.test"):
        await actions.retry(crawl, host, now=True)
    assert await drain(crawl) == ["http://gone.test/"]


@on_a_cluster
async def test_closed_patterns_are_shown_and_can_be_reopened(session):
    crawl, url = await seeded(session, "http://a.test/"), "http://a.test/day/17"
    await drain(crawl)
    await link(crawl, "http://a.test/", [url])
    pattern = patterns_of("/day/17").narrow[0]
    verdicts = Verdicts({pattern: int(time.time()) + 3600}).pack()
    learnt = {"host": "a.test", "before": EMPTY_SHA1, "ledger": "x", "keep_ms": 60_000}
    partition = crawl.locator.partition("a.test")
    await crawl.frontier.call(Script(PACKAGE, "learn"), partition, learnt | {"verdicts": verdicts})

    (closed,) = (await hosts.host_detail(crawl, "a.test")).closed_patterns
    assert (closed.pattern, closed.state) == (pattern, "closed")
    assert (await explain(crawl, url)).rule == "trap-closed"
    await finish(crawl, (await lease_all(crawl))[url], outcome=Outcome.TRAP_CLOSED, asked=False)
    assert await actions.reopen(crawl, "a.test") == 1
    assert (await hosts.host_detail(crawl, "a.test")).closed_patterns == []
    assert await drain(crawl) == [url]


@on_a_cluster
async def test_explain_foretells_without_changing_anything(session):
    robots = "User-agent: *\nDisallow: /private\nAllow: /private/open\n"
    crawl = await seeded(session, "http://a.test/", robots=robots)
    await drain(crawl)
    await link(crawl, "http://a.test/", ["http://a.test/next?a=1&b=2"])
    keys = await all_keys(session)
    expected = {
        "http://a.test/new": None,
        "http://a.test/private/open": None,
        "http://a.test/private/x": "robots-denied",
        "http://b.test/": "out-of-scope",
        "http://a.test/a/b/a/b/a/b/": "repeated-segments",
    }
    told = {url: await explain(crawl, url) for url in expected}
    assert {url: each.rule for url, each in told.items()} == expected
    assert {(each.state, each.outcome) for each in told.values()} == {("unseen", None)}
    assert "Disallow: /private." in told["http://a.test/private/x"].summary
    waiting = await explain(crawl, "http://a.test/next?a=1&utm_source=x&b=2#top")
    assert (waiting.state, waiting.referrer, waiting.depth) == ("waiting", "http://a.test/", 1)
    assert waiting.place_in_queue == 1
    assert (await explain(crawl, "http://a.test/next?b=2&a=1")).state == "waiting"
    assert await all_keys(session) == keys


@on_a_cluster
async def test_explain_names_a_rule_that_will_refuse_the_next_visit(session):
    crawl = await seeded(session, "http://a.test/print/1")
    (lease,) = (await lease_all(crawl)).values()
    await finish(crawl, lease, due_at=time.time() + 3600)
    await exclusions.exclude(crawl, "a.test/print/*")
    told = await explain(crawl, "http://a.test/print/1")
    assert (told.state, told.outcome, told.rule) == ("done", "fetched", "excluded")
    assert told.summary.startswith("Its next visit will be left out: it matches the exclusion")


@on_a_cluster
async def test_explain_finds_a_spider_s_own_request(session):
    crawl, url = await session.crawl_or_new(), "http://a.test/?utm_source=x"
    key = xxh3_64_digest(RequestFingerprinter().fingerprint(Request(url)))
    address = exact_address(url)
    await crawl.frontier.add([Entry(address, kind="request", key=key, payload=b"x", seed=True)])
    told = await explain(crawl, url)
    assert (told.url, told.state, told.place_in_queue) == (url, "waiting", 1)


@on_a_cluster
async def test_the_log_is_filtered_and_followed(session):
    crawl = await session.crawl_or_new()
    events = [
        Event(at=n, url=f"http://www.site{n % 2}.test/{n}", outcome=Outcome.FETCHED)
        for n in range(1200)
    ]
    await crawl.log.write(events, {})
    last = await read_log(crawl, limit=2, host="site0.test")
    assert [event["at"] for event in last.events] == [1196, 1198]
    await crawl.log.write([Event(at=1, url="http://a.test/", outcome=Outcome.GONE)], {})
    following = await read_log(crawl, after=last.next_after)
    assert following.events == (await read_log(crawl, outcome="gone")).events != []
