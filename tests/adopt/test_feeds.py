"""Feeds are whole and have each item once, whatever became of the workers."""

import csv
import gzip
import json
import shutil
import signal
from xml.etree import ElementTree

from crawler_project.testing import faults, wait_until
from crawler_project.testing.servers import S3Server
from crawler_project.testing.web import Answer

SHORT_LEASE = {"DOWNLOAD_TIMEOUT": 2, "FRONTIER_LEASE_SECONDS": 3}
EARLIER, FOREIGN = b'{"url": "an earlier run"}\n', b'{"url": "another job"}\n'


def shop(web, count, host="shop.test", words=400):
    """Every answer differs from the last. Returns the site, and the `url` of each item."""
    site = web.site(host)
    site.page("/", ["/missing", *(f"/{n}" for n in range(count))])
    site["/missing"] = faults.status(404)
    site.fallback = lambda visit: Answer(f"<p>{len(site.visits)} {'word ' * words}</p>".encode())
    return site, ["start", site.url("/missing"), *(site.url(f"/{n}") for n in range(count))]


def job(crawl, site, *words, **settings):
    arguments = ("-a", f"home={site.url()}", *words)
    return crawl.scrapy("crawl", "keeping", *arguments, **SHORT_LEASE, **settings)


def rows(data, suffix):
    if suffix == ".gz":
        return rows(gzip.decompress(data), ".jsonl")
    if suffix == ".csv":
        return list(csv.DictReader(data.decode().splitlines()))
    if suffix == ".xml":
        return [{each.tag: each.text for each in item} for item in ElementTree.fromstring(data)]
    return json.loads(data) if suffix == ".json" else list(map(json.loads, data.splitlines()))


def urls_in(*paths):
    return sorted(row["url"] for path in paths for row in rows(path.read_bytes(), path.suffix))


def test_every_kind_of_feed_is_whole_after_a_kill_and_a_stop(project):
    web, crawl = project
    # Long enough to fill a file's buffer early, which has 128 KB from Python 3.14 on.
    folder, (site, urls) = crawl.folder, shop(web, 30, words=3000)
    gzipped = ["scrapy.extensions.postprocessing.GzipPlugin"]
    feeds = {
        "appended.jsonl": {"format": "jsonlines"},
        "appended.csv": {"format": "csv"},
        "appended.jsonl.gz": {"format": "jsonlines", "postprocessing": gzipped},
        "new.json": {"format": "json"},
        "replaced.xml": {"format": "xml", "overwrite": True},
        "replaced.jsonl": {"format": "jsonlines", "overwrite": True},
        "products.json": {"format": "json", "item_classes": ["theirs.spiders.keeping.Product"]},
        "timed/%(time)s.json": {"format": "json"},
        "numbered/%(batch_id)d.json": {"format": "json", "batch_item_count": 7},
        "s3://feeds/all.json": {"format": "json"},
        "s3://feeds/batch-%(batch_time)s.json": {"format": "json", "batch_item_count": 4},
    }
    (folder / "appended.jsonl").write_bytes(EARLIER)
    (folder / "replaced.jsonl").write_bytes(EARLIER)
    with S3Server() as s3:
        s3.bucket("feeds")
        s3.client().put_bucket_versioning(
            Bucket="feeds", VersioningConfiguration={"Status": "Enabled"}
        )
        crawl.settings |= {**s3.settings, "FEEDS": json.dumps(feeds)}
        killed = job(crawl, site)
        wait_until(lambda: len(site.visits) > 14)
        wait_until(lambda: (folder / "appended.jsonl").stat().st_size > len(EARLIER))  # it streams
        killed.kill()
        with (folder / "appended.jsonl").open("ab") as file:
            file.write(FOREIGN)
        stopped, asked = job(crawl, site), len(site.visits)
        wait_until(lambda: len(site.visits) > asked + 3)
        stopped.interrupt()
        job(crawl, site).succeed()
        assert len(site.visits) < len(urls) + 10

        versions = s3.client().list_object_versions(Bucket="feeds")["Versions"]
        for key in {each["Key"] for each in versions}:
            s3.client().download_file("feeds", key, str(folder / f"s3-{key}"))
    first_batch = min(each["Key"] for each in versions if each["Key"].startswith("batch"))
    assert sum(each["Key"] == first_batch for each in versions) == 1

    urls.sort()
    assert urls_in(folder / "appended.jsonl") == sorted([*urls, "an earlier run", "another job"])
    assert urls_in(folder / "products.json") == [url for url in urls if "missing" not in url]
    whole = ["appended.csv", "*.gz", "new.json", "replaced.xml", "replaced.jsonl", "s3-all.json"]
    for pattern in (*whole, "timed/*", "numbered/*", "s3-batch-*"):
        assert urls_in(*folder.glob(pattern)) == urls, pattern
    products = [row for row in rows((folder / "new.json").read_bytes(), ".json") if "text" in row]
    seller = {"name": "Åsa", "since": "2020-01-02"}
    assert len(products) == 30
    assert all(
        (row["price"], row["weight"], row["seller"]) == ("2.50 EUR", "1.10", seller)
        for row in products
    )


