"""Reads pages back: the feed, one URL's stored page, and a capture's text."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from crawler_project.archive.feed import Found, PageFilter
from crawler_project.archive.reader import Reader, Snapshot
from crawler_project.archive.records import Version, Withdrawal
from crawler_project.control.errors import BadInput, NotFound
from crawler_project.control.operations.explain import url_facts
from crawler_project.control.operations.inputs import quoted, read_host
from crawler_project.control.session import CrawlHandle
from crawler_project.errors import ArchiveError, NotInArchive, StoreError
from crawler_project.items import PAGE_FIELDS, Outcome, Position
from crawler_project.parse.dates import iso_date
from crawler_project.parse.media import content_type, is_binary, is_pdf
from crawler_project.parse.page.html import Document, parse_document
from crawler_project.parse.page.pdf import INSTALL_HINT, UnreadablePdf, can_read_pdf, parse_pdf
from crawler_project.parse.page.selectors import GUESS, Selectors
from crawler_project.parse.routes import with_routes
from crawler_project.parse.setting_kinds import FIELD_NAMES
from crawler_project.policy.outcomes import RENDER_FAILURES
from crawler_project.policy.urls import BadUrl, Normaliser, exact_address
from crawler_project.worker.fetch.links import resolved_links


class UnreadablePage(ArchiveError):
    """A PDF that was a page when it was fetched cannot be read here and now."""


@contextlib.contextmanager
def _missing_file_is_an_error() -> Iterator[None]:
    """A consumer takes "not found" for "expired", and would pass over the page for good."""
    try:
        yield
    except NotInArchive as error:
        raise StoreError(
            f"The feed lists a file that this server cannot see ({str(error).rstrip('.')}); "
            "give it the workers' WARC_STORE."
        ) from None


def read_filter(host: str | None, path: str | None) -> PageFilter:
    """The path is spelt as stored URLs are, so `/café` finds `/caf%C3%A9`."""
    if path and not path.startswith("/"):
        raise BadInput("path", f"{quoted(path)} is not the start of a path; begin it with /.")
    try:
        start = exact_address(f"http://host{path}").path if path else ""
    except BadUrl as error:
        raise BadInput("path", f"{quoted(path or '')} is not a path: {error}.") from None
    return PageFilter(None if host is None else read_host(host), start)


async def feed_entries(
    crawl: CrawlHandle,
    wanted: PageFilter,
    cursor: int,
    limit: int,
    *,
    duplicates: bool,
    backward: bool,
) -> Found:
    with _missing_file_is_an_error():
        if backward or wanted != PageFilter():
            return await crawl.feed.search(wanted, cursor, limit, duplicates, backward=backward)
        entries = await crawl.feed.pages(cursor, limit, duplicates)
    return Found(entries, entries[-1].id if entries else cursor, more=len(entries) == limit)


async def feed_page(crawl: CrawlHandle, page_id: int) -> Snapshot:
    with _missing_file_is_an_error():
        entry = await crawl.feed.entry(page_id)
    if entry is None:
        raise NotFound(f"The feed has no page with the id {page_id}, or it has expired.")
    return await asyncio.to_thread(crawl.reader.read, entry.record)


async def stored_page(crawl: CrawlHandle, text: str, at: float | None = None) -> Snapshot:
    """The last capture with a page in it, up to `at`. Failing that, the last of any kind."""
    facts = await url_facts(crawl, text)
    address, latest = facts.address, crawl.page_state(facts.page_state).last
    if facts.outcome == Outcome.FETCHED and latest is None:
        raise NotFound(
            f"{address.url} was fetched with no archive; set WARC_STORE to keep what is fetched."
        )
    if latest is None:
        raise NotFound(f"{address.url} has no stored answer; `explain` tells why.")
    snapshot = await asyncio.to_thread(_read_version, crawl.reader, latest, at)
    if snapshot is None and at is not None:
        raise NotFound(
            f"The archive has no capture of {address.url} from {iso_date(at)} or before."
        )
    if snapshot is None:
        raise NotFound(
            f"{address.url} is in {latest.file}, which has expired or is not in "
            f"{crawl.reader.store.location} yet."
        )
    return snapshot


def has_body(version: Version) -> bool:
    """Its own or an earlier capture's, and not that of an error, a bot challenge or a login."""
    is_answered = 200 <= version.status < 300 or version.original is not None
    if version.notes.outcome in RENDER_FAILURES and not version.notes.text_hash:
        return False  # an earlier version was better
    return is_answered and version.notes.outcome not in (Outcome.CHALLENGE, Outcome.LOGIN_PAGE)


def _read_version(reader: Reader, latest: Position, at: float | None) -> Snapshot | None:
    chosen = None
    for version in reader.versions(latest):
        if at is None or version.capture.captured_at <= at:
            if has_body(version):
                return reader.read(version.capture.position)
            chosen = chosen or version
    return reader.read(chosen.capture.position) if chosen else None


