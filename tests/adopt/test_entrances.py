"""One table of checks and one of answers, each through every way into the crawler.

Other code looks names up by itself, so the sites are known by their addresses.
"""

import asyncio
import gzip
import json
import re

import pytest

from crawler_project.policy.urls import exact_address
from crawler_project.testing import Answer, audit, faults
from crawler_project.worker.fetch.standalone import LocalScope
from tests.adopt.project.entrances import borrow_outside, fetch_outside
from tests.corpus.pdfs import pdf

THEIRS = "theirs.spiders"
OTHER_HANDLER = {"DOWNLOAD_HANDLERS": json.dumps({"http": f"{THEIRS}.handled.Marking"})}
DELEGATING = {"ADDONS": json.dumps({"crawler_project.Addon": 0, f"{THEIRS}.handled.LaterAddon": 5})}
MIDDLEWARE = {"DOWNLOADER_MIDDLEWARES": json.dumps({f"{THEIRS}.entrances.Answering": 500})}
BUNDLED = {"SPIDER_MODULES": "crawler_project.spiders", "CRAWL_MAX_WAIT": 0.5}

# What robots.txt answers, the path that is wanted, and whether it may be asked for.
CHECKS = {
    "allowed": ("User-agent: *\nDisallow: /other", "/page", True),
    "denied": ("User-agent: *\nDisallow: /pa", "/page", False),
    "a version in our name": ("User-agent: crawler_project/9.0\nDisallow: /", "/page", False),
    "a part of our name": ("User-agent: crawler\nDisallow: /", "/page", True),
    "only an index allowed": ("User-agent: *\nDisallow: /d/\nAllow: /d/index.html", "/d/", False),
    "no robots.txt": (faults.status(404), "/page", True),
    "robots.txt fails": (faults.status(503), "/page", False),
    "robots.txt has moved": (faults.redirect("/rules.txt"), "/page", False),
}


@pytest.mark.parametrize(
    "entrance", ["web", "spider", "handler", "borrower", "fetcher", "client borrows", "shell"]
)
def test_the_checks_agree(project, redis_url, entrance):
    web, crawl = project
    sites, urls = {}, []
    for case, (robots, path, _) in CHECKS.items():
        site = sites[case] = web.site(web.new_address())
        is_text = isinstance(robots, str)
        site["/robots.txt"] = Answer(robots, content_type="text/plain") if is_text else robots
        site["/rules.txt"] = Answer("User-agent: *\nDisallow: /", content_type="text/plain")
        urls.append(site.page(path))
    private = web.site("private.test", address="127.0.0.2")  # outside CRAWL_ALLOWED_NETWORKS
    urls += [private.page("/"), "http://no-such-name.test/"]
    crawl.settings |= {"REDIS_URL": redis_url, "CRAWL_MAX_WAIT": 0.5, "RETRY_TIMES": 0}
    listed = ["-a", f"urls={','.join(urls)}"]

    if entrance == "web":
        crawl.start(urls, "-a", "follow_listings=false", **BUNDLED).wait()
    elif entrance in ("spider", "handler"):
        settings = OTHER_HANDLER if entrance == "handler" else {}
        crawl.scrapy("crawl", "telling", *listed, **settings).wait()
    elif entrance == "borrower":
        crawl.scrapy("crawl", "borrowing", *listed).wait()
    elif entrance == "shell":
        crawl.scrapy("shell", "-c", f"list(map(fetch, {urls!r}))").wait()  # the last one fails
    else:
        asyncio.run(
            (fetch_outside if entrance == "fetcher" else borrow_outside)(crawl.settings, urls)
        )

    asked = {case: CHECKS[case][1] in site.paths() for case, site in sites.items()}
    assert asked == {case: is_allowed for case, (_, _, is_allowed) in CHECKS.items()}
    assert private.visits == []
    assert audit.too_soon(web.visits, 0.1) == []


def html(name):
    return f"<title>{name}</title><p>All about {name}.<a href='/from-{name}'>More</a>"


PDF = pdf("A paper", ["Words on paper."])
GZIP = {"Content-Encoding": "gzip"}
# The answer, its outcome, whether it is handed on, and whether its link is followed.
ANSWERS = {
    "plain": (Answer(html("plain")), "fetched", True, True),
    "zipped": (Answer(gzip.compress(html("zipped").encode()), headers=GZIP), "fetched", True, True),
    "not-zipped": (Answer(html("not-zipped"), headers=GZIP), "decode-error", False, False),
    "large": (Answer(html("large") + " " * 30_000), "too-large", True, True),
    "bomb": (
        Answer(gzip.compress(html("bomb").encode() + b" " * 30_000), headers=GZIP),
        *("too-large", True, True),
    ),
    "pdf": (Answer(PDF, content_type="application/pdf"), "fetched", True, False),
    "picture": (Answer(b"\x89PNG\r\n", content_type="image/png"), "skipped-type", False, False),
    "untyped": (Answer(b"\x89PNG\r\n\0\0", content_type=""), "skipped-type", False, False),
    "nofollow": (
        Answer(html("nofollow"), headers={"X-Robots-Tag": "nofollow"}),
        *("fetched", True, False),
    ),
    "noindex": (
        Answer(html("noindex"), headers={"X-Robots-Tag": "noindex"}),
        *("fetched", False, True),
    ),
}
LIMITS = {"CRAWL_CONTENT_TYPES": "application/pdf", "DOWNLOAD_MAXSIZE": 20_000}


