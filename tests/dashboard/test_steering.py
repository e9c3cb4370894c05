"""Slips of the hand, and the views of one host, on one server and one finished crawl."""

from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from selenium.webdriver.common.keys import Keys

from crawler_project.testing import Crawl, PracticeWeb, faults, wait_until
from crawler_project.testing.servers import RedisServer
from tests.control.test_api_and_cli import Api

RULES = ("pause_seconds", "page_limit", "depth_limit", "traps")
HOSTS = ("a.test", "b.test", "c.test")
FAILING = 22


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steering")
    with RedisServer(folder / "redis") as redis, PracticeWeb() as web, Crawl(web, folder) as crawl:
        crawl.settings |= {"REDIS_URL": redis.url, "POLITENESS_DELAY": 0.01, "RETRY_TIMES": 0}
        site, docs = web.site("shop.test"), [f"/docs/{n}" for n in range(17)]
        site.page("/", [*docs, "/flaky", "/moved", "http://outside.test/"])
        for path in (*docs, "/flaky"):
            site.page(path, ["/missing"] * (path in docs[:3]))
        site["/moved"] = faults.redirect(f"/{'nowhere' * 12}")
        failing = [web.site(f"failing{n}.test") for n in range(FAILING)]
        for each in failing:
            each["/"] = faults.status(403)
        other = web.site("other.test")
        other.page("/")
        scene = SimpleNamespace(crawl=crawl, web=web, site=site, api=Api(crawl))
        crawl.run([each.url() for each in (site, *failing, other)])
        site["/flaky"] = faults.status(500)
        scene.api("POST", "/v1/hints", {"addresses": [site.url("/flaky")]})
        crawl.start().wait()
        yield scene


@pytest.fixture
def api(scene, page):
    """The dashboard is open, on a crawl with no rules, blocks or exclusions."""
    for host in HOSTS:
        for path in (f"/v1/hosts/{host}/rules", f"/admin/blocks/{host}"):
            scene.api("DELETE", path)
    for pattern in scene.api("GET", "/admin/exclusions").json["patterns"]:
        scene.api("DELETE", f"/admin/exclusions?pattern={pattern}")
    page.browser.get(f"{scene.api.url}?crawl=web")
    page.shows("#run", "The last run")
    return scene.api


def rules_of(api, host):
    rules = api("GET", f"/v1/hosts/{host}/rules").json
    return {name: value for name, value in rules.items() if value is not None}


def values(page):
    return [page.field("rules", name).get_property("value") for name in RULES]


# By form: the list, what adds an entry, what reads them all, and the words after a removal.
LISTS = {
    "rules": (
        "#ruled",
        lambda host: ("PUT", f"/v1/hosts/{host}/rules", {"pause_seconds": 5, "traps": False}),
        lambda api: list(api("GET", "/v1/rules").json["rules"].items()),
        "a.test has no rules now",
    ),
    "block": (
        "#blocks",
        lambda host: ("PUT", f"/admin/blocks/{host}", {"reason": f"{host} asked"}),
        lambda api: api("GET", "/admin/blocks").json["blocks"],
        "a.test is lifted",
    ),
    "exclude": (
        "#exclusions",
        lambda host: ("POST", "/admin/exclusions", {"pattern": f"{host}/x"}),
        lambda api: api("GET", "/admin/exclusions").json["patterns"],
        "Lifted a.test/x",
    ),
}


