"""Wires the crawler's parts into any Scrapy project: ADDONS = {"crawler_project.Addon": 0}."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

from scrapy import signals
from scrapy.settings import BaseSettings, default_settings

from crawler_project.config import Config
from crawler_project.scheduler import overrides, secret_settings, switched_off
from crawler_project.scheduler.addon_base import AddonBase, is_frontier_spider, is_redis_spider
from crawler_project.scheduler.invocation import is_inspecting, is_starting_crawl_command
from crawler_project.scheduler.misspellings import near_misses
from crawler_project.scheduler.other_handlers import other_handlers
from crawler_project.scheduler.overrides import ABOVE_ALL, HANDLER, name_of
from crawler_project.scheduler.own_process import tune_for_crawling
from crawler_project.scheduler.private_parts import require_private_parts
from crawler_project.scheduler.scrapy_settings import differences
from crawler_project.worker.masked_log import mask_the_log

logger = logging.getLogger(__name__)

_DOWNLOADER = "crawler_project.scheduler.download_handler.HttpDownloader"
_S3_HANDLER = "crawler_project.scheduler.s3_handler.PoliteS3Handler"
_FORMATTER = "crawler_project.scheduler.short_cuts.Formatter"
_STOCK, _OURS = "scrapy.downloadermiddlewares", "crawler_project.middlewares"
_COMPRESSION = f"{_STOCK}.httpcompression.HttpCompressionMiddleware"
_HTTP_AUTH = f"{_STOCK}.httpauth.HttpAuthMiddleware"
# Last, because a clearance is void after a quarter of a second.
_LAST = 100_000
_Components = dict[str, dict[str, Any]]

_FOR_ALL: _Components = {
    "EXTENSIONS": {"crawler_project.scheduler.reactorless.KeepOurHandler": -1, _DOWNLOADER: 0},
    "DOWNLOADER_MIDDLEWARES": {
        _COMPRESSION: None,  # the handler decodes
    },
}
_FOR_CRAWLING: _Components = {
    "EXTENSIONS": {"crawler_project.scheduler.jobs.JobIdentity": 0},
    "DOWNLOADER_MIDDLEWARES": {
        f"{_STOCK}.robotstxt.RobotsTxtMiddleware": None,  # each worker would fetch its own copy
        f"{_OURS}.robots.RobotsMiddleware": 100,
        # After Scrapy's cookies and redirects. Its meta refresh then follows a script's navigation.
        f"{_OURS}.rendering.RenderMiddleware": 585,
        f"{_OURS}.politeness.PolitenessMiddleware": _LAST,
    },
    "SPIDER_MIDDLEWARES": {f"{_OURS}.start.StartMiddleware": -_LAST},
    # First, so that a project's own pipelines see only the pages that are handed on.
    "ITEM_PIPELINES": {"crawler_project.pipelines.warc.WarcPipeline": -10},
}
_FOR_COOKIES: _Components = {
    "DOWNLOADER_MIDDLEWARES": {f"{_OURS}.cookies.SharedCookiesMiddleware": 699}  # Scrapy's: 700
}
_FOR_HTTP_AUTH: _Components = {
    "DOWNLOADER_MIDDLEWARES": {_HTTP_AUTH: None, f"{_OURS}.logins.MetaAuthMiddleware": 300}
}
_FOR_INSPECTING: _Components = {
    "DOWNLOADER_MIDDLEWARES": {
        f"{_STOCK}.robotstxt.RobotsTxtMiddleware": None,
        f"{_OURS}.standalone.StandaloneRobotsMiddleware": 100,
        f"{_OURS}.standalone.StandaloneMiddleware": _LAST,
    }
}
# Our tighter limits suit a crawl of the open web. They would cost an ordinary spider items.
_AS_IN_SCRAPY = ("DEPTH_LIMIT", "DOWNLOAD_MAXSIZE", "REDIRECT_MAX_TIMES", "RETRY_TIMES")


class Addon(AddonBase):
    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        if is_starting_crawl_command():
            tune_for_crawling(settings)

    def update_settings(self, settings: BaseSettings) -> None:
        require_private_parts()
        mask_the_log()
        spider = self.crawler.spider or self.crawler.spidercls
        chooses_pages = is_frontier_spider(spider)
        overrides.adopt_spider_attributes(settings, spider)
        secret_settings.adopt_login_attributes(settings, spider)
        _replace_default_handlers(settings)
        if _switches_off(settings, _COMPRESSION):
            settings.set("COMPRESSION_ENABLED", False, "addon")
        scrapy_meanings = _scrapy_meanings(settings, chooses_pages=chooses_pages)
        settings.setdict(scrapy_meanings, "addon")
        config = self._read(settings)
        if not config.redis_url and is_redis_spider(spider):
            settings.set("REDIS_HOST", "localhost", "addon")  # where scrapy-redis looks
            config = self._read(settings)
        # `scrapy shell` and `fetch` have a spider of this name, unless the project has its own.
        is_ours = chooses_pages or getattr(spider, "name", None) == "default"
        self._config = config = _with_credentials(config, settings, for_seeds_only=is_ours)
        settings.setdict(_defaults(config) | scrapy_meanings, "addon")
        is_crawl = not is_inspecting(self.crawler)
        if is_crawl and (line := differences(settings, chooses_pages=chooses_pages)):
            logger.warning(line)
        for warning in near_misses(settings):
            logger.warning(warning)
        overrides.require_asyncio(settings)
        switched_off.leave_out(settings)
        if not is_crawl:
            self._set_up_inspecting(settings)
        else:
            self._set_up_crawling(settings)

    def _set_up_crawling(self, settings: BaseSettings) -> None:
        config = self._config
        self._error = self._error or overrides.refusal(config)
        if not self._error:
            _warn_of_contact(config)
        is_set = bool(settings.getpriority("ROBOTSTXT_OBEY"))
        self.ignores_robots = is_set and not settings.getbool("ROBOTSTXT_OBEY")
        overrides.override(settings)
        if not settings.getpriority("LOG_FORMATTER"):  # nor has an earlier add-on named one
            settings.set("LOG_FORMATTER", _FORMATTER, "addon")
        _install(settings, _FOR_ALL, _FOR_CRAWLING)
        if not switched_off.is_off(settings, "COOKIES_ENABLED"):
            _install(settings, _FOR_COOKIES)

    def _set_up_inspecting(self, settings: BaseSettings) -> None:
        """Scrapy's own scheduler, so that the crawl's frontier is neither read nor changed."""
        if self._error:
            logger.warning("%s Its default is used.", self._error)
        settings.set("ROBOTSTXT_OBEY", True, "addon")
        for name in ("SCHEDULER", "DUPEFILTER_CLASS"):
            if name_of(settings[name]).startswith(("crawler_project.", "scrapy_redis.")):
                settings.set(name, getattr(default_settings, name), ABOVE_ALL)
        settings.setdict({"DOWNLOAD_DELAY": 0, "JOBDIR": None}, ABOVE_ALL)
        _install(settings, _FOR_ALL, _FOR_INSPECTING)
        if is_redis_spider(spider := self.crawler.spider):
            # It would take start URLs that are meant for the crawl, and wait for more.
            self.crawler.signals.disconnect(spider.spider_idle, signals.spider_idle)  # type: ignore[union-attr]


def _with_credentials(config: Config, settings: BaseSettings, *, for_seeds_only: bool) -> Config:
    """The downloader sends those that Scrapy's middlewares would put on each request."""
    if _switches_off(settings, _HTTP_AUTH):
        config = replace(config, httpauth_user=None, httpauth_pass=None)
    elif config.httpauth_user or config.httpauth_pass:
        _install(settings, _FOR_HTTP_AUTH)
    if for_seeds_only:
        config = replace(config, seed_headers=secret_settings.take_default_secrets(settings))
    return config


