"""Archives one site, or one folder of it, to WARC files.

scrapy runspider examples/site_archive.py -a seeds=https://example.org/docs/
"""

from crawler_project.spiders import FrontierSpider


class SiteArchive(FrontierSpider):
    name = "site-archive"
    scope = "prefix"
    deny = (r"/log(in|out)\b", r"[?&]print=")
