import json
import os
import re
import shutil
import signal
import sys
import time

import pytest

from crawler_project.control import supervisor
from crawler_project.control.supervisor import Supervisor
from crawler_project.redis_io.embedded import EmbeddedRedis
from crawler_project.testing import audit, wait_until
from crawler_project.testing.servers import RedisServer


def worker_ids(command):
    return [int(pid) for pid in re.findall(r"has process id (\d+)", command.stderr)]


def test_a_crashed_worker_is_replaced_and_ctrl_c_stops_all(web, crawl):
    seeds, _ = web.generate(hosts=3, pages=1000)
    words = ("frontier", "run", "--workers", 2, "-a", f"seeds={','.join(seeds)}", "--json")
    command = crawl.scrapy(*words, FRONTIER_LEASE_SECONDS=4, DOWNLOAD_TIMEOUT=2)
    wait_until(lambda: command.stderr.count("Added") == 2 and web.served())

    os.kill(worker_ids(command)[0], signal.SIGKILL)
    wait_until(lambda: command.stderr.count("Added") == 3)
    command.interrupt()

    assert json.loads(command.stdout) == {"workers": 2, "restarts": 1, "status": 0}
    assert "Worker 1 was killed by signal 9" in command.stderr
    assert audit.too_soon(web.visits, 0.1) == []
    assert not EmbeddedRedis(crawl.crawl_dir).running


@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_the_default_is_a_worker_for_each_core_that_may_be_used(crawl):
    crawl.wrapper = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    command = crawl.scrapy("frontier", "run", "--spider", "missing", "--json")
    assert command.wait() == 1
    assert command.json()["workers"] == 1


def test_workers_stop_cleanly_when_their_supervisor_is_killed(web, crawl):
    seeds, _ = web.generate(hosts=1, pages=1000)
    command = crawl.scrapy("frontier", "run", "--workers", 1, "-a", f"seeds={seeds[0]}")
    wait_until(web.served)

    command.kill()

    wait_until(lambda: not EmbeddedRedis(crawl.crawl_dir).running)
    assert crawl.archived() == web.served().keys()


def test_after_redis_comes_back_empty_the_next_worker_waits_a_lease(web, crawl, tmp_path):
    seeds, _ = web.generate(hosts=1, pages=1000)
    with RedisServer(tmp_path / "redis") as server, server.client() as client:
        crawl.settings |= {"REDIS_URL": server.url, "FRONTIER_LEASE_SECONDS": 20}
        words = ("frontier", "run", "--workers", 1, "-a", f"seeds={seeds[0]}")
        command = crawl.scrapy(*words, DOWNLOAD_TIMEOUT=2)
        wait_until(web.served)

        client.flushall()
        emptied = time.monotonic()
        wait_until(lambda: sum(visit.url.endswith("/robots.txt") for visit in web.visits) == 2)
        command.interrupt()

    again = [visit for visit in web.visits if visit.url.endswith("/robots.txt")][1]
    assert again.started > emptied + 20
    assert "The crawl is gone from Redis" in command.stderr


def scripted(tmp_path, *ends):
    """A command whose runs end in these ways, one after another."""
    script = (
        "import os, pathlib, sys; runs = pathlib.Path(sys.argv[1]); runs.open('a').write('x'); "
        f"end = {ends}[len(runs.read_text()) - 1]; "
        "os.kill(os.getpid(), -end) if end < 0 else sys.exit(end)"
    )
    return [sys.executable, "-S", "-c", script, str(tmp_path / "runs")]


def test_workers_that_refuse_to_start_are_not_tried_again(capfd):
    keeper = Supervisor([sys.executable, "-S", "-c", "raise SystemExit(1)"], 3)
    assert (keeper.run(), keeper.restarts) == (1, 0)
    assert "No worker can run" in capfd.readouterr().err


def test_refusals_after_a_crash_are_tried_again_but_not_for_ever(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(supervisor, "_FIRST_WAIT_SECONDS", 0.001)
    retry_enabled = Supervisor(scripted(tmp_path, -9, 1, 1, 0), 1)
    assert (retry_enabled.run(), retry_enabled.restarts) == (0, 3)

    (tmp_path / "runs").unlink()
    hopeless = Supervisor(scripted(tmp_path, -9, *[1] * 20), 1)
    assert (hopeless.run(), hopeless.restarts) == (1, 5)
