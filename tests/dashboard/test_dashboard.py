"""The dashboard in headless Chromium: `make test-dashboard`."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from crawler_project.testing import faults, wait_until
from crawler_project.testing.servers import RedisServer

MARKUP = "<img src=x id=injected><b>bold</b>"
FLAGS = (
    "--headless",
    "--window-size=1440,1600",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
)


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, crawl, **settings):
        server = crawl.scrapy("frontier", "serve", "--port", 0, "--json", **settings)
        wait_until(lambda: server.stdout.endswith("\n"), "the API to listen")
        self.browser.get(server.json()["url"])
        return server

    # Lists are redrawn every 2 s, so each look and each click on one is a single script.
    def text(self, selector):
        script = "const e = document.querySelector(arguments[0]);"
        return self.browser.execute_script(
            f"{script} return e?.checkVisibility() ? e.innerText : ''", selector
        )

    def count(self, selector):
        return len(self.browser.find_elements("css selector", selector))

    def click(self, selector):
        script = "const e = document.querySelector(arguments[0]);"
        script += "return e?.checkVisibility() && !e.disabled && (e.click(), true)"
        wait_until(lambda: self.browser.execute_script(script, selector), f"{selector} to click")

    def shows(self, selector, text):
        wait_until(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def submit(self, form, **values):
        if self.count(f"[aria-controls={form}]"):
            self.click(f"[aria-controls={form}]")
        for name, value in values.items():
            field = self.browser.find_element("css selector", f"#{form} [name={name}]")
            field.clear()
            field.send_keys(value)
        self.click(f"#{form} .primary")

    def script_errors(self):
        return [entry for entry in self.browser.get_log("browser") if entry["source"] != "network"]


@pytest.fixture
def page():
    options = webdriver.ChromeOptions()
    if chromium := shutil.which("chromium") or shutil.which("chromium-browser"):
        options.binary_location = chromium
    # Chromium will not start as root with its sandbox on.
    for flag in (*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is not on PATH; `make browser` says how to get it"
    with webdriver.Chrome(options, Service(driver)) as browser:
        opened = Page(browser)
        yield opened
        assert opened.script_errors() == []


def test_a_crawl_is_started_watched_and_steered(web, crawl, page):
    site, broken = web.site("www.shop.test"), web.site("broken.test")
    site.generate(2000, words=40)
    marked = web.site("marked.test")
    marked.page("/", title=MARKUP)
    broken.fallback = faults.status(503, retry_after=3000)
    page.open(crawl)
    page.shows("#welcome", "Nothing has been crawled yet")
    page.shows("#workers", "No worker is running")

    page.submit("seeds", addresses=f"{marked.url()}\n{broken.url()}\n{MARKUP}")
    page.shows("#seeds output", "Accepted 2 seeds")
    page.shows("#seeds output", MARKUP)
    page.shows("#state", "no workers")
    assert page.text("#welcome") == ""
    crawl.start(CRAWL_CONTINUOUS=True)
    page.shows("#recent", MARKUP)
    page.shows("#hosts-errors", "broken.test")
    page.submit("explain", address=marked.url())
    page.shows("#explain output", "It was fetched.")
    page.submit("explain", address="file:///notes")
    page.shows("#explain output", "only http and https")

    page.submit("seeds", addresses=site.url())
    page.shows("#hosts-waiting", "www.shop.test")
    wait_until(lambda: page.count(".chart svg") == 3, "the charts")
    page.submit("rules", host="www.shop.test", pause_seconds="0.4")
    page.shows("#rules output", "are set")
    page.click("#hosts-waiting .host")
    page.shows("#host", "400 ms (rule)")
    page.click("#host button")

    page.submit("block", site="shop.test", reason=MARKUP)
    page.shows("#block output", "is blocked")
    asked = len(site.visits)
    page.shows("#blocks", MARKUP)
    page.shows("#hosts-waiting", "blocked")
    page.click("#pause")
    page.shows("#state", "paused")
    page.click("#blocks button")
    page.shows("#block output", "is lifted")
    page.submit("exclude", pattern="/page/1*7$")
    page.shows("#exclusions", "/page/1*7$")
    assert len(site.visits) == asked
    page.click("#pause")
    wait_until(lambda: len(site.visits) > asked, "the crawl to go on")
    assert page.count("#injected") == 0


def test_the_token_is_asked_for_and_outages_are_shown(crawl, page, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        server = page.open(crawl, REDIS_URL=redis.url, API_TOKEN="the-right-token")
        page.shows("#login", "needs its token")
        assert page.text("main") == ""
        page.submit("login", token="another")
        page.shows("#login", "That is not the token")
        page.submit("login", token="the-right-token")
        page.shows("#state", "no crawl yet")

        redis.kill()
        page.shows("#trouble", "Redis does not answer")
        redis.start()
        page.shows("#state", "no crawl yet")
        assert page.text("#trouble") == ""
        server.interrupt()
        page.shows("#trouble", "The server does not answer")
