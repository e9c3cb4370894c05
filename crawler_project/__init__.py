"""A polite, distributed, continuous web crawler, built as a Scrapy extension."""

__version__ = "0.1.0"
