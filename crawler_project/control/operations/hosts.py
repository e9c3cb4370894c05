"""Checks what an operator asks about a host, and passes it to the frontier."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from crawler_project.control.errors import NotFound
from crawler_project.control.operations.inputs import check_range, read_host
from crawler_project.control.operations.saving import save_change
from crawler_project.control.session import CrawlHandle
from crawler_project.frontier.operator import hosts
from crawler_project.frontier.operator.hosts import Host, HostDetail, HostRules, Sort
from crawler_project.frontier.trap_switch import reopen
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.worker.process.journaling import order

MAX_HOSTS = 100  # each partition ranks no more
MAX_LIMIT = 1_000_000_000


async def leading_hosts(crawl: CrawlHandle, sort: Sort = "waiting", limit: int = 20) -> list[Host]:
    check_range("limit", limit, 1, MAX_HOSTS)
    return await hosts.leading_hosts(crawl.frontier, sort, limit)


async def host_detail(crawl: CrawlHandle, text: str) -> HostDetail:
    name = queue_name(crawl, text)
    if detail := await hosts.host_detail(crawl.frontier, name):
        return detail
    raise unknown_host(crawl, name)


async def change_host_rules(crawl: CrawlHandle, text: str, changes: dict[str, Any]) -> HostRules:
    """Change only the named rules, and return them all. None removes one."""
    name, rules = queue_name(crawl, text), HostRules(**changes)
    check_range("pause_seconds", rules.pause_seconds, 0, int(DAY_SECONDS))
    check_range("page_limit", rules.page_limit, 0, MAX_LIMIT)
    check_range("depth_limit", rules.depth_limit, 0, MAX_LIMIT)
    if not changes:
        return await hosts.host_rules(crawl.frontier, name)
    if removes := None in changes.values():  # which a merge cannot do
        rules = replace(await hosts.host_rules(crawl.frontier, name), **changes)
    if await hosts.set_host_rules(crawl.frontier, name, rules, merge=not removes):
        await reopen(crawl.frontier, name)
    now = await hosts.host_rules(crawl.frontier, name)
    await save_change(crawl, order("rules", name, None if now == HostRules() else asdict(now)))
    await crawl.registry.wake_workers()
    return now


def queue_name(crawl: CrawlHandle, text: str) -> str:
    return crawl.locator.queue_name(read_host(text))


def unknown_host(crawl: CrawlHandle, name: str) -> NotFound:
    return NotFound(f"The crawl '{crawl.name}' has not met the host {name}.")
