import sys
from collections import Counter

from crawler_project.testing import (
    archived_pages,
    audit,
    faults,
    made_up_text,
    read_warc,
    wait_until,
)

SHORT_LEASE = {"FRONTIER_LEASE_SECONDS": 6, "DOWNLOAD_TIMEOUT": 3}


def test_kill_9_loses_no_page_and_hurries_no_host(web, crawl):
    sites = [web.site() for _ in range(10)]
    urls = {url for site in sites for url in site.generate(14, fan_out=1)}
    for site in sites:
        site.wrap(lambda route: faults.slow(0.05, route))
    seeds = [site.url() for site in sites]
    worker = crawl.start(seeds, **SHORT_LEASE)
    wait_until(lambda: web.served().total() >= 50)
    worker.kill()
    assert set(web.served()) != urls
    crawl.run(seeds, **SHORT_LEASE)
    assert crawl.archived() == urls
    assert audit.too_soon(web.visits, 0.1) == []


def test_ctrl_c_cuts_a_hanging_download_and_the_next_run_goes_on(web, crawl):
    seeds, urls = web.generate(4, 20)
    stuck = web.site("stuck.test")
    urls |= stuck.generate(1)
    stuck["/"] = faults.fail_first(1, faults.hang(), stuck["/"])
    worker = crawl.start([*seeds, stuck.url()], DOWNLOAD_TIMEOUT=600)
    wait_until(lambda: web.served().total() >= 20 and "/" in stuck.paths())
    assert "run the same command to go on" in worker.interrupt().stderr
    assert crawl.archived() == set(web.served()) != urls
    crawl.run()
    assert web.served() == Counter(urls)
    assert audit.too_soon(web.visits, 0.1) == []


def test_files_and_their_indexes_reach_s3(web, crawl, s3):
    seeds, urls = web.generate(3, 4)
    s3.bucket("whole-crawl")
    crawl.run(seeds, WARC_STORE="s3://whole-crawl/run", WARC_MAX_BYTES=8000, **s3.settings)
    client = s3.client()
    keys = [each["Key"] for each in client.list_objects_v2(Bucket="whole-crawl")["Contents"]]
    files = [key for key in keys if key.endswith(".warc.gz")]
    bodies = [client.get_object(Bucket="whole-crawl", Key=key)["Body"].read() for key in files]
    assert archived_pages(record for body in bodies for record in read_warc(body)) == urls
    assert len([key for key in keys if key.endswith(".cdxj")]) == len(files) > 1
    assert not list((crawl.crawl_dir / "spool").rglob("*.warc*"))


def test_many_hosts_are_crawled_under_a_low_limit_on_open_files(web, crawl):
    seeds, urls = web.generate(200, 1, words=50)
    (crawl.folder / "seeds.txt").write_text("\n".join(seeds))
    options = [word for name, value in crawl.settings.items() for word in ("-s", f"{name}={value}")]
    command = 'ulimit -n 128; exec "$@" -m crawler_project crawl web -a seeds=seeds.txt'
    limited = command + "".join(f" '{word}'" for word in options)
    worker = crawl.spawn("sh", "-c", limited, "sh", sys.executable).succeed()
    assert crawl.archived() == urls
    assert "Traceback" not in worker.output


def test_a_dead_worker_s_claim_on_a_text_does_not_withhold_it(web, crawl):
    site = web.site()
    first, second = (site.page(path, text=made_up_text("story")) for path in ("/a", "/b"))
    (crawl.folder / "sudden.py").write_text(
        "import os\nclass Death:\n    def process_item(self, item):\n        os._exit(9)\n"
    )
    between_dedupe_and_warc = '{"sudden.Death": -15}'
    assert crawl.start(first, ITEM_PIPELINES=between_dedupe_and_warc, **SHORT_LEASE).wait() == 9
    site["/a"] = faults.status(410)
    assert crawl.start().wait() == 1
    crawl.run(second, "-o", "pages.jsonl")
    assert [item["url"] for item in crawl.items()] == [second]
