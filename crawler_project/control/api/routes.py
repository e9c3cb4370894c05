"""One route for each operation. A docstring here is its text in the OpenAPI document."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from crawler_project.archive.feed import Found
from crawler_project.control.api import schemas
from crawler_project.control.api.history import Sample
from crawler_project.control.api.metrics import StatusCollector
from crawler_project.control.errors import BadInput
from crawler_project.control.operations import (
    actions,
    copy_fields,
    exclusions,
    hosts,
    log,
    pages,
    seeds,
)
from crawler_project.control.operations.explain import Explanation, explain
from crawler_project.control.operations.inputs import quoted, read_host
from crawler_project.control.operations.status import Status, status
from crawler_project.control.session import Session
from crawler_project.errors import Unavailable
from crawler_project.frontier.operator import blocks
from crawler_project.frontier.operator.hosts import HostDetail, HostRules, Sort, host_rules
from crawler_project.frontier.operator.shared_blocks import list_shared_blocks
from crawler_project.items import Outcome
from crawler_project.parse.media import content_type

_RETRY_SECONDS = 1.0
_MAX_ID = 2**53 - 1


def _query_names(dependant: Dependant) -> set[str]:
    own = {field.alias for field in dependant.query_params}
    return own.union(*map(_query_names, dependant.dependencies))


def _check_query(request: Request, known: set[str]) -> None:
    """A misspelt filter is an error, and not an answer that is silently unfiltered."""
    for name in request.query_params:
        if name not in known:
            takes = ", ".join(sorted(known))
            raise BadInput(name[:200], f"There is no parameter {quoted(name)}; this takes {takes}.")
        if len(request.query_params.getlist(name)) > 1:
            raise BadInput(name, f"Give {name} only once.")


class CheckedRoute(APIRoute):
    """Refuses unknown parameters, and retries after a stale connection or a moved slot.

    Every operation is safe to repeat.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = _query_names(self.dependant) | {"crawl"}  # a client may add it to every call

        async def handle_with_retry(request: Request) -> Response:
            _check_query(request, known)
            deadline = time.monotonic() + _RETRY_SECONDS
            while True:
                try:
                    return await handle(request)
                except Unavailable:
                    if time.monotonic() > deadline:
                        raise
                    await asyncio.sleep(0.15)

        return handle_with_retry


async def _session(
    request: Request,
    crawl: Annotated[str | None, Query(description="One of `/v1/crawls`.")] = None,
) -> Session:
    session: Session = await request.app.state.sessions.get(crawl)
    return session


Current = Annotated[Session, Depends(_session)]
PageId = Annotated[int, Path(ge=0, le=_MAX_ID)]
Cursor = Annotated[int | None, Query(ge=0, le=_MAX_ID)]
EventId = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}-[0-9]{1,18}$")]
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Problem, "description": "`field` names the part that is at fault."},
    "503": {"model": schemas.Problem, "description": "Redis or the store does not answer."},
}
router = APIRouter(route_class=CheckedRoute, responses=_PROBLEMS)


@router.post("/v1/seeds", status_code=202, tags=["steering"])
async def add_seeds(session: Current, body: schemas.Seeds) -> seeds.Added:
    """Seeds widen the scope. Posting a waiting URL again with a priority changes its priority."""
    crawl = await session.crawl_or_new()
    addresses = seeds.read_addresses(crawl, body.addresses, split=body.split)
    return await seeds.seed(crawl, addresses, body.priority, typed=False)


@router.post("/v1/hints", status_code=202, tags=["steering"])
async def add_hints(session: Current, body: schemas.Hints) -> seeds.Added:
    """These pages have changed: each is fetched at its host's next turn."""
    crawl = await session.crawl_or_new()
    return await seeds.hint(crawl, seeds.read_addresses(crawl, body.addresses))


@router.put("/v1/hosts/{host}/rules", status_code=204, tags=["steering"])
async def set_rules(session: Current, host: str, body: schemas.Rules) -> None:
    """Replaces the host's rules. The host need not be known yet."""
    host, rules = read_host(host), body.model_dump()
    await hosts.change_host_rules(await session.crawl_or_new(), host, rules)


@router.patch("/v1/hosts/{host}/rules", tags=["steering"])
async def change_rules(session: Current, host: str, body: schemas.Rules) -> HostRules:
    """Changes only the rules that it names, and answers with them all. A null removes one."""
    host, changes = read_host(host), body.model_dump(exclude_unset=True)
    return await hosts.change_host_rules(await session.crawl_or_new(), host, changes)