@pytest.mark.parametrize("form", LISTS)
@pytest.mark.parametrize("hand", ["mouse", "keyboard", "finger"])
def test_pressing_again_removes_only_one_entry_and_it_can_be_undone(api, page, form, hand):
    entries, adding, read, words = LISTS[form]
    for host in HOSTS:
        api(*adding(host))
    before, remove = read(api), f"{entries} li:first-child button:last-child"
    page.click(f"[aria-controls={form}]")
    page.settle()
    if hand == "keyboard":
        page.focus(remove)
        presses = [lambda: page.type(Keys.ENTER, Keys.ENTER), lambda: page.type(Keys.SPACE)]
    elif hand == "finger":
        place = page.point_at(remove)
        presses = [lambda: page.tap(place)] * 2
    else:
        place = page.point_at(remove)
        presses = [lambda count=count: page.press(place, count) for count in (1, 2, 1)]
    for press in presses:
        press()
        page.shows(f"#{form} output", words)
        page.settle()
    assert read(api) == before[1:]
    if hand == "keyboard":
        assert page.text(f"{entries} .gone").startswith("a.test")
        page.check_looks(f"{form}-removed", f"[aria-controls={form}]")
        page.focus(f"#{form} output button")
        page.type(Keys.ENTER, Keys.ENTER)
    else:
        place = page.point_at(f"#{form} output button")
        page.press(place)
        wait_until(lambda: read(api) == before, "the entry to be back")
        page.settle()
        page.press(place, 2)
    page.settle()
    assert read(api) == before


def test_only_the_edited_rules_are_saved(api, page):
    api("PUT", "/v1/hosts/a.test/rules", {"pause_seconds": 5, "page_limit": 10, "depth_limit": 3})
    page.click("[aria-controls=rules]")
    page.field("rules", "host").send_keys("a.test", Keys.ENTER)
    page.shows("#rules output", "a.test has these rules: pause 5 s, 10 pages, depth 3.")
    assert values(page) == ["5", "10", "3", ""]
    api("PATCH", "/v1/hosts/a.test/rules", {"pause_seconds": 9, "traps": False})
    page.field("rules", "depth_limit").send_keys(Keys.END, Keys.BACKSPACE)
    page.field("rules", "page_limit").send_keys(Keys.END, "0", Keys.ENTER)
    page.shows("#rules output", "are set")
    assert rules_of(api, "a.test") == {"pause_seconds": 9, "page_limit": 100, "traps": False}
    assert values(page) == ["9", "100", "", "false"]
    page.check_looks("rules-set", "[aria-controls=rules]")
    page.click("#rules output button", "Undo")
    page.shows("#rules output", "Undone. a.test has these rules: pause 9 s, 10 pages, depth 3")


def test_typed_rules_stay_when_the_host_is_corrected(api, page):
    api("PUT", "/v1/hosts/a.test/rules", {"page_limit": 10})
    api("PUT", "/v1/hosts/b.test/rules", {"depth_limit": 2})
    page.click("[aria-controls=rules]")
    page.field("rules", "host").send_keys("a.test", Keys.TAB)
    wait_until(lambda: values(page) == ["", "10", "", ""], "its rules")
    page.type("7")
    page.submit("rules", host="b.test")
    page.shows("#rules output", "b.test are set: pause 7 s, depth 2.")
    page.settle()
    page.submit("rules", host="a.test")
    page.shows("#rules output", "Nothing was edited. a.test has these rules: 10 pages.")


def test_a_hosts_concurrency_is_set_and_shown(api, page):
    page.submit("rules", host="other.test", concurrency="8")
    page.shows("#rules output", "other.test are set: 8 at once.")
    page.check_looks("concurrency", "[aria-controls=rules]")
    page.field("find-host", "host").send_keys("other.test", Keys.ENTER)
    page.shows("#host-facts", "At once\n8 requests")
    page.point_at("#host-attempts .link")
    api("DELETE", "/v1/hosts/other.test/rules")
    page.settle()
    assert page.count("#host-facts.held") == 1
    page.check_looks("host-held")


