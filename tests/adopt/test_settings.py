"""What the add-on makes of a project's settings. No crawl runs."""

import pytest
import scrapy
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.settings import Settings

from crawler_project import Addon, SetupError
from crawler_project.config import Config


class Plain(scrapy.Spider):
    name = "plain"


def adopt(values, spider=Plain):
    defaults = {"ADDONS": {Addon: 0}, "CRAWL_CONTACT": "me@crawler.test"}
    crawler = Crawler(spider, Settings(defaults | values))
    crawler.addons.load_settings(crawler.settings)
    return crawler


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


def test_the_template_s_settings_pass_in_silence(caplog):
    template = {"ROBOTSTXT_OBEY": True, "CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DOWNLOAD_DELAY": 2}
    crawler = adopt(template)
    assert warnings_in(caplog) == []
    assert Addon.config_of(crawler).politeness_delay == 2
    assert crawler.settings["DOWNLOAD_DELAY"] == 0
    assert crawler.settings["USER_AGENT"].endswith("(+me@crawler.test)")


def test_politeness_delay_outranks_the_download_delay():
    crawler = adopt({"DOWNLOAD_DELAY": 2, "POLITENESS_DELAY": 3})
    assert Addon.config_of(crawler).politeness_delay == 3


def test_a_spider_s_old_attributes_outrank_the_project():
    class Old(Plain):
        download_delay, download_timeout, user_agent = 7, 100, "OldBot/1.0"

    config = Addon.config_of(adopt({"DOWNLOAD_DELAY": 1}, Old))
    assert (config.politeness_delay, config.lease_seconds) == (7, 130)
    assert config.robots_agent.lower() == "oldbot"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROBOTSTXT_OBEY", False),
        ("AUTOTHROTTLE_ENABLED", True),
        ("SCHEDULER", "scrapy_redis.scheduler.Scheduler"),
        ("DUPEFILTER_CLASS", "scrapy.dupefilters.BaseDupeFilter"),
        ("JOBDIR", "job"),
        ("CONCURRENT_REQUESTS_PER_DOMAIN", 8),
        ("DOWNLOAD_SLOTS", {"a.test": {"delay": 0.1}}),
        ("TWISTED_REACTOR", "twisted.internet.epollreactor.EPollReactor"),
        ("DOWNLOAD_HANDLERS", {"https": "scrapy.core.downloader.handlers.http2.H2DownloadHandler"}),
        ("DOWNLOADER_MIDDLEWARES", {"crawler_project.middlewares.robots.RobotsMiddleware": None}),
        ("DOWNLOADER_MIDDLEWARES", {RobotsTxtMiddleware: 100}),
    ],
)
def test_a_setting_that_would_break_a_promise_is_overridden_aloud(caplog, name, value):
    crawler = adopt({name: value})
    (warning,) = warnings_in(caplog)
    assert warning.startswith(f"{name} is overridden: ")
    if name not in ("DUPEFILTER_CLASS", "JOBDIR"):  # which only Scrapy's own scheduler reads
        assert crawler.settings[name] != value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DOWNLOAD_HANDLERS", {"https": "a_browser.Handler"}),
        ("DOWNLOAD_SLOTS", {"a.test": {"delay": 10}}),
        ("REDIS_PORT", "sixty"),
        ("REDIS_PARAMS", "{"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(name, value):
    crawler = adopt({name: value})
    with pytest.raises(SetupError, match=name):
        Addon.config_of(crawler)


def test_a_project_s_user_agent_is_kept_and_the_missing_contact_pointed_out(caplog):
    assert adopt({"USER_AGENT": "MyBot/1"}).settings["USER_AGENT"] == "MyBot/1"
    assert "add (+me@crawler.test) to it" in caplog.text


@pytest.mark.parametrize(
    ("settings", "url", "options"),
    [
        ({}, None, {}),
        ({"REDIS_HOST": "::1", "REDIS_DB": "2"}, "redis://[::1]:6379", {"db": 2}),
        (
            {"REDIS_PORT": 7000, "REDIS_PARAMS": {"ssl": True, "ssl_ca_certs": "ca.pem"}},
            "rediss://localhost:7000",
            {"ssl_ca_certs": "ca.pem"},
        ),
        (
            {"REDIS_URL": "redis://a.test", "REDIS_HOST": "b", "REDIS_PARAMS": {"password": "p"}},
            "redis://a.test",
            {"password": "p"},
        ),
    ],
)
def test_scrapy_redis_s_settings_name_the_server(settings, url, options):
    config = Config.from_settings(settings)
    assert (config.redis_url, config.redis_options) == (url, options)