def _replace_default_handlers(settings: BaseSettings) -> None:
    """Only the defaults, so that a project, or an add-on that runs later, can name its own."""
    handlers = settings["DOWNLOAD_HANDLERS_BASE"]
    for scheme, ours in {"http": HANDLER, "https": HANDLER, "s3": _S3_HANDLER}.items():
        if handlers.get(scheme) == default_settings.DOWNLOAD_HANDLERS_BASE[scheme]:
            handlers.set(scheme, ours, handlers.getpriority(scheme))


def _switches_off(settings: BaseSettings, middleware: str) -> bool:
    named = settings["DOWNLOADER_MIDDLEWARES"].items()
    return any(name_of(key) == middleware and order is None for key, order in named)


def _scrapy_meanings(settings: BaseSettings, *, chooses_pages: bool) -> dict[str, Any]:
    """The values under which a project behaves as it did without the add-on."""
    names = [] if chooses_pages else [*_AS_IN_SCRAPY]
    if other_handlers(settings):  # a browser opens this many pages
        names.append("CONCURRENT_REQUESTS")
    values = {name: getattr(default_settings, name) for name in names}
    if settings.getpriority("DOWNLOAD_DELAY") and settings.get("POLITENESS_DELAY") is None:
        values["POLITENESS_DELAY"] = settings["DOWNLOAD_DELAY"]
        if not settings.getbool("AUTOTHROTTLE_ENABLED"):
            values["POLITENESS_DELAY_FACTOR"] = 0
    return values


def _defaults(config: Config) -> dict[str, Any]:
    return {
        "USER_AGENT": config.agent,
        "CONCURRENT_REQUESTS": config.concurrent_requests,
        "CONCURRENT_ITEMS": 4,
        "DOWNLOAD_TIMEOUT": config.download_timeout,
        "DOWNLOAD_MAXSIZE": config.download_maxsize,
        "REDIRECT_MAX_TIMES": config.redirect_max_times,
        "RETRY_TIMES": config.retry_times,
        "DEPTH_LIMIT": config.depth_limit,
        "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 20_000_000,
    }


def _install(settings: BaseSettings, *groups: _Components) -> None:
    for group in groups:
        for name, components in group.items():
            for key, theirs in list(settings[name].items()):
                ours = components.get(name_of(key), theirs)
                if name_of(ours) != name_of(theirs):
                    logger.warning(
                        "%s is overridden: the add-on needs %s to be %s.", name, name_of(key), ours
                    )
            settings[name].update(components, ABOVE_ALL)


def _warn_of_contact(config: Config) -> None:
    if not (config.crawl_contact or config.user_agent):
        logger.warning(
            "Site owners cannot reach you: set CRAWL_CONTACT to a URL or a mail address, "
            "which goes into the User-Agent."
        )
    elif config.crawl_contact and config.crawl_contact not in config.agent:
        logger.warning(
            "USER_AGENT is sent as it is, so site owners do not see CRAWL_CONTACT; "
            "add (+%s) to it.",
            config.crawl_contact,
        )
