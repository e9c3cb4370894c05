"""Costs and the trap switch, on a real Redis with no crawl running."""

import re
import shlex

from crawler_project.control.operations.patterns import read_pattern
from crawler_project.frontier.costs import MAX_KEPT, leading_costs
from crawler_project.frontier.log import CrawlLog, Event
from crawler_project.frontier.operator.hosts import HostRules, set_host_rules
from crawler_project.frontier.trap_switch import apply_trap_learning
from crawler_project.items import Outcome
from crawler_project.worker.process.progress import cost_lines
from tests.frontier.conftest import *  # noqa: F403 (its fixtures)
from tests.frontier.test_trap_ledger import first_lease, see


def write(frontier, events):
    log = CrawlLog(frontier.frontier.connection, frontier.frontier.keys, 100)
    frontier.run(log.write(events, {}))
    return frontier.run(leading_costs(frontier.frontier))


def copy_on(host, path="/item/7", **rest):
    rest = {"withheld": {"duplicate": 1}} | rest
    return Event(at=0, url=f"http://{host}{path}", outcome=Outcome.DUPLICATE, **rest)


def test_duplicates_are_named_by_a_pattern_that_exclude_takes(frontier):
    places = {
        "a.test:8000/item/7": "a.test:8000/item/*",
        "a.test/": "a.test/$",
        "a.test/list?size=9&colour=red": "a.test/list?size=*&colour=*",
        "a.test/s/0a1b2c3d4e5f6a7b/page-2.html": "a.test/s/*/page-*.html$",
        "[::1]:81/x?y": "[::1]:81/x?*",
    }
    costs = write(frontier, [copy_on(url, "") for url in places])
    assert {cost.where for cost in costs} == set(places.values())
    for url, pattern in places.items():
        assert re.match(read_pattern(pattern).expression, f"http://{url}")


def test_no_pattern_is_offered_that_would_exclude_most_of_a_host(frontier):
    costs = write(frontier, [copy_on("a.test:81", path) for path in ("/tale", "/2024/05/post/")])
    assert [(cost.where, cost.pages) for cost in costs] == [("a.test:81", 2)]


def test_a_freed_duplicate_leaves_the_count_also_where_0_2_counted_it(frontier):
    url = "a.test:8000/list?size=9&colour=red"
    write(frontier, [copy_on(url, "")])
    (kept,) = frontier.redis.keys("*costs:*")
    frontier.redis.zadd(kept, {"a.test /list?colour&size": 1})
    freed = Event(at=0, url=f"http://{url}", outcome=Outcome.FETCHED, withheld={"duplicate": -1})
    assert [cost.pattern for cost in write(frontier, [freed])] == ["/list?colour&size"]
    assert write(frontier, [freed]) == []


def test_costs_stay_bounded_and_a_late_costly_host_still_comes_first(frontier):
    write(frontier, [copy_on(f"early{n}.test") for n in range(MAX_KEPT)] * 3)
    for turn in range(20):
        others = [copy_on(f"h{turn}-{n}.test") for n in range(40)]
        costs = write(
            frontier, [copy_on("late.test"), copy_on("late.test", withheld=None), *others]
        )
    assert (costs[0].host, costs[0].pattern, costs[0].pages) == ("late.test", "/item/#", 20)
    assert all(cost.pages <= 3 for cost in costs[1:])
    (kept,), (inherited,) = frontier.redis.keys("*costs:*"), frontier.redis.keys("*inherited:*")
    assert frontier.redis.zcard(kept) == MAX_KEPT >= frontier.redis.hlen(inherited)


def test_every_cause_is_named_and_text_from_the_web_stays_text(frontier):
    host = "-a.test"
    costs = write(
        frontier,
        [
            Event(at=0, url=f"http://{host}/", outcome=Outcome.TRAP_CLOSED, detail="/\x1b[2J"),
            Event(at=0, url="http://wall.test/", outcome=Outcome.CHALLENGE),
            Event(at=0, url="http://wall.test/", outcome=Outcome.CHALLENGE, attempt=2),
            Event(
                at=0, url="http://app.test/", outcome=Outcome.FETCHED, withheld={"javascript": 1}
            ),
        ],
    )
    assert [(cost.cause, cost.host, cost.pages) for cost in costs] == [
        ("closed", host, 1),
        ("challenge", "wall.test", 1),
        ("javascript", "app.test", 1),
    ]
    assert shlex.split(costs[0].undo)[-2:] == ["--", host]
    lines = cost_lines(costs)
    assert all(map(str.isprintable, lines)) and "1 page in need of JavaScript: app.test" in lines


def test_a_lowered_host_is_named_and_switching_off_frees_it_and_learns_no_more(make):
    frontier = make(TRAP_LEARNING=False)
    home = first_lease(frontier)
    see(frontier, home, "/copy/", 103)
    frontier.link({f"http://a.test/{n}": 0.1 for n in range(210)})
    frontier.drain()
    (cost,) = frontier.run(leading_costs(frontier.frontier))
    assert (cost.cause, cost.host, cost.pages) == ("lowered", "a.test", 10)
    frontier.run(apply_trap_learning(frontier.frontier))
    see(frontier, home, "/copy/", 20)
    assert [lease.verdicts for lease in frontier.drain()] == [None] * 10
    assert frontier.run(leading_costs(frontier.frontier)) == []
    frontier.run(set_host_rules(frontier.frontier, "a.test", HostRules(traps=True), False))
    see(frontier, home, "/copy/", 20)
    assert frontier.redis.keys("*ledger:*")
    assert frontier.run(set_host_rules(frontier.frontier, "a.test", HostRules(), False))
