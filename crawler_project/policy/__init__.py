"""Pure decisions. Nothing here knows Scrapy or Redis."""
