"""Finds the fields of a spider's request that hold a password, whatever their names."""

from __future__ import annotations

from urllib.parse import parse_qsl, quote

from scrapy import FormRequest, Request

from crawler_project.policy.masking import is_page_number, login_fields, mask_url
from crawler_project.policy.urls import Url, exact_address
from crawler_project.values import changed
from crawler_project.worker.fetch.fetch import Fetch
from crawler_project.worker.masked_log import hide_for_a_while

_META_KEY = "_password_fields"  # in `meta`, since another worker may send the request


def form_of(request: Request) -> str:
    """URL-encoded. Empty for a request that cannot be a form."""
    return request.body.decode("latin-1") or request.url.partition("?")[2].partition("#")[0]


def mark_passwords(request: Request, inputs: set[str], page: bytes) -> None:
    """`inputs` are the password inputs of the `page` that led to it."""
    is_form = isinstance(request, FormRequest) or bool(request.body)
    names = tuple(
        name
        for name, value in parse_qsl(form_of(request) if inputs else "")
        if name in inputs and (is_form or not _is_link(name, value, page))
    )
    if names:
        request.meta[_META_KEY] = names
        hide_passwords(request)


def _is_link(name: str, value: str, page: bytes) -> bool:
    """A listing's `?p=2` may share its name with a login box, and masked it would name no page."""
    field = f"{name}={quote(value)}".encode(errors="replace")
    return is_page_number(value) or field in page


def hide_passwords(request: Request) -> None:
    """From this process's log."""
    if names := request.meta.get(_META_KEY):
        for field in form_of(request).split("&"):
            for name, value in parse_qsl(field):
                if name in names:
                    hide_for_a_while(value, field)


def queued_address(request: Request) -> Url:
    """Commands show it, and cannot know the page. Only the stored request has the password."""
    address, names = exact_address(request.url), request.meta.get(_META_KEY)
    return exact_address(mask_url(address.url, names)) if names else address


def restore_address(fetch: Fetch, request: Request) -> None:
    """robots.txt and exclusions must judge the URL that is sent, and not the queued one."""
    if request.meta.get(_META_KEY):
        lease = changed(fetch.lease, address=exact_address(request.url))
        fetch.results = changed(fetch.results, lease=lease)


def mask_referer(request: Request, parent: Request) -> None:
    """It may go to another host, or be archived by a worker that never saw the password."""
    if (names := parent.meta.get(_META_KEY)) and (referer := request.headers.get(b"Referer")):
        request.headers[b"Referer"] = mask_url(referer.decode("latin-1"), names).encode("latin-1")


def secret_fields(request: Request) -> tuple[str, ...]:
    names: tuple[str, ...] = request.meta.get(_META_KEY, ())
    is_get_form = isinstance(request, FormRequest) and not request.body
    return (*names, *login_fields(request.url)) if is_get_form else names
