"""`python -m crawler_project ...` is `scrapy ...` with the bundled settings."""

import os

from scrapy.cmdline import execute

if __name__ == "__main__":
    os.environ["SCRAPY_SETTINGS_MODULE"] = "crawler_project.settings"
    execute()
