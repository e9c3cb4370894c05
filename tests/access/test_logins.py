"""Whole crawls of sites that need credentials."""

import base64
import gzip
import json

import redis

from crawler_project.control.operations.explain import explain
from crawler_project.control.operations.seeds import read_addresses, seed
from crawler_project.testing import Answer, faults
from tests.crawl.support import read_log
from tests.rebuild.kit import with_crawl

SECRET = "s3cretWord"
BASIC = base64.b64encode(f"ann:{SECRET}".encode()).decode()


def has_secret(text):
    return SECRET in str(text) or BASIC in str(text)


def guard(site, admits=lambda visit: has_secret(visit.headers)):
    site.wrap(lambda page: lambda visit: page if admits(visit) else faults.status(401))


def all_that_is_kept(crawl, redis_url=None):
    """Every file and output of the crawl, and every command that Redis has data from."""
    files = [path for path in crawl.crawl_dir.rglob("*") if path.is_file()]
    kept = [gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files]
    if redis_url:
        with redis.Redis.from_url(redis_url) as client:
            client.config_set("rdbcompression", "no")
            kept += [client.dump(key) for key in client.scan_iter()]
    return str(kept) + "".join(command.output for command in crawl.commands)


def test_each_secret_opens_its_host_and_goes_nowhere_else(web, crawl, redis_url):
    names = ["headers.test", "cookies.test", "seed.test", "httpauth.test"]
    sites, urls, strangers = [web.site(name, tls=True) for name in names], set(), []
    for site in sites:
        sub, plain, other = web.site(f"sub.{site.host}", tls=True), web.site(site.host), web.site()
        links = [sub.page("/"), plain.page("/plain"), "/away", "/logout"]
        urls |= site.generate(2, links=links) | set(links[:2])
        site.page("/page/1", head=f'<script src="{other.url("/lib.js")}"></script>')
        site["/away"] = faults.redirect(sub.page("/landed"))
        site["/robots.txt"] = Answer(status=404, headers={"Set-Cookie": f"sid={SECRET}; Path=/"})
        urls.add(sub.url("/landed"))
        guard(site)
        strangers += [sub, plain, other]
    (crawl.folder / "c.txt").write_text(f".cookies.test\tTRUE\t/\tFALSE\t0\tsid\t{SECRET}\n")
    crawl.env["TOKEN"], crawl.settings["REDIS_URL"] = SECRET, redis_url
    seeds = [site.url() for site in sites]
    seeds[2] = seeds[2].replace("//", f"//ann:{SECRET}@")

    crawl.run(
        seeds,
        *("-a", "requisites=true", "-o", "pages.jsonl"),
        CRAWL_HEADERS=json.dumps({"headers.test": {"X-Own": "${TOKEN}"}}),
        CRAWL_COOKIES_FILE="c.txt",
        HTTPAUTH_USER="ann",
        HTTPAUTH_PASS=SECRET,
        HTTPAUTH_DOMAIN="httpauth.test",
        LOG_LEVEL="DEBUG",
    )

    assert {item["url"] for item in crawl.items()} == urls <= crawl.archived()
    for site in sites:
        assert all(has_secret(visit.headers) for visit in site.visits)
        assert "/logout" not in site.paths()
    for site in strangers:
        assert len(site.visits) > 1 and not has_secret([visit.headers for visit in site.visits])

    async def seed_it(found):
        return await seed(found, read_addresses(found, [seeds[2], seeds[0]]), typed=True)

    added = with_crawl(crawl, seed_it)
    (rejected,) = added.rejected
    assert (added.accepted, rejected.address) == (1, sites[2].url())
    assert "user:password@ cannot reach the workers" in rejected.reason
    assert not has_secret(all_that_is_kept(crawl, redis_url))


def rotate_session(site, current):
    """Only the cookie in `current` gets in, and each answer replaces it."""

    def rotating(page):
        def answer(visit):
            if visit.headers.get("cookie") != f"sid={current[0]}":
                return faults.status(401)
            current[0] = f"{SECRET}-{len(site.visits)}"
            return Answer(page(visit).body, headers={"Set-Cookie": f"sid={current[0]}; Path=/"})

        return answer

    site.wrap(rotating)


def test_workers_share_a_session_and_one_without_credentials_keeps_out(web, crawl, redis_url):
    wiki, current = web.site("wiki.test"), [SECRET]
    urls = wiki.generate(12)
    rotate_session(wiki, current)
    crawl.settings["REDIS_URL"] = redis_url
    given = {"DEFAULT_REQUEST_HEADERS": json.dumps({"Cookie": f"sid={SECRET}"})}
    crawl.run(wiki.url(), BUDGET_PAGES=2, **given)
    asked = len(wiki.visits)

    alone = crawl.start()
    assert alone.wait() == 3 and "wiki.test is crawled with credentials" in alone.output
    assert len(wiki.visits) == asked

    *holders, other = crawl.start(**given), crawl.start(**given), crawl.start()
    for worker in holders:
        worker.succeed()
    assert other.wait() in (0, 3)  # it may have started first
    assert crawl.archived() == urls and 401 not in {visit.status for visit in wiki.visits}
    assert not has_secret(all_that_is_kept(crawl, redis_url))