@router.get("/v1/hosts/{host}/rules", tags=["steering"])
async def get_rules(session: Current, host: str) -> HostRules:
    """A null leaves the crawl's own setting in force."""
    host, crawl = read_host(host), await session.find()
    return (
        await host_rules(crawl.frontier, crawl.locator.queue_name(host)) if crawl else HostRules()
    )


@router.delete("/v1/hosts/{host}/rules", status_code=204, tags=["steering"])
async def delete_rules(session: Current, host: str) -> None:
    host = read_host(host)
    if crawl := await session.find():
        await hosts.change_host_rules(crawl, host, vars(HostRules()))


@router.post("/v1/hosts/{host}/reopen", tags=["steering"])
async def reopen_host(session: Current, host: str) -> schemas.Queued:
    """Undoes the trap rules' verdicts on the host."""
    return schemas.Queued(await actions.reopen(await session.crawl(), host))


@router.put("/v1/hosts/{host}/closed", status_code=204, tags=["steering"])
async def declare_closed(session: Current, host: str) -> None:
    """It is no lock-out: each page that the host refuses is withdrawn, until one opens again."""
    await actions.declare_closed(await session.crawl(), host)


@router.put("/admin/blocks/{site}", status_code=204, tags=["admin"])
async def block_site(session: Current, site: str, body: schemas.Reason | None = None) -> None:
    """Covers subdomains. No download starts after the 204, which may take up to 12 s."""
    site = read_host(site, "site")
    await actions.block(await session.crawl_or_new(), site, body.reason if body else "")


@router.delete("/admin/blocks/{site}", status_code=204, tags=["admin"])
async def unblock_site(session: Current, site: str) -> None:
    """The site's queue goes on where it stopped."""
    site = read_host(site, "site")
    if crawl := await session.find():
        await actions.unblock(crawl, site)


@router.get("/admin/blocks", tags=["admin"])
async def list_blocks(session: Current) -> schemas.Blocks:
    crawl = await session.find()
    own = await blocks.list_blocks(crawl.frontier) if crawl else []
    return schemas.Blocks(own, await list_shared_blocks(session.connection))


@router.post("/admin/exclusions", tags=["admin"])
async def add_exclusion(session: Current, body: schemas.Exclusion) -> exclusions.Excluded:
    """Answers once the matching URLs that were waiting are cleared."""
    return await exclusions.exclude(await session.crawl_or_new(), body.pattern)


@router.delete("/admin/exclusions", tags=["admin"])
async def remove_exclusion(session: Current, pattern: str) -> exclusions.Restored:
    """Queues again the URLs that it stopped."""
    return await exclusions.include(await session.crawl(), pattern)


@router.get("/admin/exclusions", tags=["admin"])
async def list_exclusions(session: Current) -> schemas.Exclusions:
    crawl = await session.find()
    return schemas.Exclusions(await exclusions.list_patterns(crawl) if crawl else [])


@router.post("/admin/retry", tags=["admin"])
async def retry_failed(session: Current, body: schemas.Retry | None = None) -> schemas.Queued:
    """Queues the URLs that were given up: all, or one host's."""
    body = body or schemas.Retry()
    return schemas.Queued(await actions.retry(await session.crawl(), body.host, now=body.now))


@router.post("/admin/recheck", tags=["admin"])
async def recheck(session: Current, body: schemas.Recheck | None = None) -> schemas.Due:
    """Makes every known page and sitemap due: all, or one host's. Counts those that were not."""
    return schemas.Due(await actions.recheck(await session.crawl(), body.host if body else None))


@router.put("/admin/pause", status_code=204, tags=["admin"])
async def pause(session: Current) -> None:
    """No download starts after the 204."""
    await actions.pause(await session.crawl_or_new())


@router.delete("/admin/pause", status_code=204, tags=["admin"])
async def resume(session: Current) -> None:
    if crawl := await session.find():
        await actions.resume(crawl)


