"""The spider that needs no code."""

from scrapy.settings import BaseSettings

from crawler_project.spiders.frontier import FrontierSpider

_DOWNLOADER, _SPIDER = "scrapy.downloadermiddlewares", "scrapy.spidermiddlewares"
# These serve a spider's own requests. `web` makes none, and each costs time on every page.
_UNUSED = {
    "DOWNLOADER_MIDDLEWARES": [
        f"{_DOWNLOADER}.offsite.OffsiteMiddleware",
        f"{_DOWNLOADER}.redirect.MetaRefreshMiddleware",
        f"{_DOWNLOADER}.redirect.RedirectMiddleware",
        f"{_DOWNLOADER}.retry.RetryMiddleware",
    ],
    "SPIDER_MIDDLEWARES": [
        f"{_SPIDER}.depth.DepthMiddleware",
        f"{_SPIDER}.httperror.HttpErrorMiddleware",
        f"{_SPIDER}.metacopy.MetaCopyDetectionMiddleware",
        f"{_SPIDER}.referer.RefererMiddleware",
        f"{_SPIDER}.start.StartSpiderMiddleware",
        f"{_SPIDER}.urllength.UrlLengthMiddleware",
    ],
}


class WebSpider(FrontierSpider):
    """`scrapy crawl web -a seeds=... [-a scope=...]`"""

    name = "web"

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        if cls is WebSpider:  # a subclass may make requests of its own
            for name, unused in _UNUSED.items():
                settings[name].update(dict.fromkeys(unused), "default")
