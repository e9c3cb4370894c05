"""Known links take a short way through admit.lua. It must end where the long one does."""

import random
from collections import Counter

import pytest

from crawler_project.frontier import frontier as client
from crawler_project.frontier.messages import PageLinks
from crawler_project.redis_io.scripts import Script, _without_unused
from tests.frontier.clocked import address

HOSTS = [f"http://site{n}.test" for n in range(4)]


def long_way() -> Script:
    """The script without its early end."""
    script = Script(client.PACKAGE, "admit")
    first, rest = script.full_source.split("\n-- The long way.")
    script.source = _without_unused(first[: first.index("\n-- The short way")] + "\n--" + rest)
    return script


def crawl(frontier):
    rng, verdicts, leased = random.Random(1), Counter(), []
    frontier.seed(*(f"{host}/" for host in HOSTS[:-1]))
    frontier.robots(HOSTS[-1])
    for turn in range(12):
        pages = []
        for lease in sorted(frontier.lease(), key=lambda lease: lease.url):
            frontier.fetch(lease)
            leased.append((lease.url, lease.importance, lease.depth, lease.referrer))
            urls = {f"{rng.choice(HOSTS)}/{rng.randrange(12)}" for _ in range(rng.choice([2, 20]))}
            links = [(address(url), rng.random() ** 4) for url in sorted(urls)]
            pages.append(PageLinks(lease.reference, lease.host, turn, links, turn % 5 < 4))
        for some in (pages[:1], pages[1:]):
            verdicts += frontier.run(frontier.frontier.admit(some))
        frontier.advance(1.01)
    return verdicts, leased, frontier.survey().counts


@pytest.mark.parametrize("scope", ["domain", "all"])
def test_the_short_way_gives_what_the_long_one_does(make, monkeypatch, scope):
    short = crawl(make(scope))
    monkeypatch.setattr(client, "_ADMIT", long_way())

    assert crawl(make(scope)) == short
    assert short[0]["admitted"] > 30


@pytest.mark.parametrize("scope", ["domain", "host"])
def test_refusing_other_sites_at_once_gives_what_each_partition_would(make, monkeypatch, scope):
    at_once = crawl(make(scope))

    async def keep_all(self, groups, verdicts):
        return groups

    monkeypatch.setattr(client.RedisFrontier, "_refuse_other_sites", keep_all)
    assert crawl(make(scope)) == at_once
    assert at_once[0]["out-of-scope"] == at_once[2]["refused/out-of-scope"] > 10


def test_more_sites_than_a_call_takes_are_each_judged(make):
    frontier = make("domain")
    frontier.seed(*(f"http://site{n}.test/" for n in range(0, 500, 50)))
    links = [(address(f"http://site{n}.test/{path}"), 0.1) for n in range(500) for path in "ab"]
    page = PageLinks(bytes(10), "site0.test", 1, links)
    assert frontier.run(frontier.frontier.admit([page])) == {"admitted": 20, "out-of-scope": 980}


def test_a_ready_host_moves_up_when_a_known_link_rises(make):
    frontier = make("domain", FRONTIER_PARTITIONS=1)
    frontier.seed("http://a.test/", "http://b.test/")
    frontier.drain()
    frontier.link({"http://a.test/x": 1e-4, "http://b.test/x": 1e-4})

    def bands():
        (front,) = frontier.redis.keys("*front:discovery")
        return {name: at // 2**44 for name, at in frontier.redis.zscan_iter(front)}

    assert bands() == {b"a.test": 5, b"b.test": 5}
    frontier.link({"http://b.test/x": 0.5})
    assert bands() == {b"a.test": 5, b"b.test": 1}
