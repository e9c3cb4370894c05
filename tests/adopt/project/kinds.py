"""Scrapy's and scrapy-redis's other kinds of spider."""

import asyncio
import os
import signal
from pathlib import Path

import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider


class Ruled(CrawlSpider):
    name = "ruled"
    download_delay = 0.3
    rules = (Rule(LinkExtractor(allow="/page/"), callback="found", follow=True),)

    def __init__(self, url, **arguments):
        super().__init__(start_urls=[url], **arguments)

    def found(self, response):
        yield {"url": response.url}


class Mapped(SitemapSpider):
    name = "mapped"

    def __init__(self, url, **arguments):
        super().__init__(sitemap_urls=[url], **arguments)

    def parse(self, response):
        yield {"url": response.url}


class Fed(RedisSpider):
    name = "fed"

    def make_request_from_data(self, data):
        if data.endswith(b"/fatal") and not Path("died").exists():
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().make_request_from_data(data)

    def parse(self, response):
        yield {"url": response.url, "job": response.meta.get("job")}


class FedRuled(RedisCrawlSpider):
    name = "fed-ruled"
    redis_key = "inbox:{%(name)s}"
    rules = Ruled.rules
    found = Ruled.found


class Crashing(scrapy.Spider):
    """Dies once, after its page's requests are in the frontier and before the page's ack."""

    name = "crashing"

    async def start(self):
        yield scrapy.Request(self.url)

    async def parse(self, response):
        for _ in range(2):
            yield response.follow("/child", self.child, dont_filter=True)
        if not Path("died").exists():
            Path("died").touch()
            while not self.crawler.stats.get_value("frontier/admitted", 0) >= 3:
                await asyncio.sleep(0)
            os.kill(os.getpid(), signal.SIGKILL)

    def child(self, response):
        yield {"url": response.url}


class Gallery(scrapy.Spider):
    name = "gallery"
    custom_settings = {  # noqa: RUF012
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": "files",
    }

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield {"file_urls": response.css("a::attr(href)").getall()}


class Contracted(scrapy.Spider):
    name = "contracted"

    def parse(self, response):
        yield {"title": response.css("title::text").get()}

    parse.__doc__ = f"""
        @url {os.environ.get("CONTRACT_URL")}
        @returns items 1 1
        @scrapes title
        """


class Endless(scrapy.Spider):
    """Once told to go, it writes a byte for each start request."""

    name = "endless"

    async def start(self):
        with Path("tally").open("wb", buffering=0) as tally:
            while not Path("go").exists():
                await asyncio.sleep(0.02)
            while tally.write(b"."):
                yield scrapy.Request(f"{self.url}{tally.tell()}")


class Album(Gallery):
    name = "album"
    custom_settings = {  # noqa: RUF012
        "ITEM_PIPELINES": {"scrapy.pipelines.images.ImagesPipeline": 1},
        "IMAGES_STORE": "images",
        "MEDIA_ALLOW_REDIRECTS": True,
    }

    def parse(self, response):
        yield {"image_urls": response.css("a::attr(href)").getall()}
