"""The HTTP API, its metrics and the dashboard. Only `scrapy frontier serve` imports this."""
