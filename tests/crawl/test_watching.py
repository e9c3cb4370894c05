import os
import pty
import subprocess
import sys

import pytest

from crawler_project.frontier.messages import Survey
from crawler_project.parse.printable import printable
from crawler_project.worker.process.progress import progress_line


def survey(counts, **figures):
    quiet = dict.fromkeys(
        ["leased", "ready_hosts", "revisit_backlog", "longest_queue_seconds", "quiet_seconds"], 0
    )
    return Survey(counts, **quiet | {"resting_hosts": 2, "paused": False, "busy": ()} | figures)


@pytest.mark.parametrize(
    ("figures", "starved", "ending"),
    [
        ({}, False, "1 min 30 s left or more"),
        ({"longest_queue_seconds": 7200}, False, "2 h 0 min left or more"),
        ({}, True, "1 min 30 s left or more, limited by politeness (2 hosts)"),
        (
            {"limiting_host": "a.test"},
            True,
            "1 min 30 s left or more, limited by politeness to a.test "
            "(DOWNLOAD_SLOTS, if it agrees to more)",
        ),
        ({"paused": True}, True, "1 min 30 s left or more, paused by an operator"),
    ],
)
def test_the_progress_line(figures, starved, ending):
    counts = {"fetched": 5000, "waiting": 1000, "parked-urls/errors": 100}
    line = progress_line(
        survey(counts, **figures), 1200, 10, starved=starved, trouble="", seeds=None
    )
    assert line == f"1,200 pages, 10.0/s, 1,000 waiting, {ending}"


def test_text_from_the_web_cannot_steer_a_terminal():
    assert printable("café\x1b[2J\r\n\x9b") == "café\\x1b[2J\\r\\n\\x9b"


def test_a_terminal_gets_one_live_line_and_a_pipe_gets_periodic_ones(web, crawl):
    seeds, _ = web.generate(2, 25)
    piped = crawl.start(seeds[0], CRAWL_PROGRESS_SECONDS=0.5, CRAWL_DIR="piped")
    ours, theirs = pty.openpty()
    options = [word for name, value in crawl.settings.items() for word in ("-s", f"{name}={value}")]
    command = [sys.executable, "-m", "scrapy", "crawl", "web", "-a", f"seeds={seeds[1]}", *options]
    shown = b""
    with subprocess.Popen(command, cwd=crawl.folder, env=crawl.env, stderr=theirs) as live:
        os.close(theirs)
        while b"Archive" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert live.returncode == 0
    assert shown.count(b"\r\x1b[K") >= 3
    assert b"waiting\r\n" not in shown

    text = piped.succeed().stderr
    assert sum("waiting" in line for line in text.splitlines()) >= 2
    assert "limited by politeness" in text
    assert "\x1b" not in text
