"""A crawl whose parts are made to fail, and its audit. See docs/failures.md."""
