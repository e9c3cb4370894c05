"""The verbs of `scrapy frontier`: options in, an operation, text or JSON out."""