def test_a_hosts_rendering_is_set_shown_and_undone(api, page):
    page.click("[aria-controls=rules]")
    page.field("rules", "host").send_keys("other.test")
    page.field("rules", "render").send_keys("always")
    page.submit("rules")
    page.shows("#rules output", "other.test are set: render always.")
    assert rules_of(api, "other.test") == {"render": "always"}
    page.check_looks("render", "[aria-controls=rules]")
    page.field("find-host", "host").send_keys("other.test", Keys.ENTER)
    page.shows("#host-facts", "render always")
    page.type(Keys.ESCAPE)
    page.click("#rules output button", "Undo")
    page.shows("#rules output", "Undone. other.test has no rules.")


def test_blocking_again_keeps_the_reason(api, page):
    api("PUT", "/admin/blocks/a.test", {"reason": "the owner asked"})
    page.submit("block", site="A.test")
    page.shows("#block output", "is blocked")
    assert api("GET", "/admin/blocks").json["blocks"][0]["reason"] == "the owner asked"


def test_excluding_again_offers_no_undo_that_would_lift_it(api, page):
    api("POST", "/admin/exclusions", {"pattern": "a.test/x"})
    page.submit("exclude", pattern="A.test/x")
    page.shows("#exclude output", "a.test/x was excluded already")
    assert page.count("#exclude output button") == 0


def test_pause_pressed_twice_is_paused(api, page):
    for name, is_paused in (("pause", True), ("resume", False)):
        place = page.point_at(f"#{name}")
        for press in (1, 2, 1, Keys.ENTER):
            page.type(press) if press == Keys.ENTER else page.press(place, press)
            wait_until(lambda: "…" not in page.text("#switch"), "the switch")
            page.settle()
            assert api("GET", "/v1/status").json["paused"] is is_paused
        page.check_looks(name)


def test_every_failing_host_can_be_reached(api, page):
    page.shows("#hosts-errors + .count", "The first 20 hosts; scroll for the rest")
    page.check_looks("many-failing", "#hosts-slowest")
    page.click("#hosts-errors + .count button")
    page.shows("#hosts-errors + .count", f"{FAILING + 1} hosts")
    assert page.count("#hosts-errors .host") == FAILING + 1
    page.field("find-host", "host").send_keys("other.test", Keys.ENTER)
    page.shows("#host-facts", "robots.txt")
    page.type(Keys.ESCAPE, "s", Keys.ENTER)
    page.shows("#host-facts", "has not met the host other.tests")


def test_a_list_under_the_pointer_is_marked_as_held(api, page):
    badge = "return getComputedStyle(document.querySelector(arguments[0]).parentNode, '::after')"
    badge += ".content"
    place = page.point_at("#hosts-errors .host")
    name = page.text("#hosts-errors .name")
    api("PUT", f"/admin/blocks/{name}")
    page.settle()
    assert "blocked" not in page.text("#hosts-errors")
    assert page.browser.execute_script(badge, "#hosts-errors") == '"held"'
    page.look_away()
    page.shows("#hosts-errors", "blocked")
    assert page.browser.execute_script(badge, "#hosts-errors") == "none"
    api("DELETE", f"/admin/blocks/{name}")
    page.press(place)
    page.shows("#host-name", name)
    page.press(page.point_at("#host button"), 2)  # as if Close had come up under the pointer
    assert page.text("#host-name") == name


def test_a_hosts_dialog_leads_to_its_pages(api, page, scene):
    def shown():
        script = "return [...document.querySelectorAll('#stored-pages [title]')].map(e => e.title)"
        return page.browser.execute_script(script)

    oldest_first = [each["address"] for each in api.pages("duplicates=true")]
    own = [url for url in reversed(oldest_first) if "shop.test" in url]
    assert len(own) == 19 < len(oldest_first)
    page.field("find-host", "host").send_keys("shop.test", Keys.ENTER)
    page.shows("#host-attempts", "/flaky")
    page.check_looks("host")
    page.click("#host-pages")
    wait_until(lambda: shown() == own[:15], "the newest")
    page.click("#stored-older")
    wait_until(lambda: shown() == own[15:], "the older ones")
    page.submit("stored-filter", path="docs/1")
    wait_until(lambda: shown() == [url for url in own if "/docs/1" in url], "one folder")
    page.check_looks("host-pages", "[aria-controls=stored]")
    page.submit("stored-filter", host="other.test", path=scene.site.url("/docs/2"))
    wait_until(lambda: shown() == [scene.site.url("/docs/2")], "the pasted address")


