import pytest

from crawler_project.testing import free_port
from crawler_project.testing.servers import RedisServer


def last_line_of_refusal(worker):
    assert worker.wait() == 1
    assert "Traceback" not in worker.output
    return worker.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("words", "settings", "expected"),
    [
        (
            [],
            {"DOWNLOAD_TIMEOUT": "soon", "LOG_LEVEL": "DEBUG"},
            "DOWNLOAD_TIMEOUT is 'soon'; make",
        ),
        (["-a", "scope=world"], {}, "scope is 'world'; make it one of"),
        (["-a", "seeds=missing.txt"], {}, "missing.txt"),
        (["-a", "seeds=ftp://a.test/"], {}, "No usable seed (line 1"),
        ([], {"WARC_STORE": "kept.jsonl/warc"}, "WARC_STORE"),
        ([], {"WARC_STORE": "gs://bucket"}, "WARC_STORE has the unknown scheme 'gs'"),
    ],
)
def test_bad_input_ends_the_command_and_touches_nothing(web, crawl, words, settings, expected):
    seeds, _ = web.generate(1, 1)
    (crawl.folder / "kept.jsonl").write_text("earlier output")
    worker = crawl.start(seeds, *words, "-O", "kept.jsonl", **settings)
    assert expected in last_line_of_refusal(worker)
    assert (crawl.folder / "kept.jsonl").read_text() == "earlier output"
    assert web.visits == []


def test_an_unreachable_redis_is_named_without_its_password(crawl):
    worker = crawl.start("a.test", REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}")
    assert "REDIS_URL redis://127.0.0.1" in last_line_of_refusal(worker)
    assert "hunter2" not in worker.output


def test_a_redis_that_may_evict_keys_is_refused(crawl, tmp_path):
    with RedisServer(tmp_path / "redis", "--maxmemory-policy", "allkeys-lru") as server:
        assert "noeviction" in last_line_of_refusal(crawl.start("a.test", REDIS_URL=server.url))


def test_a_run_that_could_fetch_no_seed_says_why(crawl):
    line = last_line_of_refusal(crawl.start("http://no-such-name.test/"))
    assert "no-such-host" in line
    assert "check the spelling" in line


def test_a_seed_typed_as_localhost_opens_that_port_only(web, crawl):
    other = web.site("localhost")
    home = web.site("localhost")
    urls = home.generate(2, links=[other.url()])
    crawl.run(home.url(), CRAWL_ALLOWED_NETWORKS=None)
    assert crawl.archived() == urls
    assert other.visits == []
