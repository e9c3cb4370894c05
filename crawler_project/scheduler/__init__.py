"""The frontier in Redis, and the Scrapy scheduler that works through it."""