@pytest.fixture
def site(project):
    web, crawl = project
    site = web.site(web.new_address())
    for name, (answer, *_) in ANSWERS.items():
        site[f"/{name}"] = answer
    site.page("/", [f"/{name}" for name in ANSWERS])
    crawl.settings |= LIMITS | BUNDLED | {"POLITENESS_DELAY": 0.01, "POLITENESS_IP_RATE": 100}
    return site


@pytest.mark.parametrize("entrance", ["web", "handler", "delegating", "middleware", "fetcher"])
def test_the_judgements_agree(project, site, redis_url, entrance):
    _, crawl = project
    crawl.settings["REDIS_URL"] = redis_url
    expected = dict(ANSWERS)
    if entrance == "fetcher":
        asyncio.run(fetch_outside(crawl.settings, [site.url()]))
    else:
        ways = {"handler": OTHER_HANDLER, "delegating": DELEGATING, "middleware": MIDDLEWARE}
        crawl.run([site.url()], **ways.get(entrance, {}))
    if entrance == "handler":  # Scrapy's gives up a body whose stated length is over the limit
        expected["large"] = (None, "too-large", False, False)

    outcomes = {each["url"]: each["outcome"] for each in crawl.frontier("log", "--limit", 100)}
    crawl.scrapy("frontier", "export", "-o", "pages.jsonl").succeed()
    pages = {page["url"] for page in crawl.items()}
    assert {
        name: (outcomes[url := site.url(f"/{name}")], url in pages, f"/from-{name}" in site.paths())
        for name in ANSWERS
    } == {name: tuple(case[1:]) for name, case in expected.items()}


def test_scrapy_parse_reads_pages_as_a_crawl_does(project, site):
    _, crawl = project
    words = ["--spider=web", "--nocolour", "--depth=2", "-o", "pages.jsonl", site.url()]
    output = crawl.scrapy("parse", *words, DOWNLOAD_MAXSIZE=None).succeed().stdout

    pages = {page["url"] for page in crawl.items()}
    followed = set(re.findall(r"<GET \S+/from-(\S+)>", output))
    assert {name: (site.url(f"/{name}") in pages, name in followed) for name in ANSWERS} == {
        name: case[2:] for name, case in ANSWERS.items()
    }


def test_scrapy_parse_keeps_to_the_scope(project):
    web, crawl = project
    home, seeded, other = (web.site(web.new_address()) for _ in range(3))
    links = [home.page("/a/next"), home.page("/b"), seeded.page("/x"), other.page("/")]
    words = ["--spider=web", "--depth=2", "-a", f"seeds={seeded.url()}", "-a", "scope=prefix"]
    crawl.scrapy("parse", *words, home.page("/a/", links), **BUNDLED).succeed()
    assert set(home.paths()) == {"/robots.txt", "/a/", "/a/next"}
    assert "/x" in seeded.paths() and other.visits == []


@pytest.mark.parametrize(
    ("scope", "count"), [("prefix", 1), ("host", 2), ("domain", 3), (None, 3), ("all", 4)]
)
def test_a_scope_without_a_frontier(scope, count):
    seeds = [exact_address("http://www.a.com/docs/index.html?from=/x/")]
    urls = ["www.a.com/docs/x", "www.a.com/docs2/", "blog.a.com/docs/x", "b.com/docs/x"]
    inside = [url for url in urls if exact_address(f"https://{url}") in LocalScope(scope, seeds)]
    assert inside == urls[:count]


@pytest.mark.parametrize("entrance", ["spider", "borrower", "fetch"])
def test_a_cached_failure_of_robots_txt_is_asked_for_again(project, entrance):
    web, crawl = project
    site = web.site("site.test")
    site["/robots.txt"] = faults.fail_first(1, faults.status(503), faults.status(404))
    crawl.settings |= {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": crawl.folder / "cache"}
    spider = {"spider": "telling", "borrower": "borrowing"}.get(entrance)
    words = (
        ["crawl", spider, "-a", f"urls={site.page('/')}"] if spider else ["fetch", site.page("/")]
    )
    crawl.scrapy(*words).succeed()
    assert site.paths() == ["/robots.txt", "/robots.txt", "/"]
