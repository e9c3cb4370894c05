"""The peers: a CrawlSpider that only follows links, on Scrapy's scheduler or scrapy-redis's.

They start as we do: connected to every host by a request for its robots.txt, and with the menu
pages in their seen set. They keep no pause, check no certificate and store nothing.
"""

import json
import sys

from scrapy import Request
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor
from scrapy.resolver import CachingThreadedResolver
from scrapy.spiders import CrawlSpider, Rule
from twisted.internet import defer

from benchmarks.speed.corpus import path_of
from benchmarks.speed.sites import MENU_PAGES, Layout, name_of

# What Scrapy's manual recommends for broad crawls, but for a short DOWNLOAD_TIMEOUT: the web
# holds answers back around the measurement.
BROAD_CRAWL = {
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
    "CONCURRENT_REQUESTS": 100,
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "LOG_LEVEL": "INFO",
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "REDIRECT_ENABLED": False,
    "DEPTH_PRIORITY": 1,
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
}
WITH_REDIS = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
}
_ADDRESSES: dict[str, str] = {}


class TableResolver(CachingThreadedResolver):
    """Knows the benchmark's names, and never asks the system for another."""

    def getHostByName(self, name, timeout=()):
        return defer.execute(_ADDRESSES.__getitem__, name)


class Follower(CrawlSpider):
    name = "follower"
    rules = (Rule(LinkExtractor()),)
    origins: tuple[str, ...] = ()
    connected = 0

    async def start(self):
        seen = self.crawler.engine.scheduler.df
        for origin in self.origins:
            menu = [Request(origin + path_of(page)) for page in range(MENU_PAGES)]
            if self.settings["REDIS_URL"]:
                seen.server.sadd(seen.key, *map(seen.request_fingerprint, menu))
            else:
                for request in menu:
                    seen.request_seen(request)
        for origin in self.origins:
            yield Request(f"{origin}/robots.txt", self.note_connected)

    def note_connected(self, response):
        self.connected += 1
        if self.connected == len(self.origins):
            for origin in self.origins:
                yield Request(origin + path_of(0), dont_filter=True)


def main(fields: str, port: str, redis_url: str = "") -> None:
    layout = Layout(**json.loads(fields))
    _ADDRESSES.update({name_of(host): layout.address(host) for host in layout.hosts})
    settings = BROAD_CRAWL | {
        "TWISTED_DNS_RESOLVER": TableResolver,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    if redis_url:
        settings |= WITH_REDIS | {"REDIS_URL": redis_url}
    process = AsyncCrawlerProcess(settings)
    process.crawl(Follower, origins=[layout.origin(host, int(port)) for host in layout.hosts])
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