@router.get("/v1/pages", tags=["feed"])
async def list_pages(
    session: Current,
    after: Cursor = None,
    before: Cursor = None,
    host: Annotated[str | None, Query(description="Without its subdomains.")] = None,
    path: Annotated[str | None, Query(description="The start of a path, such as /docs/.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    duplicates: bool = False,
    named: Annotated[str | None, Query(alias="crawl", include_in_schema=False)] = None,
) -> schemas.FeedPages:
    """New, changed and gone pages, in the order they became readable. Go on from `next_after`.

    With `before`, or with a filter and no `after`, the newest come first. Go on from `next_before`.
    """
    if after is not None and before is not None:
        raise BadInput("before", "Give after or before, and not both.")
    wanted = pages.read_filter(host, path)
    backward = after is None and (before is not None or bool(host or path))
    cursor = (_MAX_ID if before is None else before) if backward else after or 0
    found = Found([], cursor, more=False)
    if crawl := await session.find():
        found = await pages.feed_entries(
            crawl, wanted, cursor, limit, duplicates=duplicates, backward=backward
        )
    query = f"?{urlencode({'crawl': named})}" if named else ""
    listed = [
        copy_fields(
            schemas.FeedPage, entry, content=f"{link}/content{query}", text=f"{link}/text{query}"
        )
        for entry in found.entries
        for link in [f"/v1/pages/{entry.id}"]
    ]
    if backward:
        return schemas.FeedPages(listed, listed[0].id if listed else 0, found.reached, found.more)
    return schemas.FeedPages(listed, found.reached, None, found.more)


@router.get(
    "/v1/pages/{id}/content",
    tags=["feed"],
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def page_content(session: Current, id: PageId) -> Response:
    """The body, without content coding. Its own type is in `X-Original-Content-Type`."""
    content = (await pages.feed_page(await session.crawl(), id)).content
    media = "".join(c for c in content_type(content.headers)[:200] if " " <= c <= "~").strip()
    # The type, the disposition and the policy each stop a browser from running it.
    headers = {
        "content-disposition": f'attachment; filename="page-{id}.bin"',
        "content-security-policy": "sandbox; default-src 'none'",
        "x-original-content-type": media,
    }
    body = await asyncio.to_thread(content.body)
    return Response(body, media_type="application/octet-stream", headers=headers)


@router.get("/v1/pages/{id}/text", tags=["feed"], response_model_exclude_unset=True)
async def page_text(session: Current, id: PageId, fields: str = "") -> schemas.PageText:
    """Parsed again from the archive. It is empty for a page that is gone.

    `fields` adds any of `markdown`, `metadata` and `anchors`, separated by commas.
    """
    crawl = await session.crawl()
    reader = pages.page_reader(crawl, fields)
    page = await pages.feed_page(crawl, id)
    return schemas.PageText(**await asyncio.to_thread(reader.text, page))


@router.get("/v1/status", tags=["watching"])
async def get_status(session: Current) -> Status:
    return await status(session)


@router.get("/v1/history", tags=["watching"])
async def get_history(
    request: Request, session: Current, after: Annotated[float, Query(ge=0)] = 0
) -> list[Sample]:
    """The main figures of the last 15 minutes that this server has run, after a Unix time."""
    return [sample for sample in request.app.state.history.of(session) if sample.at > after]


@router.get("/v1/hosts", tags=["watching"])
async def list_hosts(
    session: Current,
    sort: Sort = "waiting",
    limit: Annotated[int, Query(ge=1, le=hosts.MAX_HOSTS)] = 20,
) -> schemas.Hosts:
    crawl = await session.find()
    return schemas.Hosts(await hosts.leading_hosts(crawl, sort, limit) if crawl else [])


@router.get("/v1/hosts/{host}", tags=["watching"])
async def get_host(session: Current, host: str) -> HostDetail:
    return await hosts.host_detail(await session.crawl(), host)


@router.get("/v1/urls", tags=["watching"])
async def explain_url(session: Current, address: str) -> Explanation:
    """What became of a URL and why. For one that the crawl has not seen, what would."""
    return await explain(await session.crawl(), address)


@router.get("/v1/log", tags=["watching"])
async def read_log(
    session: Current,
    after: EventId = None,
    before: EventId = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 20,
    host: str | None = None,
    outcome: Outcome | None = None,
) -> log.Events:
    """The attempts after an id; or the latest, if need be before an id."""
    if crawl := await session.find():
        return await log.read_log(
            crawl, after=after, before=before, limit=limit, host=host, outcome=outcome
        )
    return log.Events([], after or log.START)


@router.get("/healthz", tags=["watching"])
async def health(request: Request) -> dict[str, str]:
    """200 while every Redis primary answers."""
    await request.app.state.sessions.default.connection.everywhere("PING")
    return {"status": "ok"}


@router.get(
    "/metrics",
    tags=["watching"],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
async def metrics(session: Current) -> Response:
    """For Prometheus. The figures are the whole crawl's, so scrape one server."""
    text = generate_latest(StatusCollector(await status(session)))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
