"""The commands, the HTTP API and the example indexer, on one real crawl."""

import errno
import http.client
import io
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families
from scrapy.cmdline import execute
from scrapy.settings import Settings

from crawler_project.testing import Crawl, PracticeWeb, faults, made_up_text, wait_until
from crawler_project.testing.servers import RedisServer

INDEXER = Path(__file__).parents[2] / "examples" / "indexer.py"
TITLE = "Red \x1b[31m\u202e\x9b tïtle"
TOKEN = "a-token-for-this-test"


class Api:
    def __init__(self, crawl, **settings):
        self.command = crawl.scrapy("frontier", "serve", "--port", 0, "--json", **settings)
        wait_until(lambda: self.command.stdout.endswith("\n"), "the API to listen")
        self.url = self.command.json()["url"]

    def __call__(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.url.split("/")[2], timeout=60)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, data, {"Content-Type": "application/json", **headers})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        is_json = response.body and "json" in response.getheader("Content-Type", "")
        response.json = json.loads(response.body) if is_json else None
        return response

    def pages(self, query=""):
        return self("GET", f"/v1/pages?{query}").json["pages"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Seeds are posted; then one page changes, one goes, and hints have both fetched again."""
    folder = tmp_path_factory.mktemp("faces")
    with PracticeWeb() as web, Crawl(web, folder) as crawl:
        site, same = web.site("shop.test"), made_up_text("same", 300)
        site.robots("User-agent: *\nDisallow: /private\n")
        site.page("/", ["/news", "/old", "/twin1", "/twin2", "/private", "/tag/1"], title=TITLE)
        site.page("/news", text="aardvark " + made_up_text("first", 200))
        site.page("/old", text="dodo " + made_up_text("old", 200))
        site.page("/twin1", text=same)
        site.page("/twin2", text=same)
        api = Api(crawl)
        assert api.pages() == []
        assert api("POST", "/admin/exclusions", {"pattern": "/tag/"}).status == 200
        worker = crawl.start(
            CRAWL_CONTINUOUS=True, WARC_MAX_SECONDS=0.3, WARC_STORE=folder / "kept"
        )
        assert api("POST", "/v1/seeds", {"addresses": [site.url()]}).status == 202
        wait_until(lambda: len(api.pages("duplicates=true")) == 5, "the first pages")
        first = api.pages()
        site.page("/news", text="zebra " + made_up_text("second", 200))
        site["/old"] = faults.status(410)
        hints = {"addresses": [site.url("/news"), site.url("/old")]}
        assert api("POST", "/v1/hints", hints).json["accepted"] == 2
        wait_until(lambda: len(api.pages()) == 6, "the changes")
        worker.interrupt()
        yield SimpleNamespace(crawl=crawl, site=site, api=api, first=first)
        assert "Traceback" not in api.command.interrupt().output


@pytest.fixture
def frontier(run, capfdbinary):
    """`scrapy frontier WORDS` in this process, which saves its start-up."""

    def call(*words, status=0, crawl_dir=run.crawl.crawl_dir):
        argv = ["scrapy", "frontier", *map(str, words), "-s", f"CRAWL_DIR={crawl_dir}"]
        with pytest.raises(SystemExit) as stop:
            execute(argv, Settings())
        out, err = capfdbinary.readouterr()
        assert stop.value.code == status, err
        return json.loads(out) if "--json" in words else (err if status else out).decode()

    return call


def test_the_feed_is_read_by_cursor(run):
    pages, after = [], 0
    while (answer := run.api("GET", f"/v1/pages?after={after}&limit=2").json)["pages"]:
        pages, after = pages + answer["pages"], answer["next_after"]
    assert answer["next_after"] == after == max(page["id"] for page in pages)
    assert pages[:4] == run.first
    changes = {(page["address"], page["change"], page["status"]) for page in pages[4:]}
    assert changes == {(run.site.url("/news"), "changed", 200), (run.site.url("/old"), "gone", 410)}
    assert len({page["fetch_id"] for page in pages}) == 6


def test_a_body_is_served_so_that_no_browser_runs_it(run):
    home = run.first[0]
    content = run.api("GET", home["content"])
    assert content.body == run.site["/"](None).body
    assert content.getheader("Content-Type") == "application/octet-stream"
    assert content.getheader("X-Content-Type-Options") == "nosniff"
    assert content.getheader("Content-Security-Policy").startswith("sandbox")
    assert content.getheader("X-Original-Content-Type").startswith("text/html")
    assert run.site.url("/news") in run.api("GET", home["text"]).json["links"]
    assert run.api("GET", "/v1/pages/7/content").status == 404


def test_a_store_that_is_away_does_not_pass_for_expired_pages(run):
    kept = run.crawl.folder / "kept"
    away = kept.rename(kept.with_name("away"))
    try:
        answers = [run.api("GET", path) for path in ("/v1/pages", run.first[0]["text"])]
    finally:
        away.rename(kept)
    assert [answer.status for answer in answers] == [503, 503]
    assert "WARC_STORE" in answers[0].json["detail"]


def test_the_example_indexer_ends_with_the_current_pages(run, tmp_path):
    def indexer(*words):
        command = [sys.executable, INDEXER, "--api", run.api.url, *words]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    assert indexer() == "Read 7 entries; the index has 3 pages.\n"
    assert indexer() == "Read 0 entries; the index has 3 pages.\n"
    assert indexer("--search", "zebra").startswith(run.site.url("/news"))
    assert indexer("--search", "aardvark") == indexer("--search", "dodo") == ""
    assert indexer("--search", " ") == ""


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("POST", "/v1/seeds", {}, 422, "addresses"),
        ("POST", "/v1/seeds", {"addresses": [7]}, 422, "addresses.0"),
        ("POST", "/v1/seeds", '{"addresses": [], "priority": NaN}', 422, "priority"),
        ("POST", "/v1/seeds", "{", 422, "body"),
        ("POST", "/v1/seeds", b"\xff\xfe\xff", 400, "body"),
        ("PUT", "/v1/hosts/a.test/rules", {"pause": 1}, 422, "pause"),
        ("PUT", "/v1/hosts/a..test/rules", {}, 422, "host"),
        ("PUT", "/admin/blocks/a%20b", {"reason": "x"}, 422, "site"),
        ("PUT", "/admin/blocks/a.test", {"reason": "\x1b[2J"}, 422, "reason"),
        ("POST", "/admin/exclusions", {"pattern": "*"}, 422, "pattern"),
        ("GET", "/v1/pages?limit=0", None, 422, "limit"),
        ("GET", "/v1/urls?address=file:///notes", None, 422, "address"),
    ],
)
def test_a_bad_request_names_its_field(run, method, path, body, status, field):
    answer = run.api(method, path, body)
    assert (answer.status, answer.json["field"]) == (status, field)


def test_a_posted_address_is_never_read_as_a_file(run, tmp_path):
    (tmp_path / "list").write_text("http://a.test/\n")
    answer = run.api("POST", "/v1/seeds", {"addresses": [str(tmp_path / "list"), "\ud800"]})
    assert (answer.status, answer.json["accepted"], len(answer.json["rejected"])) == (202, 0, 2)


def test_the_size_of_a_request_is_limited(run):
    declared = run.api("POST", "/v1/seeds", **{"Content-Length": "2000001"})
    chunked = run.api("POST", "/v1/seeds", iter([b" " * 2_000_001]))
    unread = run.api("PUT", "/admin/pause", **{"Content-Length": "2000001"})
    for answer in (declared, chunked, unread):
        assert (answer.status, answer.json["field"]) == (413, "body")


def test_without_a_token_only_this_machine_s_own_pages_may_call(run):
    assert (
        run.api("GET", "/v1/status", Host="localhost:1", Origin="http://localhost:1").status == 200
    )
    assert run.api("GET", "/v1/status", Host="localhost.other.test").json["field"] == "Host"
    for origin in ("http://other.test", "http://127.0.0.1:1", "null"):
        assert run.api("PUT", "/admin/pause", Origin=origin).status == 403
    assert run.api("GET", "/v1/status").json["paused"] is False


def test_metrics_agree_with_the_status_and_name_no_host(run):
    text = run.api("GET", "/metrics").body.decode()
    values = {
        (sample.name, sample.labels.get("outcome")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    outcomes = run.api("GET", "/v1/status").json["outcomes"]
    assert outcomes == {"fetched": 5, "duplicate": 1, "gone": 2, "robots-denied": 1}
    assert {name: values["crawler_attempts_total", name] for name in outcomes} == outcomes
    assert "shop.test" not in text
    robots = run.api("GET", "/v1/status").json["robots_outcomes"]
    assert robots["robots-fetched"] >= 1
    wait_until(
        lambda: robots in [each["robots_outcomes"] for each in run.api("GET", "/v1/history").json],
        "the charts to have them",
    )


def test_a_token_guards_all_but_health_and_an_outage_is_a_503(crawl, tmp_path):
    crawl.env["API_TOKEN"], bearer = TOKEN, {"Authorization": f"Bearer {TOKEN}"}
    with RedisServer(tmp_path / "redis") as redis:
        api = Api(crawl, REDIS_URL=redis.url)
        document = api("GET", "/openapi.json", **bearer).json
        calls = [(m.upper(), path) for path, methods in document["paths"].items() for m in methods]
        calls += [("GET", path) for path in ("/openapi.json", "/", "/static/api.js", "/static/x")]
        wrong = {"Authorization": f"Bearer {TOKEN[:-1]}é"}
        unguarded = {path for method, path in calls if api(method, path, **wrong).status != 401}
        assert unguarded == {"/healthz", "/", "/static/api.js"}
        seeds = {"addresses": ["a.test"]}
        assert api("POST", "/v1/seeds", seeds, Host="crawl.test", **bearer).status == 202
        redis.kill()
        assert api("GET", "/healthz").status == 503
        assert api("POST", "/v1/seeds", seeds, **bearer).status == 503
        redis.start()
        assert api("POST", "/v1/seeds", seeds, **bearer).status == 202


def test_no_route_fails_on_odd_values(crawl, redis_url):
    api = Api(crawl, REDIS_URL=redis_url)
    assert api("POST", "/v1/seeds", {"addresses": ["a.test"]}).status == 202
    document = api("GET", "/openapi.json").json
    schemas = document["components"]["schemas"]
    odd = ["a.test", "\0", "\ud800", "[", "%", "ß" * 300, "/*$", 0, -1, 1e308, 2**64, ["\ud800\0"]]
    failed = []
    for path, methods in document["paths"].items():
        for (method, route), value in itertools.product(methods.items(), odd):
            text = quote(str(value), safe="", errors="surrogatepass")
            names = [each["name"] for each in route.get("parameters", ()) if each["in"] == "query"]
            calls = [(f"?{name}={text}", None) for name in names] or [("", None)]
            for schema in re.findall(r"schemas/(\w+)", json.dumps(route.get("requestBody"))):
                calls += [("", {name: value}) for name in schemas[schema]["properties"]]
            for query, body in calls:
                target = re.sub(r"{\w+}", "a.test" if body else text, path) + query
                if api(method.upper(), target, body).status >= 500:
                    failed.append((method, target, body))
    assert failed == []


def test_serve_refuses_other_addresses_without_a_token(frontier, monkeypatch, tmp_path):
    monkeypatch.delenv("API_TOKEN", raising=False)
    # Should the check fail, the missing Redis still stops it before it listens.
    no_redis = ("-s", f"REDIS_URL=unix://{tmp_path}/none")
    assert "set API_TOKEN" in frontier("serve", "--host", "0.0.0.0", *no_redis, status=1)
    for token in (" ", "\n", "naïve"):
        monkeypatch.setenv("API_TOKEN", token)
        assert "API_TOKEN is blank or" in frontier("serve", *no_redis, status=1)


def test_both_faces_tell_the_same(run, frontier):
    url = run.site.url("/news")
    told = frontier("explain", url, "--json")
    assert told == run.api("GET", f"/v1/urls?address={url}").json
    assert [version["change"] for version in told["versions"]] == ["changed", "new"]
    assert (told["referrer"], told["visits"]) == (run.site.url(), 2)
    assert told["next_visit"] > told["fetched"]
    assert frontier("hosts", "--json") == run.api("GET", "/v1/hosts").json["hosts"]


def test_tables_are_readable_and_titles_cannot_steer_the_terminal(run, frontier):
    assert "5 fetched" in frontier("status")
    assert "1 excluded" in frontier("status")
    assert frontier("hosts").splitlines()[1].split()[:4] == ["shop.test", "9", "0", "0"]
    host = frontier("hosts", "shop.test")
    assert f"{run.site.origin}: rules" in host
    assert ["Concurrency", "1"] in [line.replace(":", "").split() for line in host.splitlines()]
    assert "Disallow: /private" in frontier("explain", run.site.url("/private"))
    log = frontier("log")
    assert "Red " in log
    assert log.replace("\n", "").isprintable()


def test_output_that_does_not_fit_is_no_traceback(run, frontier, monkeypatch):
    class FullDisk(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    frontier("log")
    assert b"t\\xeftle" in written.getvalue()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(FullDisk()))
    assert frontier("export", status=1) == "export stopped: [Errno 28] No space left on device\n"


def test_get_finds_the_workers_store_and_earlier_versions(run, frontier):
    url = run.site.url("/news")
    assert frontier("get", url).encode() == run.site["/news"](None).body
    (first,) = (page for page in run.first if page["address"] == url)
    assert "aardvark" in frontier("get", url, "--at", first["fetched"], "--json")["text"]
    assert "dodo" in frontier("get", run.site.url("/old"), "--text")
    assert "no capture" in frontier("get", url, "--at", "2001-01-01", status=1)
    assert "no stored answer" in frontier("get", run.site.url("/private"), status=1)


def test_export_is_the_feed_with_its_text(run, frontier):
    exported = [json.loads(line) for line in frontier("export").splitlines()]
    listed = run.api.pages()
    assert [page["fetch_id"] for page in exported] == [page["fetch_id"] for page in listed]
    for page, entry in zip(exported, listed, strict=True):
        assert run.api("GET", entry["text"]).json.items() <= page.items()
    assert len(frontier("export", "--duplicates").splitlines()) == 7
    assert len(frontier("export", "--since", listed[4]["fetched"]).splitlines()) == 2


def test_steering_from_the_terminal(frontier, tmp_path):
    def there(*words, status=0):
        return frontier(*words, status=status, crawl_dir=tmp_path / "data")

    def answering(text, *words, status):
        (tmp_path / "answer").write_text(text)
        kept = os.dup(0)
        with (tmp_path / "answer").open() as answer:
            os.dup2(answer.fileno(), 0)
        try:
            return there(*words, status=status)
        finally:
            os.dup2(kept, 0)
            os.close(kept)

    assert "There is no crawl in" in there("status", status=1)
    assert not (tmp_path / "data").exists()
    (tmp_path / "seeds.txt").write_text("a.test/tag/1\nb.test\nftp://c.test\n")
    added = there("seed", tmp_path / "seeds.txt", "--priority", "-2", "--json")
    assert added["accepted"] == 2
    assert added["rejected"][0]["reason"].endswith(f"(line 3 of {tmp_path / 'seeds.txt'})")
    (tmp_path / "empty.csv").touch()
    assert "There is no address in" in there("seed", tmp_path / "empty.csv", status=1)
    assert "accepted; 'ftp://c.test'" in there("seed", "ftp://c.test", status=1)
    assert "cleared 1 URL" in there("exclude", "/tag/")
    there("rules", "b.test", "--pause", 2.5)
    assert "pause_seconds 2.5, page_limit 9" in there("rules", "b.test", "--page-limit", 9)
    there("block", "b.test", "--reason", "asked")
    assert "still covered" in there("unblock", "www.b.test", status=1)
    assert "Nothing was removed" in answering("", "reset", status=1)
    assert there("block", "--json") == [{"site": "b.test", "reason": "asked"}]
    assert "Removed 'web'" in answering("y\n", "reset", status=0)
    assert "There is no crawl 'web'" in there("hosts", status=1)


def test_other_commands_load_none_of_this():
    code = (
        "import sys, scrapy.cmdline\n"
        "assert 'frontier' in scrapy.cmdline._get_commands_from_entry_points(False)\n"
        "print(*sys.modules)\n"
        "import crawler_project.control.cli.main\n"
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    for_any, for_frontier = (set(line.split()) for line in output.splitlines())
    heavy = {"fastapi", "boto3", "crawler_project.worker.process.worker"}
    assert not for_any & {"redis", "crawler_project.config", *heavy}
    assert not for_frontier & heavy


def test_the_api_steers_and_reads_a_crawl_on_a_cluster(web, crawl, cluster_url):
    seeds, urls = web.generate(hosts=4, pages=3)
    crawl.settings["REDIS_URL"] = cluster_url
    api = Api(crawl)
    blocked = web.site("blocked.test")
    blocked.generate(1)

    assert api("PUT", "/admin/blocks/blocked.test", {"reason": "asked"}).status == 204
    assert api("POST", "/v1/seeds", {"addresses": [*seeds, blocked.url()]}).status == 202
    crawl.run()

    assert {page["address"] for page in api.pages()} == urls
    assert blocked.visits == []
    api.command.interrupt()
