"""The bundled Scrapy project. docs/settings.md lists what can be set with `-s`."""

BOT_NAME = "crawler_project"
SPIDER_MODULES = ["crawler_project.spiders"]
ADDONS = {"crawler_project.Addon": 0}

# Progress and the summary are shown at any level.
LOG_LEVEL = "WARNING"
FEED_EXPORT_ENCODING = "utf-8"

# A process that reads the whole web should offer nothing more than it needs.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
COOKIES_ENABLED = False
DOWNLOAD_HANDLERS = {"data": None, "file": None, "ftp": None, "s3": None}
