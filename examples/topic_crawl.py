"""Crawls the open web, going first where links and pages speak of a topic.

scrapy runspider examples/topic_crawl.py -a seeds=sites.txt -a topic=glacier -s BUDGET_PAGES=1000
"""

from crawler_project.spiders import FrontierSpider


class TopicCrawl(FrontierSpider):
    name = "topic-crawl"
    scope = "all"
    topic = "glacier"

    def link_priority(self, link, page):
        if self.topic in f"{link.text} {link.url}".lower():
            return 100
        return 10 if self.topic in page.text.lower() else -100

    def parse_page(self, page, response):
        if mentions := page.text.lower().count(self.topic):
            yield {"on_topic": page.url, "mentions": mentions}