def read_field_names(text: str) -> tuple[str, ...]:
    try:
        names = FIELD_NAMES.read(text)
    except ValueError:
        raise BadInput("fields", f"fields is {text!r}; make it {FIELD_NAMES.wanted}.") from None
    return tuple(name for name in PAGE_FIELDS if name in names)


@dataclass(frozen=True)
class PageLink:
    url: str
    text: str  # empty unless the reader has the field `anchors`


@dataclass(frozen=True)
class PageReader:
    """Parses stored pages as the worker parsed them. Its calls block, and raise UnreadablePage."""

    normaliser: Normaliser
    agent: str
    fields: tuple[str, ...] = ()
    selectors: Selectors = GUESS

    def text(self, snapshot: Snapshot) -> dict[str, Any]:
        """`title`, `text`, `links` and the fields. A gone URL's error page is not its text."""
        version, content = snapshot.version, snapshot.content
        headers, is_gone = _body_headers(snapshot), version.notes.change == "gone"
        body = b"" if is_gone else content.body()
        document = Document() if is_gone else self._document(version, headers, body)
        fields: dict[str, Any] = {"markdown": "", "metadata": None, "anchors": []}
        if self.fields and not is_gone:
            from crawler_project.parse.page.fields import read_fields  # slow to load

            fields = read_fields(
                self.fields,
                version.url,
                headers,
                body,
                normaliser=self.normaliser.with_routes,
                referrer=version.notes.referrer,
                usage=version.notes.usage,
                truncated=content.truncated is not None,
                document=document,
                selectors=self.selectors,
            )
        links = [link.url for link in self._links(version.url, document).values()]
        page = {"title": document.title, "text": document.text, "links": links}
        return page | {name: fields[name] for name in self.fields}

    def links(self, snapshot: Snapshot) -> dict[bytes, PageLink]:
        """By key. A page that was withdrawn, as for `noindex`, still has its links."""
        version, body = snapshot.version, snapshot.content.body()
        return self._links(version.url, self._document(version, _body_headers(snapshot), body))

    def exported(self, snapshot: Snapshot) -> dict[str, Any]:
        version, notes = snapshot.version, snapshot.version.notes
        withdrawal = (notes.withdrawal or Withdrawal()) if notes.change == "gone" else None
        return {
            "url": version.url,
            "fetch_id": notes.fetch_id,
            "status": version.status,
            "fetched_at": iso_date(version.capture.captured_at),
            "change": notes.change,
            "reason": withdrawal.reason if withdrawal else None,
            "moved_to": withdrawal.moved_to if withdrawal else None,
            "duplicate_of": notes.listed_as_copy_of,
            **self.text(snapshot),
            "warc": version.capture.position,
        }

    def _document(
        self, version: Version, headers: Sequence[tuple[bytes, bytes]], body: bytes
    ) -> Document:
        declared, url = content_type(headers), version.url
        if is_pdf(version.media_type, body):
            return self._pdf(version, headers, body)
        if version.notes.text_hash is None and is_binary(body, declared):
            return Document()
        tags = [value for name, value in headers if name.lower() == b"x-robots-tag"]
        document = parse_document(
            body,
            declared,
            agent=self.agent,
            robots_headers=tags,
            headers=headers,
            url=url,
            link_text="anchors" in self.fields,
            selectors=self.selectors,
        )
        return with_routes(document, body) if version.notes.conversion else document

    def _pdf(
        self, version: Version, headers: Sequence[tuple[bytes, bytes]], body: bytes
    ) -> Document:
        cause = INSTALL_HINT
        if can_read_pdf():
            try:
                return parse_pdf(body, agent=self.agent, headers=headers, url=version.url)
            except UnreadablePdf as error:
                cause = str(error)
        if version.notes.text_hash is None:  # the worker had no text of it either
            return Document()
        raise UnreadablePage(f"The text of {version.url} is missing; {cause}.")

    def _links(self, url: str, document: Document) -> dict[bytes, PageLink]:
        normaliser, links = self.normaliser, dict[bytes, PageLink]()
        with contextlib.suppress(BadUrl):
            url = normaliser.resolve(document.base, url).url if document.base else url
        for anchor, address in resolved_links(normaliser, document.anchors, url, document.encoding):
            if address:
                links.setdefault(address.key, PageLink(address.url, anchor.text))
        return links


def _body_headers(snapshot: Snapshot) -> Sequence[tuple[bytes, bytes]]:
    """A revisit record has headers of its own, but those of a 304 do not describe the body."""
    return (snapshot.content if snapshot.version.status == 304 else snapshot.response).headers


def page_reader(crawl: CrawlHandle, fields: str = "") -> PageReader:
    return PageReader(
        crawl.normaliser,
        crawl.config.robots_agent,
        read_field_names(fields),
        crawl.config.selectors,
    )
