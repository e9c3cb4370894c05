"""Every rule of `verify` is broken once, in Redis itself."""

import pytest

from crawler_project.control.verify_frontier import RULES
from tests.faults.kit import address, broken_rules
from tests.frontier.clocked import Clocked

DONE, LEASED, RETRIED = (address(f"http://{n}.test/") for n in ("done", "leased", "retried"))
P = "crawler:{test:0}:"


@pytest.fixture
def frontier(redis_url):
    made = Clocked(redis_url, FRONTIER_PARTITIONS=1)
    made.seed(DONE.url, LEASED.url, RETRIED.url)
    leases = {lease.url: lease for lease in made.lease()}
    made.fetch(leases[DONE.url], due_at=made.now + 3600)
    made.fetch(leases[RETRIED.url], action="retry")
    made.link({f"http://linked.test/{n}": 0.1 for n in range(450)})
    made.lease_under_way = leases[LEASED.url]
    yield made
    made.close()


def first(redis, pattern):
    return redis.keys(P + pattern)[0]


def copy_job(redis, token):
    redis.hset(P + "jobs", "other", redis.hget(P + "jobs", token))
    redis.zadd(P + "deadlines", {"other": 1})


def swap_records(redis, token):
    redis.hset(P + "records", RETRIED.key, redis.hget(P + "records", DONE.key))


HARMS = {
    "partition-lost": lambda r, token: r.delete(P + "state"),
    "unreadable": lambda r, token: r.set(P + "jobs", "text"),
    "queue-length": lambda r, token: r.zpopmin(P + "queue:linked.test"),
    "host-unscheduled": lambda r, token: r.zrem(P + "timers", "retried.test"),
    "host-misplaced": lambda r, token: r.zadd(P + "timers", {"leased.test": 1}),
    "host-stuck": lambda r, token: r.hdel(P + "jobs", token),
    "second-lease": copy_job,
    "no-deadline": lambda r, token: r.zrem(P + "deadlines", token),
    "no-job": lambda r, token: r.zadd(P + "deadlines", {"stray": 1}),
    "no-record": lambda r, token: r.hdel(P + "records", LEASED.key),
    "no-source": lambda r, token: r.delete(first(r, "sources:*")),
    "queued-twice": swap_records,
    "not-seen": lambda r, token: r.spop(first(r, "seen:*")),
    "url-dropped": lambda r, token: r.delete(P + "queue:retried.test"),
    "revisit-dropped": lambda r, token: r.delete(P + "calendar"),
}


def test_a_sound_frontier_passes_at_work_and_at_rest(frontier):
    assert frontier.run(broken_rules(frontier.frontier)) == set()
    frontier.fetch(frontier.lease_under_way)
    assert frontier.run(broken_rules(frontier.frontier)) == set()


@pytest.mark.parametrize("rule", HARMS)
def test_a_broken_rule_is_named(frontier, rule):
    HARMS[rule](frontier.redis, frontier.lease_under_way.token)
    assert rule in frontier.run(broken_rules(frontier.frontier))


@pytest.mark.parametrize(
    "harm",
    [
        lambda redis: redis.hincrby(P + "counts", "waiting"),
        lambda redis: redis.hdel(P + "records", DONE.key),  # seen, and nowhere else
    ],
)
def test_totals_are_compared_at_rest(frontier, harm):
    frontier.fetch(frontier.lease_under_way)
    harm(frontier.redis)
    assert frontier.run(broken_rules(frontier.frontier)) == {"wrong-total"}


def test_no_rule_is_left_untried():
    tried_elsewhere = {"wrong-total", "capture-missing", "capture-damaged", "feed-damaged"}
    assert RULES.keys() == HARMS.keys() | tried_elsewhere
