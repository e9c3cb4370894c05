"""Compares and archives a page, and hands on only those that are new or changed."""

from __future__ import annotations

from typing import Any

from scrapy.exceptions import DropItem

from crawler_project.items import Page
from crawler_project.scheduler.scheduler import SchedulerPart


class WarcPipeline(SchedulerPart):
    async def process_item(self, item: Any) -> Any:
        fetch = self.scheduler.pages.pop(item, None) if isinstance(item, Page) else None
        if fetch and (why_withheld := await fetch.store(item)):
            raise DropItem(why_withheld, log_level="DEBUG")
        return item
