"""A copy of a site that is rechecked, or crawled anew, says what changed and equals the site."""

import re
from types import SimpleNamespace

import pytest

from crawler_project.testing import Answer, faults, made_up_text
from tests.crawl.support import own_crawl

QUICK = {"POLITENESS_DELAY": 0, "POLITENESS_IP_RATE": 999, "POLITENESS_BACKOFF": 0.01}
QUICK |= {"RETRY_TIMES": 0}


def article(key, *, main="", menu="/"):
    body = f'<nav><a href="{menu}">Menu</a></nav><main><p>{made_up_text(key)}</p>{main}</main>'
    return Answer(f"<html><head><title>{key}</title></head><body>{body}</body></html>")


def night(crawl, seeds, *words, **settings):
    run = crawl.run(seeds, "-O", "pages.jsonl", *words, **QUICK | settings)
    return SimpleNamespace(output=run.output, items={item["url"]: item for item in crawl.items()})


def exported(crawl, *words):
    crawl.scrapy("frontier", "export", *words, "-o", "export.jsonl").succeed()
    return crawl.items("export.jsonl")


def test_a_recheck_hands_on_what_changed_and_says_so(tmp_path_factory):
    with own_crawl(tmp_path_factory) as own:
        crawl, site = own.crawl, own.web.site("living.test")
        site.page("/", ["/same", "/text", "/gone", "/hidden", "/cut", "/get", "/menu"], etag=True)
        site["/get"] = article(
            "get", main='<p>Get <a href="http://files.test/v1.tgz">it</a> here.</p>'
        )
        site["/menu"] = article("menu")
        site.page("/same", etag=True)
        for path in ("/text", "/gone", "/hidden"):
            site.page(path)
        site.page("/cut", words=4000, etag=True)
        first = night(crawl, [site.url()], DOWNLOAD_MAXSIZE=10_000)
        assert "8 new, 0 changed, 0 gone" in first.output and "1 gone" not in first.output

        site.page("/text", ["/fresh"], text=made_up_text("other"))
        site.page("/fresh")
        site["/get"] = article(
            "get", main='<p>Get <a href="http://files.test/v2.tgz">it</a> here.</p>'
        )
        site["/menu"] = article("menu", menu="/same")
        site["/gone"] = faults.status(404)
        site.robots("User-agent: *\nDisallow: /hidden")
        slowly = {"CRAWL_PROGRESS_SECONDS": 0.1, "POLITENESS_DELAY": 0.1}
        second = night(crawl, [site.url()], "-a", "recheck=true", **slowly)
        so_far = re.findall(r"(\d+) pages?, [\d.]+/s", second.output)
        assert 0 < max(map(int, so_far)) <= 10
        assert f"{site.url('/gone')} (not-found)\n" in second.output
        assert f"{site.url('/hidden')} (robots-denied)\n" in second.output
        changes = {"/text": "changed", "/cut": "changed", "/get": "changed", "/fresh": "new"}
        assert {url: item["change"] for url, item in second.items.items()} == {
            site.url(path): change for path, change in changes.items()
        }
        assert "1 new, 3 changed, 2 gone" in second.output
        unchanged = {event["url"] for event in own.events() if event.get("status") == 304}
        assert unchanged == {site.url(), site.url("/same")}
        assert crawl.frontier("recheck", site.host) == {"due": 10}  # with our guess at a sitemap

        latest = {row["url"]: row for row in exported(crawl, "--latest")}
        live = ["/", "/same", "/text", "/cut", "/get", "/menu", "/fresh"]
        assert latest.keys() == set(map(site.url, live))
        menu = latest[site.url("/menu")]
        assert menu["links"] == [site.url("/same")]
        assert menu["fetch_id"] == first.items[site.url("/menu")]["fetch_id"]


def test_withheld_counts_the_pages_that_are_copies_now(tmp_path_factory):
    with own_crawl(tmp_path_factory) as own:
        crawl, site = own.crawl, own.web.site("copies.test")
        paths = [f"/item/{n}" for n in range(5)]
        site.page("/", paths)
        for path in paths:
            site[path] = article("one")
        assert "4 pages not handed on, as duplicates" in night(crawl, [site.url()]).output

        changed, gone, *_ = (e["url"][-7:] for e in own.events() if "duplicate_of" in e)
        site[changed], site[gone] = article("other"), faults.status(404)
        second = night(crawl, [site.url()], "-a", "recheck=true").output
        assert f"2 pages not handed on, as duplicates: {site.url('/item/*')[7:]}\n" in second

        third = night(crawl, [site.url()], "-a", "recheck=true", DEDUPE_MODE="off")
        assert len(third.items) == 2
        assert "Withheld" not in third.output and "Gone" not in third.output


@pytest.mark.parametrize("way", ["reset", "fresh"])
def test_a_crawl_made_anew_withdraws_what_it_has_searched_for_in_vain(tmp_path_factory, way):
    with own_crawl(tmp_path_factory) as own:
        crawl, site, other = own.crawl, own.web.site("a.test"), own.web.site("b.test")
        site.page("/", ["/kept", "/unlinked", "/dead", "/hub", "/secret"])
        site.page("/hub", ["/behind"])
        site.page("/unlinked", ["/child"])
        for path in ("/kept", "/dead", "/behind", "/child", "/secret"):
            site.page(path)
        before = night(crawl, [site.url(), other.page("/")])

        site.page("/", ["/kept", "/dead", "/hub", "/secret"])
        site["/dead"], site["/hub"] = faults.status(410), faults.status(500)
        site.page("/secret", head='<meta name="robots" content="noindex">')
        if way == "reset":
            crawl.frontier("reset", "--yes")
        after = night(crawl, [site.url()], **({"CRAWL_RERUN": "fresh"} if way == "fresh" else {}))
        kept = site.url("/kept")
        assert after.items[kept]["fetch_id"] != before.items[kept]["fetch_id"]
        assert "2 new, 0 changed, 4 gone" in after.output
        assert f"{site.url('/child')} (not-in-crawl)\n" in after.output
        assert "2 pages of the earlier crawl neither found nor withdrawn" in after.output

        site.page("/hub")
        assert "1 new, 0 changed, 1 gone" in night(crawl, [site.url()], "-a", "recheck=1").output
        gone = [(row["url"], row["reason"]) for row in exported(crawl) if row["change"] == "gone"]
        reasons = dict.fromkeys(["/unlinked", "/child", "/behind"], "not-in-crawl")
        reasons |= {"/dead": "not-found", "/secret": "noindex"}
        assert sorted(gone) == sorted((site.url(path), why) for path, why in reasons.items())
        if way == "reset":
            crawl.scrapy("frontier", "rebuild", "--replace").succeed()
            crawl.scrapy("frontier", "verify").succeed()
