from crawler_project.spiders.frontier import FrontierSpider


class WebSpider(FrontierSpider):
    """`scrapy crawl web -a seeds=... [-a scope=...]`"""

    name = "web"
