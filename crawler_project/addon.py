"""Wires the crawler's parts into any Scrapy project: ADDONS = {"crawler_project.Addon": 0}."""

from __future__ import annotations

import logging
import re
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawler_project.config import BadSetting, Config

logger = logging.getLogger(__name__)

_ABOVE_ALL = SETTINGS_PRIORITIES["cmdline"] + 10
_HANDLER = "crawler_project.fetch.handler.DownloadHandler"
_STOCK = "scrapy.downloadermiddlewares"

_COMPONENTS: dict[str, dict[str, Any]] = {
    "DOWNLOADER_MIDDLEWARES": {
        f"{_STOCK}.robotstxt.RobotsTxtMiddleware": None,  # it would bypass the host's clock
        f"{_STOCK}.httpcompression.HttpCompressionMiddleware": None,  # the handler decodes
        "crawler_project.middlewares.robots.RobotsMiddleware": 100,
        "crawler_project.middlewares.traps.TrapMiddleware": 110,
        "crawler_project.middlewares.conditional.ConditionalMiddleware": 980,
        "crawler_project.middlewares.address.AddressMiddleware": 990,
        # Last, because a clearance is void after a quarter of a second.
        "crawler_project.middlewares.politeness.PolitenessMiddleware": 100_000,
    },
    "DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER},
    # First, so that a project's own pipelines see only the pages that are handed on.
    "ITEM_PIPELINES": {
        "crawler_project.pipelines.dedupe.DedupePipeline": -20,
        "crawler_project.pipelines.warc.WarcPipeline": -10,
    },
}
# The frontier keeps the pauses. Any wait of Scrapy's own would come after the clearance.
_REQUIRED: dict[str, Any] = {
    "SCHEDULER": "crawler_project.scheduler.scheduler.FrontierScheduler",
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_SLOTS": {},
    "AUTOTHROTTLE_ENABLED": False,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
}


class Addon:
    def __init__(self) -> None:
        self._config: Config | None = None
        self._error: BadSetting | None = None

    def update_settings(self, settings: BaseSettings) -> None:
        if settings.getpriority("DOWNLOAD_DELAY") and settings.get("POLITENESS_DELAY") is None:
            settings.set("POLITENESS_DELAY", settings["DOWNLOAD_DELAY"], "addon")
        config = self._config = self._read(settings)
        defaults = {
            "USER_AGENT": config.agent,
            "CONCURRENT_REQUESTS": config.concurrent_requests,
            # Each response gets this many tasks, whether it has items or not.
            "CONCURRENT_ITEMS": 4,
            "DOWNLOAD_TIMEOUT": config.download_timeout,
            "DOWNLOAD_MAXSIZE": config.download_maxsize,
            "REDIRECT_MAX_TIMES": config.redirect_max_times,
            "RETRY_TIMES": config.retry_times,
            "DEPTH_LIMIT": config.depth_limit,
            "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 20_000_000,
        }
        settings.setdict(defaults, "addon")
        settings.setdict(_REQUIRED, _ABOVE_ALL)
        for name, components in _COMPONENTS.items():
            settings[name].update(components, _ABOVE_ALL)
        if not (config.crawl_contact or config.user_agent or self._error):
            logger.warning(
                "Site owners cannot reach you: set CRAWL_CONTACT to a URL or a mail address, "
                "which goes into the User-Agent."
            )

    def checked_config(self) -> Config:
        """Raises the first bad setting, once the crawl can end without a traceback."""
        if self._error:
            raise self._error
        assert self._config
        return self._config

    @staticmethod
    def crawl_name(spider_name: str) -> str:
        return re.sub(r"[^\w.-]", "_", spider_name)

    def _read(self, settings: BaseSettings) -> Config:
        """Bad values are put back to their defaults, or Scrapy's own parts would fail on them."""
        mended: set[str] = set()
        while True:
            try:
                return Config.from_settings(settings)
            except BadSetting as error:
                self._error = self._error or error
                if error.name in mended:
                    return Config()
                mended.add(error.name)
                settings.set(error.name, getattr(default_settings, error.name, None), _ABOVE_ALL)
