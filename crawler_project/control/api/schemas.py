"""The bodies of requests, and the answers that only the API gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from crawler_project.archive.records import Change
from crawler_project.archive.records import Reason as GoneReason
from crawler_project.control.operations.actions import MAX_REASON_CHARACTERS
from crawler_project.control.operations.hosts import MAX_LIMIT
from crawler_project.control.operations.seeds import MAX_PRIORITY, MAX_REJECTIONS
from crawler_project.frontier.operator.blocks import Block
from crawler_project.frontier.operator.hosts import Host
from crawler_project.frontier.rules import MAX_CONCURRENCY
from crawler_project.items import RenderMode
from crawler_project.parse.dates import DAY_SECONDS

Limit = Annotated[int, Field(ge=0, le=MAX_LIMIT)]


class Body(BaseModel):
    """A misspelt field is an error, and not a rule that silently does nothing."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Hints(Body):
    addresses: list[str] = Field(max_length=MAX_REJECTIONS, examples=[["https://example.org/"]])


class Seeds(Hints):
    priority: float | None = Field(
        None, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="Higher goes sooner."
    )
    split: bool = Field(
        default=False, description="Each text may list several addresses, as on the command line."
    )


class Rules(Body):
    pause_seconds: float | None = Field(None, ge=0, le=DAY_SECONDS)
    concurrency: int | None = Field(
        None, ge=1, le=MAX_CONCURRENCY, description="Requests at once, if the host has agreed."
    )
    render: RenderMode | None = Field(None, description="Which pages a browser renders.")
    page_limit: Limit | None = Field(None, description="New pages in 30 days.")
    depth_limit: Limit | None = Field(None, description="Links from a seed, for new URLs.")
    traps: bool | None = Field(None, description="Whether the learned trap rules apply.")


class Reason(Body):
    reason: str = Field("", max_length=MAX_REASON_CHARACTERS)


class Exclusion(Body):
    pattern: str = Field(examples=["example.org/search?", "/*.pdf$"])


class Recheck(Body):
    host: str | None = None


class Retry(Body):
    host: str | None = None
    now: bool = Field(default=False, description="Also end the host's back-off after errors.")


@dataclass(frozen=True)
class Problem:
    detail: str
    field: str | None


@dataclass(frozen=True, kw_only=True)
class FeedPage:
    id: int
    address: str
    fetched: str
    status: int
    fetch_id: str
    change: Change
    reason: GoneReason | None  # why it is gone
    moved_to: str | None
    duplicate_of: str | None
    content: str  # the path of the body
    text: str  # the path of its title, text and links


@dataclass(frozen=True)
class FeedPages:
    pages: list[FeedPage]
    next_after: int
    next_before: int | None  # for older entries, if these are newest first
    more: bool  # the call stopped before the end, so ask again even if it found nothing


class PageText(BaseModel):
    """The last three are there only on request."""

    title: str
    text: str
    links: list[str]
    markdown: str = ""
    metadata: dict[str, Any] | None = None
    anchors: list[dict[str, Any]] = []


@dataclass(frozen=True)
class Hosts:
    hosts: list[Host]


@dataclass(frozen=True)
class Blocks:
    blocks: list[Block]
    all_crawls: list[Block]  # those that hold for every crawl of this Redis


@dataclass(frozen=True)
class Exclusions:
    patterns: list[str]


@dataclass(frozen=True)
class Queued:
    queued: int


@dataclass(frozen=True)
class Due:
    due: int
