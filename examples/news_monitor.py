"""Watches news sites, and reports each story when it appears or changes.

scrapy runspider examples/news_monitor.py -a seeds=sites.txt -o stories.jsonl
"""

import re

from crawler_project.spiders import FrontierSpider

STORY = re.compile(r"/20\d\d/\d\d/")


class NewsMonitor(FrontierSpider):
    name = "news-monitor"
    scope = "host"
    custom_settings = {  # noqa: RUF012
        "CRAWL_CONTINUOUS": True,
        "RECRAWL_MIN_INTERVAL": 300,
        "RECRAWL_FIRST_INTERVAL": 900,
    }

    def should_follow(self, link):
        return bool(STORY.search(link.url))

    def parse_page(self, page, response):
        if STORY.search(page.url):
            headline = response.css("h1::text").get(page.title)
            yield {"story": page.url, "headline": headline, "record": page.warc}
