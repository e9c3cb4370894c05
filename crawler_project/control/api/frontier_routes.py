"""The frontier over HTTP. A docstring here is its text in the OpenAPI document."""

import asyncio
import base64
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field

from crawler_project.client.fetches import max_body_bytes
from crawler_project.client.report import Failure, FetcherReport, header_pairs
from crawler_project.config import Config
from crawler_project.control.api import routes
from crawler_project.control.api.fetchers import PATIENCE_SECONDS, Fetchers
from crawler_project.control.api.guard import MAX_BODY_BYTES, problem
from crawler_project.control.api.routes import CheckedRoute, Current
from crawler_project.control.api.schemas import Body, Hints
from crawler_project.control.errors import BadInput
from crawler_project.control.operations import copy_fields
from crawler_project.control.operations.discovered import admit_discovered
from crawler_project.errors import Unavailable

_ACK_PATH = "/frontier/ack"
_MAX_LEASES = 256
_MAX_WAIT_SECONDS = 10
_ENDED = "The lease has expired, or its page could not be stored; the URL is delivered again."


class LeaseRequest(Body):
    fetcher: str = Field(
        pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,100}$",
        description="Your name, for the records and the log.",
        examples=["my-fetcher"],
    )
    count: int = Field(1, ge=1, le=_MAX_LEASES, description="As many as you can start at once.")
    wait_seconds: float = Field(0, ge=0, le=_MAX_WAIT_SECONDS, description="For the first lease.")


class AckRequest(Body):
    token: str = Field(max_length=100)
    status: int | None = Field(None, ge=200, le=999)
    headers: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = Field(
        [], max_length=1000, description="Each is a name and a value."
    )
    body: str = Field("", description="In base64.")
    decoded: bool = Field(default=False, description="The body's content coding is removed.")
    failure: Failure | None = Field(None, description="Why no response came, or only a part.")
    detail: str = Field("", description="The failure in words.")
    give_back: bool = Field(default=False, description="Queue the URL again, with no attempt.")


@dataclass(frozen=True)
class NewUrls:
    new: int


@dataclass(frozen=True, kw_only=True)
class GrantedLease:
    token: str
    url: str
    address: str  # the IP address that was checked
    fetch_id: str
    seconds_left: float
    headers: dict[str, str]  # to send
    max_bytes: int  # of the body


@dataclass(frozen=True)
class GrantedLeases:
    leases: list[GrantedLease]


def body_limits(config: Config) -> dict[str, int]:
    """The routes that take more than the others. Base64 adds a third, and JSON may escape `/`."""
    return {_ACK_PATH: max_body_bytes(config) * 3 // 2 + MAX_BODY_BYTES}


router = APIRouter(route_class=CheckedRoute, responses=routes.router.responses, tags=["frontier"])


@router.post("/frontier/urls")
async def admit_urls(session: Current, body: Hints) -> NewUrls:
    """Admits URLs as links are admitted: within the scope, the limits and the exclusions."""
    crawl = await session.find()
    return NewUrls(await admit_discovered(crawl, body.addresses) if crawl else 0)


@router.post("/frontier/lease")
async def lease_urls(session: Current, request: Request, body: LeaseRequest) -> GrantedLeases:
    """URLs of hosts whose turn has come. Start one request for each at once, and ack it."""
    fetchers: Fetchers = request.app.state.fetchers
    if (tokens := await fetchers.tokens_for(session)) is None:
        await asyncio.sleep(min(body.wait_seconds, 1))
        return GrantedLeases([])
    leases = await tokens.lease(body.fetcher, body.count, body.wait_seconds)
    return GrantedLeases(
        [
            copy_fields(GrantedLease, lease, token=token, seconds_left=round(lease.seconds_left, 3))
            for token, lease in leases.items()
        ]
    )


@router.post(_ACK_PATH, status_code=204)
async def ack_lease(request: Request, body: AckRequest) -> Response:
    """Ends a lease. The 204 comes once the page is safe; a 409 says that it is fetched again."""
    fetchers: Fetchers = request.app.state.fetchers
    report = _read_report(body)
    if (tokens := fetchers.holder_of(body.token)) is None:
        return problem(409, "This server holds no such lease; it may have expired.", "token")
    if report and len(report.body) > (limit := tokens.issued[body.token].max_bytes):
        cure = 'send that many, with "failure": "too-large"'
        return problem(413, f"The body is over {limit:,} bytes; {cure}.", "body")
    ending = tokens.ack(body.token, report)
    await asyncio.wait([ending], timeout=PATIENCE_SECONDS)
    if not ending.done():
        raise Unavailable("the page is not safe yet")
    if ending.cancelled() or ending.exception() or not ending.result():
        return problem(409, _ENDED, "token")
    return Response(status_code=204)


def _read_report(ack: AckRequest) -> FetcherReport | None:
    if ack.give_back:
        if ack.status or ack.failure or ack.headers or ack.body:
            raise BadInput("give_back", "give_back goes with no response and no failure.")
        return None
    try:
        body = base64.b64decode("".join(ack.body.split()), validate=True)
    except ValueError:
        raise BadInput("body", "body is not base64, with + and / and its padding.") from None
    try:
        return copy_fields(FetcherReport, ack, headers=header_pairs(ack.headers), body=body)
    except ValueError as error:
        raise BadInput("status", str(error)) from None