SPIDER = """
import scrapy
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler

class Members(scrapy.Spider):
    name = "members"
    custom_settings = {"DOWNLOAD_HANDLERS": {"http": HTTP11DownloadHandler}}

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        form = {"user": "ann", "word": "f0rmWord"}
        yield scrapy.FormRequest(self.home + "enter", formdata=form, callback=self.inside)
        form = {"user": "ann", "x1": "inQuery1"}
        yield scrapy.FormRequest(self.home + "get", formdata=form, method="GET", callback=self.on)
        yield scrapy.Request(self.home + "get?x2=inQuery2", self.on)
        yield scrapy.Request(self.home + "get?x2=forbidden", self.on)

    def on(self, response):
        yield response.follow("/after", self.end, dont_filter=True)

    def end(self, response):
        pass

    def inside(self, response):
        yield {"url": response.url}
"""


def test_an_ordinary_spider_with_a_handler_of_its_own(web, crawl, redis_url):
    site, other = web.site(web.new_address()), web.site("other.test", tls=True)
    site["/"] = faults.fail_first(1, faults.status(503), Answer("<input name=x2 type=password>"))
    site["/get?user=ann&x1=inQuery1"] = site["/get?x2=inQuery2"] = site["/after"] = Answer("in")
    site.robots("User-agent: *\nDisallow: /get?x2=forbidden")
    onward = {"Location": other.page("/"), "Set-Cookie": "a=c00kie"}
    site["/enter"] = Answer(status=302, headers=onward)
    (crawl.folder / "members.py").write_text(SPIDER)
    crawl.scrapy(
        *("runspider", "members.py", "-a", f"home={site.url()}", "-o", "pages.jsonl"),
        REDIS_URL=redis_url,
        WARC_STORE=crawl.crawl_dir / "warc",
        CRAWL_HEADERS=json.dumps({site.host: {"X-Own": SECRET}}),
        DEFAULT_REQUEST_HEADERS=json.dumps({"Authorization": "Bearer everywhere"}),
        LOG_LEVEL="DEBUG",
    ).succeed()

    assert crawl.items() == [{"url": other.url()}]
    assert all(visit.headers["x-own"] == SECRET for visit in site.visits)
    assert all(visit.headers["authorization"] == "Bearer everywhere" for visit in web.visits)
    assert not has_secret([visit.headers for visit in other.visits])
    assert len(crawl.records("request")) == len(web.visits)  # their digests are right
    kept = all_that_is_kept(crawl, redis_url)
    assert "user=ann&word=***" in kept and "Set-Cookie: a=***" in kept
    assert not has_secret(kept) and "f0rmWord" not in kept and "everywhere" not in kept
    shown = all_that_is_kept(crawl) + str(read_log(redis_url, "members"))
    crawl.settings["REDIS_URL"] = redis_url
    for query in ("user=ann&x1=inQuery1", "x2=inQuery2"):
        url = site.url(f"/get?{query}")
        explained = with_crawl(crawl, lambda found, url=url: explain(found, url))
        assert (explained.url, explained.state) == (url[: -len("inQuery1")] + "***", "done")
    assert "/get?x2=forbidden" not in site.paths()
    assert site.paths().count("/after") == 2 and "inQuery" not in shown
    assert "GET /get?user=ann&x1=*** HTTP" in shown and "GET /get?x2=*** HTTP" in shown


WALKER = """
import scrapy

class Walker(scrapy.Spider):
    name = "walker"

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")
"""


def test_a_given_cookie_that_is_set_anew_stays_out_of_scrapys_jar(web, crawl, redis_url):
    site, current = web.site("wiki.test"), [SECRET]
    urls = site.generate(4)
    rotate_session(site, current)
    (crawl.folder / "walker.py").write_text(WALKER)
    (crawl.folder / "c.txt").write_text(f"wiki.test\tFALSE\t/\tFALSE\t0\tsid\t{SECRET}\n")
    crawl.scrapy(
        *("runspider", "walker.py", "-a", f"home={site.url()}", "-o", "pages.jsonl"),
        REDIS_URL=redis_url,
        CRAWL_COOKIES_FILE="c.txt",
        COOKIES_ENABLED=True,
        CRAWL_NAME="kept",
    ).succeed()

    assert {item["url"] for item in crawl.items()} == urls
    assert not has_secret(all_that_is_kept(crawl, redis_url))


def test_scrapy_fetch_keeps_a_secret_to_the_typed_host(web, crawl):
    site, other = web.site("wiki.test"), web.site("other.test")
    site["/"] = faults.redirect(other.page("/"))
    headers = json.dumps({"Authorization": SECRET})
    crawl.scrapy("fetch", site.url(), DEFAULT_REQUEST_HEADERS=headers).succeed()
    assert [has_secret(visit.headers) for visit in web.visits] == [True, True, False, False]