def test_a_closed_dialog_gives_the_focus_back(api, page):
    page.focus("#hosts-errors .host:nth-child(3)")
    page.type(Keys.ENTER)
    page.shows("#host-facts", "State")
    page.settle()
    page.type(Keys.ESCAPE)
    assert page.count("#hosts-errors .host:nth-child(3):focus") == 1


def test_broken_links_are_shown_and_saved(api, page, scene, tmp_path):
    page.field("find-host", "host").send_keys("shop.test", Keys.ENTER)
    page.click("#host-broken")
    page.shows("#broken output", "Read 19 pages of shop.test. Targets: 3 dead, 17 working, 1 unch")
    page.focus("#broken summary")
    page.type(Keys.ENTER)
    page.click("#broken details:last-of-type summary")
    page.shows("#broken details", scene.site.url("/docs/2"))
    page.check_looks("broken-links", "[aria-controls=broken]")
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    page.click("#broken button", "CSV")
    saved, whole = tmp_path / "broken-links-shop.test.csv", "/v1/hosts/shop.test/broken-links"
    expected = api("GET", f"{whole}?format=csv").body
    wait_until(lambda: saved.exists() and saved.read_bytes() == expected, "the file")


def test_changes_says_that_a_version_is_an_error(api, page, scene):
    page.submit("explain", address=scene.site.url("/flaky"))
    page.click("#explain .version", "500")
    page.click("[aria-controls=version-changes]")
    page.shows("#version-changes", "This version is an error (500)")
    page.check_looks("error-version")


def test_the_log_on_a_phone_has_status_and_time(api, page):
    size = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    page.shows("#recent td.status", "500")
    assert page.text("#recent td.time").count(":") == 2
    page.check_looks("log", "[aria-controls=log]")


def test_a_block_for_all_crawls_is_listed_and_named(api, page, scene):
    scene.crawl.frontier("block", "closed.test", "--all-crawls", "--reason", "The owner asked")
    page.submit("seeds", addresses="www.closed.test")
    page.shows("#seeds output", "block on closed.test for all crawls (The owner asked) holds back")
    page.check_looks("blocked-seed", "[aria-controls=seeds]")
    page.click("[aria-controls=block]")
    page.shows("#blocks", "The owner asked; for all crawls")
    page.check_looks("shared-block", "[aria-controls=block]")


def test_a_mistyped_crawl_leads_to_the_list(api, page):
    page.browser.get(f"{api.url}?crawl=wbe")
    page.shows("#state", "no such crawl")
    assert page.text("main") == page.text("#switch") == page.text("#trouble") == ""
    page.check_looks("no-such-crawl")
    page.click("#missing a", "web")
    page.shows("#run", "The last run")


def test_a_tab_stays_on_its_crawl_when_the_server_restarts(api, page, scene):
    crawl, port = scene.crawl, urlsplit(api.url).port
    page.browser.get(api.url)  # which names no crawl
    page.shows("#run", "The last run")
    api.command.interrupt()
    page.shows("#trouble", "The server does not answer")
    crawl.frontier("seed", "second.test", CRAWL_NAME="second")
    api.command = crawl.scrapy("frontier", "serve", "--port", port, CRAWL_NAME="second")
    wait_until(lambda: not page.text("#trouble"), "the server")
    page.click("#pause")
    page.shows("#state", "paused")
    paused = [api("GET", f"/v1/status?crawl={name}").json["paused"] for name in ("web", "second")]
    assert paused == [True, False]
    page.shows("#crawls", "second")
    page.check_looks("two-crawls")
