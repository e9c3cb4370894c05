"""The panel of the last run, rechecks and lock-outs, on one server."""

import asyncio
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings
from selenium.webdriver.common.keys import Keys

from crawler_project.control.session import open_session
from crawler_project.frontier.run_counts import RunCounts
from crawler_project.policy.run_verdict import Run, judge_run
from crawler_project.testing import Crawl, PracticeWeb, faults, made_up_text
from crawler_project.testing.servers import RedisServer
from tests.control.test_api_and_cli import Api

SPIDER = """
import scrapy

class Titles(scrapy.Spider):
    name, start_urls = "titles", {urls}

    def parse(self, response):
        self.crawler.stats.inc_value("titles/<b>seen</b>", 1000)
        yield dict(title=response.css("title::text").get())
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with RedisServer(folder / "redis") as redis, PracticeWeb() as web, Crawl(web, folder) as crawl:
        crawl.settings |= {"REDIS_URL": redis.url, "POLITENESS_DELAY": 0.01, "RETRY_TIMES": 0}
        site = web.site("shop.test")
        scene = SimpleNamespace(crawl=crawl, web=web, site=site, api=Api(crawl), redis=redis)
        crawl.run([site.page(f"/docs/{n}") for n in range(3)])
        yield scene


@pytest.fixture
def api(scene, page):
    page.browser.get(f"{scene.api.url}?crawl=web")
    page.shows("#run", "The last run")
    return scene.api


def test_a_verdict_waits_for_the_pointer_to_leave_a_button(api, page, scene):
    async def end(more):
        counts = {"ended/fetched": 1200, "ended/gone": 3, **more}
        async with open_session(
            Settings({"REDIS_URL": scene.redis.url, "CRAWL_NAME": "web"})
        ) as session:
            run = RunCounts((await session.crawl()).frontier)
            await run.end(judge_run(counts, Run(is_ordinary=False)))

    page.shows("#run", "whole, exit status 0")
    page.point_at("#seeds .primary")
    asyncio.run(end({"refused/redis-memory": 40}))
    page.settle()
    assert page.count("#run.held") == page.count("#seeds .primary:hover") == 1
    page.look_away()
    page.shows("#run", "short, exit status 3")
    page.shows("#run", "40 links refused, since Redis was near its memory limit")
    page.check_looks("short-run")
    asyncio.run(end({"earlier/undecided": 2}))
    page.shows("#run", "nearly whole, exit status 0")
    page.shows("#run", "2 earlier pages (undecided)")
    page.check_looks("nearly-whole")


def test_a_jobs_items_and_stats_are_shown(api, page, scene):
    spider = scene.crawl.folder / "titles.py"
    spider.write_text(SPIDER.format(urls=[scene.site.url(f"/docs/{n}") for n in range(3)]))
    scene.crawl.scrapy("runspider", spider, "-o", "titles.jsonl", CRAWL_NAME="titles").succeed()
    page.browser.get(f"{api.url}?crawl=titles")
    page.shows("#run", "3 scraped")
    assert "changed" not in page.text("#run")
    page.shows("#stats", "titles/<b>seen</b>\n3,000")
    page.check_looks("job", "#run")
    page.check_looks("job-stats", "#stats")
    page.submit("broken", host="shop.test")
    page.shows("#broken output", "The archive has no page of shop.test")


def test_a_recheck_acts_once_and_the_run_says_what_changed(api, page, scene):
    def run(*seeds):
        assert scene.crawl.start(*seeds, CRAWL_NAME="news").wait() == 0

    def due():
        return api("GET", "/v1/status?crawl=news").json["revisit_backlog"]

    news, blog = map(scene.web.site, ("news.test", "blog.test"))
    news.page("/", ["/old"])
    news.page("/old")
    blog.page("/")
    run([news.url(), blog.url()])
    page.browser.get(f"{api.url}?crawl=news")
    page.shows("#run", "3 new, 0 changed, 0 gone")
    page.submit("recheck", host="nwes.test")
    page.shows("#recheck output", "has not met the host nwes.test")

    page.field("find-host", "host").send_keys("news.test", Keys.ENTER)
    place = page.point_at("#host-recheck")
    for count in (1, 2):
        page.press(place, count)
        page.shows("#host output", "Made 3 URLs of news.test due")  # with /sitemap.xml
        page.settle()
    page.check_looks("host-rechecked")
    page.type(Keys.ENTER)
    page.shows("#host output", "Nothing more of news.test became due")
    page.type(Keys.ESCAPE)

    page.field("recheck", "host").clear()
    page.field("recheck", "host").send_keys(Keys.ENTER, Keys.ENTER)
    page.shows("#recheck output", "cannot be undone")
    page.check_looks("recheck-all", "[aria-controls=recheck]")
    page.click("#recheck output button", "Cancel")
    page.shows("#recheck output", "Nothing was changed")
    page.settle()
    assert due() == 3
    page.submit("recheck")
    page.shows("#recheck output", "cannot be undone")
    page.type(Keys.TAB, Keys.TAB, Keys.ENTER, Keys.ENTER)
    page.shows("#recheck output", "Made 2 URLs of the crawl due")
    assert due() == 5

    news.page("/", ["/first", "/second"], text=made_up_text("rewritten", 200))
    news.page("/first")
    news.page("/second")
    news["/old"] = faults.status(410)
    run()
    page.look_away()
    page.shows("#run", "2 new, 1 changed, 1 gone")
    assert [visit.path for visit in blog.visits].count("/") == 2
    page.check_looks("changes")


def test_a_lock_out_is_explained_and_a_closed_site_is_withdrawn(api, page, scene):
    def run(*arguments):
        return scene.crawl.start(*arguments, CRAWL_NAME="wiki").wait()

    def locked_out():
        return api("GET", "/v1/status?crawl=wiki").json["locked_out"]

    site, paths = scene.web.site("wiki.test"), ["/", "/a", "/b", "/c"]
    for path in paths:
        site.page(path, paths)
    assert run([site.url()]) == 0
    assert api("PUT", "/v1/hosts/wiki.test/closed?crawl=wiki").status == 404
    for path in paths:
        site[path] = faults.status(401)
    api("POST", "/admin/recheck?crawl=wiki")
    assert run() == 3
    page.browser.get(f"{api.url}?crawl=wiki")
    page.shows("#run", "0 gone")
    page.shows("#run .lockouts", "Renew the credentials")
    page.check_looks("locked-out")
    page.click("#run .lockouts button", "wiki.test")
    page.shows("#host-facts", "Locked out\nIt refuses the crawl")
    place = page.point_at("#host-closed")
    for count in (1, 2, 1):
        page.press(place, count)
        page.shows("#host output", "cannot be undone")
        page.settle()
    assert locked_out() == ["wiki.test"]
    page.check_looks("host-locked-out")
    page.type(Keys.TAB, Keys.ENTER, Keys.ENTER)
    page.shows("#host output", "wiki.test counts as closed")
    page.settle()
    assert locked_out() == [] and "Locked out" not in page.text("#host-facts")
    page.check_looks("host-closed")
    assert api("PUT", "/v1/hosts/wiki.test/closed?crawl=wiki").status == 204
    page.type(Keys.ESCAPE)
    page.look_away()
    assert run() == 0
    page.shows("#run", "4 gone")
    assert page.count("#run .lockouts") == 0
