"""Runs the tutorial's commands and code as the page has them, but for the site's port."""

import csv
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from crawler_project.testing import wait_until

ROOT = Path(__file__).parents[2]


def test_the_tutorial_does_what_it_says(crawl):
    page = (ROOT / "docs/tutorial.md").read_text()
    shutil.copytree(ROOT / "examples", crawl.folder / "examples")
    shutil.copy(ROOT / "scrapy.cfg", crawl.folder)
    del crawl.env["SCRAPY_SETTINGS_MODULE"]
    crawl.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{crawl.env['PATH']}"

    def commands():
        return "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()

    def start(command):
        return crawl.spawn(*shlex.split(command))

    site = start(commands()[0].replace("8000", "0"))
    wait_until(lambda: site.stdout.endswith("/\n"), "the site")
    page = page.replace("8000", re.search(r":(\d+)/", site.stdout)[1])
    _, first, status, log, explain, resume, get, export, subclass = commands()

    def asked():
        return re.findall(r'"GET (\S+)', site.stderr)

    worker = start(first)
    wait_until(lambda: len(asked()) >= 4, "the first pages")
    looks = [start(command) for command in (status, log, explain)]
    # Ctrl-C comes while they run, so that a slow machine cannot finish the crawl first.
    worker.interrupt()
    shown = [look.succeed().stdout for look in looks]
    assert "waiting" in shown[0].lower()
    assert "fetched" in shown[1]
    assert "Disallow: /drafts" in shown[2]
    assert asked()[0] == "/robots.txt"
    assert len(asked()) < 21

    start(resume).succeed()
    assert len(asked()) == len(set(asked()))
    assert "/drafts" not in asked()

    assert "Add the lentil to the stock." in start(get).succeed().stdout
    start(export).succeed()
    rows = crawl.items()
    assert len(rows) == 21
    for row in rows:
        assert f"# {row['title']}" in row["markdown"]
        assert "Drafts" not in row["text"] + row["markdown"]

    (crawl.folder / "soups.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    refused = re.search(r"`Refused (.*?)`", page)[1]
    assert f"Refused   {refused}" in start(subclass).succeed().output
    soups = list(csv.DictReader((crawl.folder / "soups.csv").read_text().splitlines()))
    assert len(soups) == 5
    assert {"recipe": "Leek soup", "ingredients": "leek,stock"} in soups
