"""Archives a page, and hands on only those that are news."""

from __future__ import annotations

from typing import Any

from scrapy.exceptions import DropItem

from crawler_project.items import Page
from crawler_project.middlewares.base import SchedulerPart
from crawler_project.worker.archiving import archive_visit, name_outcome


class WarcPipeline(SchedulerPart):
    """It appends and returns. Waiting for the disk is the ack's business.

    Answers that make no page, such as redirects, are archived when their visit is concluded.
    """

    async def process_item(self, item: Any) -> Any:
        visit = self.scheduler.pages.pop(item, None) if isinstance(item, Page) else None
        if visit is None or visit.reading is None:
            return item
        await archive_visit(self.context, visit, name_outcome(visit))
        if visit.copy:
            raise DropItem(f"a copy of {visit.copy.url}", log_level="DEBUG")
        if visit.reading.noindex:
            raise DropItem("noindex", log_level="DEBUG")
        if not visit.has_news:
            raise DropItem("unchanged", log_level="DEBUG")
        if written := visit.written:
            item.warc = (written.original.capture if written.original else written.capture).position
        return item
