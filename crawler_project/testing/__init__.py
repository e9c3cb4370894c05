"""The practice web and real local servers, for demos, tests and benchmarks."""

from crawler_project.testing import audit, faults
from crawler_project.testing.messages import Answer, Route, Visit, Wire
from crawler_project.testing.pages import html_page, made_up_text
from crawler_project.testing.processes import free_port, wait_until
from crawler_project.testing.runner import Command, Crawl
from crawler_project.testing.sites import Site
from crawler_project.testing.warcs import (
    DamagedArchive,
    Record,
    archived_pages,
    read_archive,
    read_warc,
)
from crawler_project.testing.web import FORBIDDEN_ADDRESS, PracticeWeb

__all__ = [
    "FORBIDDEN_ADDRESS",
    "Answer",
    "Command",
    "Crawl",
    "DamagedArchive",
    "PracticeWeb",
    "Record",
    "Route",
    "Site",
    "Visit",
    "Wire",
    "archived_pages",
    "audit",
    "faults",
    "free_port",
    "html_page",
    "made_up_text",
    "read_archive",
    "read_warc",
    "wait_until",
]