def test_workers_share_a_file_and_take_over_from_a_dead_one(project, redis_url):
    web, crawl = project
    folder, (site, urls) = crawl.folder, shop(web, 60)
    crawl.settings["REDIS_URL"] = redis_url
    dead = job(crawl, site, "-O", "dead.json")
    wait_until(lambda: len(site.visits) > 16)
    dead.kill()
    workers = [job(crawl, site, "-O", "shared.json", "-O", "shared.csv") for _ in range(2)]
    outputs = [worker.succeed().output for worker in workers]
    assert urls_in(folder / "shared.json") == urls_in(folder / "shared.csv") == sorted(urls)

    stats = crawl.frontier("status")["stats"]
    assert 49 <= stats["shop/products"] <= 63  # the dead worker's last second is not counted
    assert (stats["shop/longest"], stats["shop/version"]) == (len(site.url("/59")), 7)
    assert sum(f"Products: {stats['shop/products']}." in output for output in outputs) >= 1

    crawl.scrapy("frontier", "export", "--items", "-o", "all.csv").succeed()
    assert urls_in(folder / "all.csv") == sorted(urls)
    assert (folder / "all.csv").read_text().count("2.50 EUR") == 60

    assert list(folder.glob("crawl-data/items/*"))
    crawl.scrapy("frontier", "reset", "--yes").succeed()
    assert not list(folder.glob("crawl-data/items/*"))


def test_items_that_lie_on_a_lost_machine_make_the_run_short(project, redis_url):
    web, crawl = project
    site, _ = shop(web, 12)
    crawl.settings["REDIS_URL"] = redis_url
    stopped = job(crawl, site, "-O", "items.jsonl")
    wait_until(lambda: len(site.visits) > 6)
    stopped.interrupt()
    lost = len(urls_in(crawl.folder / "items.jsonl"))
    shutil.rmtree(crawl.folder / "crawl-data")
    resumed = job(crawl, site, "-O", "items.jsonl")
    assert resumed.wait() == 3 and "'finish_reason': 'incomplete'" in resumed.output
    assert f"{lost} items in no feed" in resumed.output
    assert crawl.scrapy("frontier", "export", "--items").wait() == 3


def test_a_job_is_short_if_some_of_its_items_met_no_feed(project):
    web, crawl = project
    site, urls = shop(web, 30)
    stopped = job(crawl, site, "-O", "items.jsonl")
    wait_until(lambda: len(site.visits) > 8)
    stopped.signal(signal.SIGTERM)
    stopped.succeed()
    assert len(urls_in(crawl.folder / "items.jsonl")) < len(urls)
    resumed = job(crawl, site)
    assert resumed.wait() == 3 and "in no feed, since their workers had none" in resumed.output


def test_a_feed_that_cannot_be_written_is_written_by_the_same_command(project):
    web, crawl = project
    site, urls = shop(web, 3)
    (crawl.folder / "out").write_text("a file in place of the folder")
    failed = job(crawl, site, "-o", "out/items.json")
    assert failed.wait() == 1 and "Error: The feeds are not whole: out/items.json" in failed.output
    (crawl.folder / "out").unlink()
    asked = len(site.visits)
    job(crawl, site, "-o", "out/items.json").succeed()
    assert urls_in(crawl.folder / "out/items.json") == sorted(urls) and len(site.visits) == asked

    job(crawl, site).succeed()  # afresh, and with no feed
    assert not list(crawl.folder.glob("crawl-data/items/*"))


def test_the_pages_of_a_run_that_was_killed_follow_those_of_the_run_before(web, crawl):
    first, second = web.site("first.test"), web.site("second.test")
    earlier, urls = first.generate(2), second.generate(20)
    crawl.settings |= {**SHORT_LEASE, "PAGE_FIELDS": "markdown"}
    feeds = {"pages.jsonl": {"format": "jsonl"}, "pages.csv": {"format": "csv", "overwrite": True}}
    crawl.settings["FEEDS"] = json.dumps(feeds)
    crawl.run(first.url())
    killed = crawl.start(second.url())
    wait_until(lambda: len(second.visits) > 12)
    killed.kill()
    crawl.run(second.url())
    assert urls_in(crawl.folder / "pages.jsonl") == sorted(earlier | urls)
    assert urls_in(crawl.folder / "pages.csv") == sorted(urls)
    assert all(page["markdown"] and page["warc"]["file"] for page in crawl.items())
