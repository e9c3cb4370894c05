import re
from dataclasses import fields
from pathlib import Path

import pytest
from scrapy.settings import Settings

from crawler_project.config import BadSetting, Config


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POLITENESS_DELAY", "-1"),
        ("POLITENESS_DELAY", "nan"),
        ("POLITENESS_IP_RATE", "0"),
        ("POLITENESS_KEY", "ip"),
        ("FRONTIER_LEASE_SECONDS", "30"),
        ("FRONTIER_PARTITIONS", "2.5"),
        ("RECRAWL_MIN_INTERVAL", "1e8"),
        ("CRAWL_CONTINUOUS", "sometimes"),
        ("CRAWL_NAME", "a{b}"),
        ("CRAWL_CONTACT", "me\r\nX-Injected: 1"),
        ("CRAWL_ALLOWED_NETWORKS", "10.0.0.0/8,lan"),
        ("DNS_SERVERS", "dns.test:53"),
        ("DNS_SERVERS", "127.0.0.1:99999"),
        ("REDIS_URL", "localhost:6379"),
        ("WARC_STORE", "s3:///prefix"),
        ("TLS_CA_FILE", __file__),
        ("BUDGET_PAGES", "0"),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(BadSetting, match=name):
        Config.from_settings({name: value})


def test_our_defaults_replace_scrapy_s_unless_a_user_has_spoken():
    config = Config.from_settings(Settings())
    assert (config.download_timeout, config.retry_times, config.lease_seconds) == (30, 3, 60)
    config = Config.from_settings(Settings({"DOWNLOAD_TIMEOUT": 180, "DEPTH_LIMIT": 0}))
    assert (config.download_timeout, config.depth_limit, config.lease_seconds) == (180, 0, 210)


def test_the_robots_name_is_the_product_in_the_user_agent():
    assert Config.from_settings({"USER_AGENT": "MyBot/2.0 (+mail)"}).robots_agent.lower() == "mybot"


def test_every_setting_is_in_the_manual():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    names = {each.name.upper() for each in fields(Config) if "kind" in each.metadata}
    assert names - set(re.findall(r"`([A-Z_]+)`", manual)) == set()
