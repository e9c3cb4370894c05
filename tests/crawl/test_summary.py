"""The closing summary names what guesses cost, and what it advises undoes them."""

import shlex
from collections import Counter

from crawler_project.control.operations.actions import recheck
from crawler_project.testing import Answer, html_page, made_up_text
from tests.crawl.support import own_crawl
from tests.rebuild import kit

FAST = {"POLITENESS_DELAY": 0.002, "POLITENESS_IP_RATE": 1000}
SHELL = "1 page read without the text and links that scripts may add"
COPIES = {f"/copy/{n}" for n in range(90)}


def copying(web, name):
    site = web.site(name)
    site.page("/", sorted(COPIES))
    site.fallback = Answer(html_page("A page", made_up_text(name)))
    return site


def unasked(site):
    return len(COPIES - set(site.paths()))


def test_the_summary_agrees_with_status_and_its_advice_frees_what_was_closed(tmp_path_factory):
    with own_crawl(tmp_path_factory) as run:
        crawl = run.crawl
        sites = ruled, switched, kept = [copying(run.web, f"{name}.test") for name in "abc"]
        shy = run.web.site("shy.test")
        shy["/"] = Answer(
            '<a rel="nofollow" href="/1">one</a> <a rel="nofollow" href="/2">two</a>'
            '<a href="/app">app</a>'
        )
        shy["/app"] = Answer(
            '<div id="root"></div><script src="/a.js"></script>', headers={"ETag": '"1"'}
        )
        said = crawl.run([site.url() for site in [*sites, shy]], **FAST).output
        assert "Verdict   nearly whole" in said and SHELL in said
        status = crawl.frontier("status")
        assert status["outcomes"]["trap-closed"] == sum(map(unasked, sites))
        assert status["guess_outcomes"] == {"skipped-type": 3, "gone": 1}
        of_pages = Counter(status["outcomes"]) - Counter(status["guess_outcomes"])
        assert all(f"{number} {name}" in said for name, number in of_pages.items())
        assert "4 attempts at /sitemap.xml, 0 with success" in said and "1 gone" not in said
        costs = {(cost["cause"], cost["host"]): cost for cost in status["costs"]}
        for site in sites:
            assert costs["closed", site.host]["pages"] == unasked(site) > 20
            assert costs["duplicate", site.host]["pages"] == 89 - unasked(site)
            assert f"{unasked(site)} URLs closed by the trap rules: {site.host}/copy/#" in said
        assert "2 links marked nofollow: shy.test" in said
        assert all(cost["undo"] in said for cost in costs.values())

        assert crawl.frontier(*shlex.split(costs["closed", "a.test"]["undo"])[2:])["traps"] is False
        crawl.frontier("rules", "c.test", "--traps", "on")
        kit.with_crawl(crawl, lambda found: recheck(found, shy.host))
        said = crawl.run(**FAST).output
        assert SHELL in said and not any("if-none-match" in each.headers for each in shy.visits)
        assert not unasked(ruled) and unasked(switched)
        assert "trap rules: a.test" not in said and "trap rules: b.test" in said
        said = crawl.run(TRAP_LEARNING=False, **FAST).output
        assert not unasked(switched) and unasked(kept) > 20
        assert "trap rules: b.test" not in said and "trap rules: c.test" in said


def test_a_page_leaves_each_count_when_its_advice_is_taken(web, crawl):
    site = web.site("shy.test")
    site["/"] = Answer("<a rel=nofollow href=/1>one</a> <a href=/cut>two</a> <p class=own>Words")
    site["/cut"] = Answer("<a rel=nofollow href=/1>one</a>", headers={"ETag": '"1"'})
    site.page("/1")

    def costs(*words, **settings):
        crawl.run([site.url()], *words, **FAST | settings)
        return {cost["cause"]: cost for cost in crawl.frontier("status")["costs"]}

    first = costs(PAGE_CONTENT=".own")
    assert {cause: cost["pages"] for cause, cost in first.items()} == {
        "nofollow": 2,
        "unmatched": 1,
    }
    assert costs("-a", "recheck=true", PAGE_CONTENT=".own") == first
    assert costs(*shlex.split(first["nofollow"]["undo"])) == {}
    assert "/1" in site.paths()
