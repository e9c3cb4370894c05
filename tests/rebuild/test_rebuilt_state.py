"""One crawl with a history is lost, and made again into each kind of frontier."""

import shutil
import time
from dataclasses import replace
from datetime import datetime

import pytest

from crawler_project.control.operations import actions, exclusions, hosts
from crawler_project.control.operations.status import status
from crawler_project.control.rebuild.summary import Progress
from crawler_project.errors import SetupError
from crawler_project.testing import Answer, faults, made_up_text
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.process.journaling import orders_in_force
from tests.crawl.support import own_crawl
from tests.rebuild import kit

STORY = made_up_text("story")


def sitemap(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return Answer(f"<urlset>{entries}</urlset>", content_type="application/xml")


def make_sites(web):
    news, shop, busy = (web.site(f"{name}.test") for name in ("news", "shop", "busy"))
    far, never = web.site("far.test"), web.site("never.test")
    paths = ["/tagged", "/edited", "/same", "/removed", "/forbidden", "/story", "/moved", "/draft"]
    news.page("/", [*paths, "/missing", "/denied/by-pattern", "/ads/1", far.url()])
    for path in paths:
        news.page(path, etag=path == "/tagged")
    news.robots(f"User-agent: *\nCrawl-delay: 0.02\nSitemap: {news.url('/map.xml')}")
    news["/map.xml"] = sitemap(news.page("/listed"), shop.page("/listed"))
    news.page("/story", ["/copy", "/near"], text=STORY)
    news.page("/copy", ["/copy", "/near"], text=STORY, title="news.test/story")
    news.page("/near", text=STORY, title="news.test/story")
    news["/moved"] = faults.redirect("/target")
    news.page("/target")
    news.page("/draft", head='<meta name="robots" content="noindex">')
    # A seed's target widens the scope. Its budget leaves most of the shop waiting.
    old = web.site("old-shop.test")
    old["/"] = faults.redirect(shop.url())
    shop.generate(30, fan_out=25)
    busy["/"] = faults.status(503, retry_after=3000)
    never.page("/")
    return news, [news.url(), old.url(), busy.url(), never.url()]


def snapshot(crawl, urls):
    found = {}
    for url, facts in kit.facts_of(crawl, urls).items():
        state = PageState.unpack(facts.page_state, "web")
        found[url] = {
            "state": "done" if facts.state == "due" else facts.state,
            # Its times are now whole milliseconds, and each page is read once more.
            "memory": replace(state, history=None, reading=None),
            "visits": (facts.outcome, facts.visits, facts.failed),
            "origin": (facts.seed, facts.depth, facts.referrer),
            "refusal": facts.refusal if not facts.seen else None,
            "due": facts.next_visit and datetime.fromisoformat(facts.next_visit).timestamp(),
            "priority": facts.priority if facts.state == "waiting" else None,
        }
    return found


@pytest.fixture(scope="module")
def lost(tmp_path_factory):
    with own_crawl(tmp_path_factory) as run:
        crawl, (news, seed_urls) = run.crawl, make_sites(run.web)
        crawl.settings |= kit.QUICK | {"WARC_MAX_BYTES": 6000}

        async def give_orders(session):
            handle = await session.crawl_or_new()
            await actions.block(handle, "never.test", "they asked")
            await actions.block(handle, "news.test", "by mistake")
            await actions.unblock(handle, "news.test")
            await actions.block_everywhere(session, "elsewhere.test", "")
            await hosts.change_host_rules(handle, "shop.test", {"page_limit": 3})
            await exclusions.exclude(handle, "news.test/ads/*")

        run.began = time.time()
        kit.in_session(crawl, give_orders)
        crawl.run(seed_urls, "-a", "deny=by-pattern")
        fetched = [news.url(path) for path in news.paths() if path != "/robots.txt"]
        news.page("/edited", ["/added"], text=made_up_text("second version"))
        news.page("/added")
        news["/removed"] = faults.status(404)
        news["/forbidden"] = faults.status(451)
        crawl.frontier("hint", *fetched)
        crawl.run((), "-a", "deny=by-pattern")
        run.news = news
        run.urls = {site.url(path) for site in run.web.sites for path in site.routes} | {*fetched}
        run.urls |= {news.url("/ads/1"), news.url("/denied/by-pattern")}
        run.before, run.feed = snapshot(crawl, run.urls), kit.feed_of(crawl)
        run.orders = kit.with_crawl(crawl, lambda handle: orders_in_force(handle.frontier))
        run.settings, run.archive = dict(crawl.settings), crawl.folder / "archive"
        shutil.copytree(crawl.crawl_dir / "warc", run.archive)
        yield run


@pytest.fixture
def crawl(lost):
    """With nothing but the archive, and none of the settings that it has saved."""
    crawl = lost.crawl
    crawl.settings = {k: v for k, v in lost.settings.items() if k not in kit.QUICK}
    kit.lose_redis(crawl)
    shutil.rmtree(crawl.crawl_dir)
    shutil.copytree(lost.archive, crawl.crawl_dir / "warc")
    return crawl


def assert_is_as_before(lost, crawl):
    after = snapshot(crawl, lost.urls)
    for url, before in lost.before.items():
        interval = (before["due"] or lost.began) - lost.began
        close = {
            "due": pytest.approx(before["due"], abs=interval / 16),
            "priority": pytest.approx(before["priority"], abs=0.1),
        }
        assert after[url] == before | close, url
    assert kit.with_crawl(crawl, lambda handle: orders_in_force(handle.frontier)) == lost.orders
    again = kit.feed_of(crawl, after=lost.feed[-1].id)
    assert [replace(each, id=0) for each in again] == [replace(each, id=0) for each in lost.feed]
    assert kit.broken_rules(crawl) == {}


def test_the_lost_crawl_has_a_url_of_every_kind(lost):
    outcomes = {each["visits"][0] for each in lost.before.values()}
    assert outcomes >= {"fetched", "not-modified", "duplicate", "gone", "redirected"}
    assert {each["state"] for each in lost.before.values()} == {"done", "waiting", "unseen"}
    assert {entry.change for entry in lost.feed} == {"new", "changed", "gone"}
    assert len(lost.orders) == 4


def test_it_is_rebuilt_in_redis_alone(lost, crawl):
    summary = kit.run_rebuild(crawl, settings={"FRONTIER_LEASE_SECONDS": 600})

    assert summary.losses == []
    assert summary.waiting == sum(each["state"] == "waiting" for each in lost.before.values())
    assert_is_as_before(lost, crawl)
    facts = kit.facts_of(crawl, lost.urls).values()
    by_name = {each.host.host: each.host for each in facts if each.host}
    assert by_name["news.test"].pause_reason == "crawl-delay"
    assert 2800 < by_name["busy.test"].ready_in_seconds < 3000
    assert kit.with_crawl(crawl, lambda handle: handle.frontier.survey()).quiet_seconds > 400


def test_it_is_rebuilt_into_a_database_that_has_outlived_redis(lost, crawl, database_url):
    crawl.settings |= {"FRONTIER_DB": database_url, "FRONTIER_HOT_URLS": 2}
    kit.run_rebuild(crawl)
    kit.lose_redis(crawl)

    summary = kit.run_rebuild(crawl)

    assert any("tables" in note for note in summary.notes)
    tables = kit.in_session(crawl, lambda session: session.database.tables("crawl_"))
    assert len({name.split("_")[1] for name in tables}) == 1
    survey = kit.with_crawl(crawl, lambda handle: handle.frontier.survey())
    assert survey.counts["on-disk"] > survey.waiting / 2
    assert_is_as_before(lost, crawl)


def test_it_is_rebuilt_from_s3(lost, crawl, s3, monkeypatch):
    monkeypatch.setattr("crawler_project.archive.inventory._RANGE_BYTES", 4096)
    client, bucket = s3.client(), s3.bucket("rebuilt")
    for file in lost.archive.iterdir():
        client.put_object(Bucket=bucket, Key=f"run/{file.name}", Body=file.read_bytes())
    shutil.rmtree(crawl.crawl_dir)
    crawl.settings |= s3.settings | {"WARC_STORE": "s3://rebuilt/run"}

    assert kit.run_rebuild(crawl).losses == []
    assert_is_as_before(lost, crawl)


class Interrupting(Progress):
    def __init__(self, stage):
        super().__init__()
        self.stage = stage

    def show(self, stage, done, total, detail=""):
        if stage == self.stage and done > 1:
            raise InterruptedError


def test_an_interrupted_rebuild_keeps_workers_out_and_is_run_again(lost, crawl, tmp_path):
    crawl.settings["FRONTIER_DB"] = f"sqlite:///{tmp_path}/frontier.db"
    for stage in ("Reading", "Loading pages", "Loading links", "Listing files"):
        with pytest.raises(InterruptedError):
            kit.run_rebuild(crawl, Interrupting(stage))
        with pytest.raises(SetupError, match="only partly rebuilt"):
            kit.in_session(crawl, lambda session: session.crawl_or_new())
    assert "rebuild` again" in kit.in_session(crawl, status).advice
    worker = crawl.start()
    assert worker.wait() == 1 and "only partly rebuilt" in worker.output

    kit.run_rebuild(crawl)
    kit.run_rebuild(crawl)

    assert_is_as_before(lost, crawl)
    assert {path.name for path in crawl.crawl_dir.iterdir()} == {"spool", "warc"}


def test_the_rebuilt_crawl_goes_on_where_it_was(lost, crawl, tmp_path):
    crawl.settings |= kit.QUICK | {"FRONTIER_DB": f"sqlite:///{tmp_path}/frontier.db"}
    news, visits = lost.news, lost.web.visits
    kit.run_rebuild(crawl)
    cursor, asked = kit.feed_of(crawl)[-1].id, len(visits)
    news.page("/edited", ["/late-copy"], text=made_up_text("third version"))
    news.page("/late-copy", text=made_up_text("news.test/listed"), title="news.test/listed")
    news["/same"] = faults.status(410)
    news["/story"] = faults.status(404)
    hinted = ["/tagged", "/edited", "/same", "/removed", "/story"]

    async def steer(handle):
        await hosts.change_host_rules(handle, "shop.test", {"page_limit": 5})

    kit.with_crawl(crawl, steer)
    crawl.frontier("hint", *map(news.url, hinted))
    worker = crawl.run()

    assert "earlier crawl" not in worker.output
    new = [visit for visit in visits[asked:] if visit.path != "/robots.txt"]
    on_news = {visit.path: visit.status for visit in new if visit.host == "news.test"}
    assert on_news.keys() == {*hinted, "/late-copy", "/copy", "/near"}
    assert on_news["/tagged"] == 304
    assert [visit.host for visit in new if visit.host != "news.test"] == ["shop.test"] * 2
    entries = [entry for entry in kit.feed_of(crawl, cursor) if "news.test" in entry.address]
    changes = {entry.address.removeprefix(news.origin): entry for entry in entries}
    assert changes.pop("/late-copy").duplicate_of == news.url("/listed")
    (heir,) = changes.keys() & {"/copy", "/near"}
    assert {path: entry.change for path, entry in changes.items()} == {
        "/edited": "changed",
        "/same": "gone",
        "/story": "gone",
        heir: "new",
    }
    assert not {entry.fetch_id for entry in entries} & {entry.fetch_id for entry in lost.feed}
    with pytest.raises(SetupError, match="add --replace"):
        kit.run_rebuild(crawl)


def file_with(lost, crawl, change):
    entry = next(entry for entry in lost.feed if entry.change == change)
    return entry, crawl.crawl_dir / "warc" / entry.record.file


def cut(file, offset):
    file.write_bytes(file.read_bytes()[: offset + 20])


def flip(file, offset):
    data = bytearray(file.read_bytes())
    data[offset + 40] ^= 0xFF
    file.write_bytes(data)


@pytest.mark.parametrize("harm", [cut, flip, lambda file, offset: file.unlink()])
@pytest.mark.parametrize("change", ["changed", "gone"])
def test_a_damaged_file_is_named_and_its_pages_are_queued(lost, crawl, harm, change):
    entry, file = file_with(lost, crawl, change)
    harm(file, entry.record.offset)

    summary = kit.run_rebuild(crawl)

    assert any(file.name in loss for loss in summary.losses)
    facts = kit.facts_of(crawl, [entry.address])[entry.address]
    assert facts.state == "waiting"
    assert bool(PageState.unpack(facts.page_state, "web").text_hash) == (change == "changed")
    feed = kit.feed_of(crawl)
    last = [each for each in feed if each.address == entry.address][-1]
    assert last.change == ("gone" if change == "gone" else "new")
    assert summary.feed_entries == len(feed)

    async def read_all(handle):
        return [handle.reader.read(each.record) for each in feed if each.change != "gone"]

    assert kit.with_crawl(crawl, read_all)
    assert kit.broken_rules(crawl) == {}


def test_a_file_that_has_vanished_with_its_indexes_is_named(lost, crawl):
    edited = next(entry for entry in lost.feed if entry.address.endswith("/edited"))
    for file in (crawl.crawl_dir / "warc").glob(edited.record.file.replace("warc.gz", "*")):
        file.unlink()
    assert any(edited.record.file in loss for loss in kit.run_rebuild(crawl).losses)
    assert kit.broken_rules(crawl) == {}


def test_lost_indexes_are_made_again(lost, crawl):
    store = crawl.crawl_dir / "warc"
    for file in store.glob("*.cdxj"):
        file.unlink()
    for number, file in enumerate(store.glob("*.feed.jsonl.gz")):
        file.write_bytes(file.read_bytes()[:-5]) if number % 2 else file.unlink()

    assert kit.run_rebuild(crawl).losses == []

    assert_is_as_before(lost, crawl)
    for file in lost.archive.glob("*.cdxj"):
        assert (store / file.name).read_bytes() == file.read_bytes()


def test_a_damaged_journal_is_named(lost, crawl):
    store = crawl.crawl_dir / "warc"
    files = [min(store.glob("web.seeds-*")), min(store.glob("web.changes-*"))]
    for file in files:
        file.write_bytes(file.read_bytes()[:-9])
    losses = kit.run_rebuild(crawl).losses
    assert all(any(file.name in loss for loss in losses) for file in files)
