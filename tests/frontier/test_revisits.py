from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.policy.calendar import due_time
from crawler_project.policy.revisit import HostChanges, Limits
from tests.frontier.clocked import paths


def fetch_all(frontier, urls, due_in, value=lambda lease: 1.0):
    """Fetch the URLs once, all due again at one time."""
    frontier.seed(*urls)
    due_at = frontier.now + due_in
    while leases := frontier.lease():
        for lease in leases:
            frontier.fetch(lease, due_at=due_at, value=value(lease), memory=b"kept")
        frontier.advance(1.01)
    return due_at


def test_a_revisit_comes_when_due_with_what_was_remembered(frontier):
    fetch_all(frontier, ["http://a.test/"], 100)
    assert not frontier.survey().busy
    lease = frontier.wait_until_leased(between=(98.9, 99))
    assert (lease.visits, lease.memory) == (1, b"kept")
    assert lease.fetched_at == pytest.approx(frontier.now - 100.01)


def test_a_one_off_run_leaves_what_came_due_after_it_began(frontier):
    fetch_all(frontier, ["http://a.test/"], 100)
    began = frontier.now
    frontier.advance(200)
    assert frontier.lease(due_by=began) == []
    assert not frontier.survey(due_by=began).busy
    assert frontier.survey().revisit_backlog == 1


def test_the_least_valuable_revisits_slip_and_the_backlog_shows(frontier):
    urls = [f"http://a.test/{n}" for n in range(1, 6)]
    fetch_all(frontier, urls, 100, value=lambda lease: int(lease.address.path[1:]))
    frontier.advance(100)
    assert paths(frontier.drain(most=2)) == ["/5", "/4"]
    assert frontier.survey().revisit_backlog == 3


@pytest.mark.parametrize("share", [0.5, 0.25])
def test_discovery_and_revisits_share_one_host_and_either_takes_what_is_left(make, share):
    frontier = make(RECRAWL_SHARE=share)
    fetch_all(frontier, [f"http://a.test/old{n}" for n in range(20)], 100)
    frontier.advance(100)
    frontier.seed(*(f"http://a.test/new{n}" for n in range(20)))
    assert sum(lease.visits for lease in frontier.drain(most=20)) == pytest.approx(
        20 * share, abs=1
    )
    assert len(frontier.drain()) == 20


@pytest.mark.parametrize("share", [0.5, 0.25])
def test_discovery_and_revisits_share_the_workers(make, share):
    frontier = make(RECRAWL_SHARE=share, FRONTIER_PARTITIONS=1)
    for n in range(2):
        fetch_all(frontier, [f"http://old{n}-{m}.test/" for m in range(20)], 100)
    frontier.advance(100)
    frontier.seed(*(f"http://new{n}.test/" for n in range(40)))
    kinds = Counter(frontier.lease(1)[0].visits for _ in range(40))
    assert kinds[1] == pytest.approx(40 * share, abs=2)


def test_a_newer_lastmod_brings_a_revisit_forward_but_not_within_the_minimum(make):
    frontier = make(RECRAWL_MIN_INTERVAL=50)
    fetched_at = frontier.now
    fetch_all(frontier, ["http://a.test/"], 10_000)
    frontier.add("http://a.test/", modified_at=fetched_at - 1)
    frontier.advance(100)
    assert frontier.lease() == []

    frontier.add("http://a.test/", modified_at=fetched_at + 1)
    frontier.fetch(frontier.one(), due_at=frontier.now + 20_000)
    frontier.advance(10)
    frontier.add("http://a.test/", modified_at=frontier.now)
    frontier.fetch(frontier.wait_until_leased(between=(39.9, 40)))
    frontier.advance(30_000)
    assert frontier.lease() == [], "the times that were planned before no longer count"


def test_a_host_s_evidence_of_change_adds_up(frontier):
    frontier.seed("http://a.test/1", "http://a.test/2", "http://a.test/3")
    for evidence in (HostChanges(1, 30), HostChanges(0, 100)):
        frontier.fetch(frontier.one(), evidence=evidence)
        frontier.advance(1.01)
    assert frontier.one().host_changes == HostChanges(1, 130)


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(1e9, 2e9), st.floats(0, 1))
def test_due_times_keep_to_the_limits_and_near_the_plan(fetched_at, where):
    limits = Limits(3600, 86_400, 7_776_000)
    interval = limits.clamp(3600 * 2200**where)
    planned = due_time(fetched_at, interval, limits) - fetched_at
    assert limits.min_seconds <= planned <= limits.max_seconds
    assert planned == pytest.approx(interval, rel=1 / 32)
