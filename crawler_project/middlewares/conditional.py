"""Makes revisits conditional."""

from __future__ import annotations

from scrapy import Request

from crawler_project.middlewares.base import SchedulerPart


class ConditionalMiddleware(SchedulerPart):
    async def process_request(self, request: Request) -> None:
        visit = self.scheduler.visit_of(request)
        if visit is None or not (visit.memory.etag or visit.memory.last_modified):
            return
        memory, archive = visit.memory, self.context.archive
        original = memory.original(visit.lease.url)
        # A duplicate is read whole, since its original may have changed or gone.
        if memory.duplicate_of or not (archive and original and await archive.can_refer(original)):
            return
        visit.conditional = True
        if memory.etag:
            request.headers[b"If-None-Match"] = memory.etag
        if memory.last_modified:
            request.headers[b"If-Modified-Since"] = memory.last_modified
