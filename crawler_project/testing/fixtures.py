"""pytest fixtures. Import them in a conftest.py, or name this module in `pytest_plugins`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pytest

from crawler_project.testing.runner import Crawl
from crawler_project.testing.web import PracticeWeb


@pytest.fixture
def web() -> Iterator[PracticeWeb]:
    """An empty practice web."""
    with PracticeWeb() as practice_web:
        yield practice_web


@pytest.fixture
def crawl(web: PracticeWeb, tmp_path: Path) -> Iterator[Crawl]:
    """Runs `scrapy` against `web`, in the test's temporary folder."""
    with Crawl(web, tmp_path) as runner:
        yield runner
