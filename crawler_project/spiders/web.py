"""The spider that needs no code."""

from collections.abc import Sequence
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from crawler_project.config import Config
from crawler_project.errors import SetupError
from crawler_project.scheduler.invocation import is_crawl_command, is_inspecting
from crawler_project.scheduler.misspellings import unknown_argument
from crawler_project.scheduler.overrides import name_of
from crawler_project.spiders.frontier import FrontierSpider
from crawler_project.worker.process.joining import Assignment
from crawler_project.worker.process.tuning import skip_last_collection

_ARGUMENTS = list(FrontierSpider.__annotations__)
_KINDS = ("ADDONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES")
_DOWNLOADER, _SPIDER = "scrapy.downloadermiddlewares", "scrapy.spidermiddlewares"
# These serve a spider's own requests. Leaving them out earns 1.7% of a page's CPU in `broad`.
FOR_OWN_REQUESTS = (
    f"{_DOWNLOADER}.offsite.OffsiteMiddleware",
    f"{_DOWNLOADER}.redirect.MetaRefreshMiddleware",
    f"{_DOWNLOADER}.redirect.RedirectMiddleware",
    f"{_DOWNLOADER}.retry.RetryMiddleware",
    f"{_SPIDER}.depth.DepthMiddleware",
    f"{_SPIDER}.httperror.HttpErrorMiddleware",
    f"{_SPIDER}.metacopy.MetaCopyDetectionMiddleware",
    f"{_SPIDER}.referer.RefererMiddleware",
    f"{_SPIDER}.start.StartSpiderMiddleware",
    f"{_SPIDER}.urllength.UrlLengthMiddleware",
)


class WebSpider(FrontierSpider):
    """`scrapy crawl web -a seeds=... [-a scope=...]`"""

    name = "web"
    _unknown_arguments: Sequence[str] = ()

    def frontier_assignment(self, crawl: str, config: Config) -> Assignment:
        for name in self._unknown_arguments:
            raise SetupError(unknown_argument(name, _ARGUMENTS))
        return super().frontier_assignment(crawl, config)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider, settings = super().from_crawler(crawler, *args, **kwargs), crawler.settings
        if cls is WebSpider:  # Scrapyd's own arguments begin with an underscore
            known = (*_ARGUMENTS, "name", "start_urls")
            spider._unknown_arguments = [n for n in kwargs if n not in known and n[:1] != "_"]
        # A subclass, or a project's component, may make requests of its own.
        runs_alone = cls is WebSpider and not _has_own_components(settings)
        if runs_alone and not (settings.frozen or is_inspecting(crawler)):
            for name in ("DOWNLOADER_MIDDLEWARES_BASE", "SPIDER_MIDDLEWARES_BASE"):
                for middleware in settings[name].keys() & FOR_OWN_REQUESTS:
                    del settings[name][middleware]
            if is_crawl_command():
                skip_last_collection()
        return spider


def _has_own_components(settings: BaseSettings) -> bool:
    """Does the project name code of its own, or of a third party, to run beside ours?"""
    return any(
        order is not None and not name_of(component).startswith("crawler_project.")
        for kind in _KINDS
        for component, order in settings[kind].items()
    )
