import contextlib
import shutil
import sys
from pathlib import Path

import pytest

from crawler_project.testing.runner import Crawl
from crawler_project.testing.web import PracticeWeb

THEIR_CODE = Path(__file__).parent / "project"


@pytest.fixture(scope="session")
def their_project(tmp_path_factory):
    """A project from Scrapy's own template, with the add-on line and the spiders in project/."""
    folder = tmp_path_factory.mktemp("their-project")
    with PracticeWeb() as web, Crawl(web, folder) as maker:
        del maker.env["SCRAPY_SETTINGS_MODULE"]
        maker.spawn(sys.executable, "-m", "scrapy", "startproject", "theirs", ".").succeed()
    with (folder / "theirs/settings.py").open("a") as settings:
        settings.write('\nADDONS = {"crawler_project.Addon": 0}\n')
    for file in THEIR_CODE.glob("*.py"):
        shutil.copy(file, folder / "theirs/spiders")
    return folder


@pytest.fixture(scope="session")
def open_project(their_project, tmp_path_factory):
    """Makes a practice web, and a runner for that project in a new folder."""

    @contextlib.contextmanager
    def open_it():
        with PracticeWeb() as web, Crawl(web, tmp_path_factory.mktemp("crawl")) as crawl:
            crawl.env["SCRAPY_SETTINGS_MODULE"] = "theirs.settings"
            crawl.env["PYTHONPATH"] = str(their_project)
            crawl.settings |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
            crawl.settings["LOG_LEVEL"] = "INFO"
            yield web, crawl

    return open_it


@pytest.fixture
def project(open_project):
    with open_project() as opened:
        yield opened
