"""The parse stage: a page and its links, a sitemap's entries, or a redirect's target."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from crawler_project.config import Config
from crawler_project.frontier.locator import Locator
from crawler_project.frontier.messages import Entry, UrlLease
from crawler_project.items import Exchange, Outcome, Page
from crawler_project.parse.dates import iso_date
from crawler_project.parse.listings.sitemaps import looks_like_sitemap
from crawler_project.parse.media import (
    PDF_TYPE,
    content_type,
    is_among,
    is_asked_for,
    is_binary,
    is_page_type,
    is_pdf,
    media_type,
)
from crawler_project.parse.page.details import hash_details
from crawler_project.parse.page.html import Document, parse_document
from crawler_project.parse.page.pdf import INSTALL_HINT, UnreadablePdf, can_read_pdf, parse_pdf
from crawler_project.parse.routes import with_routes
from crawler_project.parse.shells import is_shell, is_thin, is_thin_with_scripts
from crawler_project.policy.importance import Target
from crawler_project.policy.lockouts import is_login_page
from crawler_project.policy.outcomes import outcome_of
from crawler_project.policy.urls import Normaliser, Url
from crawler_project.policy.usage import Usage, read_headers, refuses, settled
from crawler_project.values import changed
from crawler_project.worker.fetch.checks import Exclusions
from crawler_project.worker.fetch.links import LinkFilter, LinkHooks
from crawler_project.worker.fetch.page_fields import with_fields
from crawler_project.worker.fetch.redirects import Chain, Redirects
from crawler_project.worker.fetch.repeated_bodies import RepeatedBodies
from crawler_project.worker.fetch.requisites import RequisiteFinder
from crawler_project.worker.fetch.results import Content, Downloaded, Parsed, Results
from crawler_project.worker.fetch.seed_fallbacks import superseded_seeds
from crawler_project.worker.fetch.sitemaps import (
    REST_FACTOR,
    SitemapLoader,
    is_guess,
    usual_sitemap,
)
from crawler_project.worker.fetch.slow_reads import SlowReads

logger = logging.getLogger(__name__)

FEED_SHARE = 0.5  # of the importance of the page that names it
# A slower refresh is a link: the page is there to be read first.
REFRESH_AS_REDIRECT_SECONDS = 5.0
_RECENT_FEEDS = 10_000
_BIG_BODY_BYTES = 500_000
_PDFS_AT_ONCE = 2


class ResponseParser:
    """The one parser of workers, outside fetchers, `rebuild` and `scrapy parse`.

    `add_listed` takes a sitemap's entries piece by piece. `find_referrer` gives a page's referrer
    where its lease does not.
    """

    def __init__(
        self,
        config: Config,
        locator: Locator,
        scope: str | None,
        hooks: LinkHooks,
        exclusions: Exclusions,
        add_listed: Callable[[Sequence[Entry]], Awaitable[None]],
        *,
        follow_sitemaps: bool,
        find_referrer: Callable[[UrlLease], Awaitable[str | None]] | None = None,
        rest_factor: float = REST_FACTOR,
    ) -> None:
        self.normaliser = normaliser = Normaliser(config.url_strip_parameters)
        self.links = links = LinkFilter(
            normaliser,
            locator,
            config.shape_limits,
            exclusions,
            hooks,
            obey_nofollow=config.links_obey_nofollow,
        )
        self.redirects = Redirects(
            normaliser, links, locator.domain, scope, config.redirect_max_times
        )
        self.requisites = RequisiteFinder(
            normaliser, links, self.redirects, config.crawl_content_types, enabled=hooks.requisites
        )
        self._sitemaps = SitemapLoader(links, add_listed, rest_factor)
        self._domain, self._follow_sitemaps = locator.domain, follow_sitemaps
        self._agent, self._find_referrer = config.robots_agent, find_referrer
        self._fields, self._further_types = config.page_fields, config.crawl_content_types
        self._purpose = config.crawl_purpose
        self._detects_logins = config.login_detection
        self.slow_reads, self._bodies = SlowReads(), RepeatedBodies(self.read_document)
        self._selectors, self._scope = config.selectors, scope
        self._pdf_readers = asyncio.Semaphore(_PDFS_AT_ONCE)
        if is_among(PDF_TYPE, self._further_types) and not can_read_pdf():
            logger.warning("PDFs are archived but not read; for their text, %s", INSTALL_HINT)
        # Most sites name the same feed on every page.
        self._recent_feeds: OrderedDict[bytes, None] = OrderedDict()

    async def parse(self, results: Results) -> tuple[Parsed, Page | None]:
        downloaded, parsed, page = results.downloaded, Parsed(), None
        assert downloaded
        if results.lease.kind != "requisite":
            parsed, page = await self._parse_as_named(results, downloaded)
        parsed = self.requisites.add_to(parsed, results, downloaded.exchange)
        if parsed.content and parsed.moved_to:  # it only leads to a page
            parsed = replace(parsed, content=replace(parsed.content, noindex=True))
        if page:
            page.fetch_id = changed(results, parsed=parsed).fetch_id
            page.change = results.page_change
        return parsed, page

    async def _parse_as_named(
        self, results: Results, downloaded: Downloaded
    ) -> tuple[Parsed, Page | None]:
        """A seed also leads to its site's usual sitemap."""
        lease = results.lease
        parsed, page = await self._parse_answer(results, downloaded)
        if not lease.seed:
            return parsed, page
        entries = list(parsed.entries)
        if page and self._follow_sitemaps and not parsed.moved_to:
            entries += self._usual_sitemaps(lease)
        if downloaded.exchange.status and Chain.of(lease).is_fallback:
            # First, so that a redirect back to one of them takes effect.
            entries = superseded_seeds(lease.url) + entries
        return replace(parsed, entries=entries), page

    def _usual_sitemaps(self, lease: UrlLease) -> Iterator[Entry]:
        """A manual in a folder is often built apart from its site, with a sitemap of its own."""
        folders = ["/"] if lease.no_sitemap else []
        own = lease.address.path.partition("?")[0].rpartition("/")[0]
        if own and self._scope == "prefix":
            folders.append(f"{own}/")
        for folder in folders:
            usual = usual_sitemap(lease.address, folder)
            if self.links.passes(Counter(), usual.address, 0, is_page=False):
                yield usual

    async def _parse_answer(
        self, results: Results, downloaded: Downloaded
    ) -> tuple[Parsed, Page | None]:
        lease, exchange = results.lease, downloaded.exchange
        outcome = outcome_of(exchange)
        if outcome is Outcome.REDIRECTED:
            return self.redirects.follow_location(results, exchange), None
        if outcome is Outcome.NOT_MODIFIED and results.checked.conditional:
            known = results.previous.usage
            if (
                results.previous.text_hash
                and settled(known | read_headers(exchange.headers)) != known
            ):
                return Parsed(is_outdated=True, entries=[Entry(lease.address, again=True)]), None
        if not exchange.status or outcome not in (Outcome.FETCHED, Outcome.TOO_LARGE):
            return Parsed(), None
        declared = content_type(exchange.headers)
        media = media_type(declared)
        is_wanted = is_asked_for(media, exchange.body, self._further_types)
        if is_wanted and is_pdf(media, exchange.body) and not is_guess(lease):
            return await self._parse_pdf(results, downloaded)
        is_html = "html" in media
        was_named = lease.kind == "listing" or lease.seed
        may_be_sitemap = was_named or (self._follow_sitemaps and not is_html)
        is_xml_sitemap = may_be_sitemap and looks_like_sitemap(exchange.body)
        if is_xml_sitemap or (was_named and not is_html):
            refused: Counter[str] = Counter()
            has_entries, cut = await self._sitemaps.load(refused, lease, downloaded)
            if has_entries or is_xml_sitemap or lease.kind == "listing":
                cut = cut if has_entries or is_xml_sitemap else None
                detail = "read only in part" if cut else ""
                return Parsed(
                    is_sitemap=True, refused=refused, sitemap_cut=cut, detail=detail
                ), None
        if is_guess(lease):
            return Parsed(outcome=Outcome.SKIPPED_TYPE, detail="there is no sitemap here"), None
        if media and exchange.body and not is_page_type(media):
            detail = f"{media[:100]} is neither a page nor a sitemap"
        elif is_binary(exchange.body, declared):
            detail = "the body is binary data"
        else:
            document = downloaded.document or self._bodies.read(lease.address, exchange)
            if self._detects_logins and self._is_login(results, exchange, document):
                detail = "if it is none, set LOGIN_DETECTION=false"
                return Parsed(outcome=Outcome.LOGIN_PAGE, detail=detail), None
            return await self._parse_page(results, downloaded, document)
        if is_wanted:
            return Parsed(is_file=True), None
        return Parsed(outcome=Outcome.SKIPPED_TYPE, detail=detail), None

    def _is_login(self, results: Results, exchange: Exchange, document: Document) -> bool:
        """In place of a page. One that an anonymous crawl finds by a link is an ordinary page."""
        lease, previous = results.lease, results.previous
        before, was_login = previous.details_hash, previous.refusals > 0 and previous.status == 200
        # A revisit has no hops, though only a redirect may ever have led here.
        was_sent_here = lease.hops > 0 or (was_login and before is None)
        is_suspect = bool(was_sent_here or lease.seed or exchange.secret_headers)
        if not is_suspect and before is None:
            return False
        facts = exchange.body, document.title, document.text, len(document.anchors)
        return is_login_page(lease.url, *facts, was_sent_here=was_sent_here) and (
            is_suspect or before != hash_details(document, lease.url, self.normaliser)
        )

    async def _parse_pdf(
        self, results: Results, downloaded: Downloaded
    ) -> tuple[Parsed, Page | None]:
        exchange, url = downloaded.exchange, results.lease.url
        if exchange.truncated or not can_read_pdf():  # a PDF's index is at its end
            return Parsed(is_file=True), None
        try:
            with self.slow_reads.reading(results.lease.host):
                async with self._pdf_readers:
                    document = await asyncio.to_thread(
                        parse_pdf,
                        exchange.body,
                        agent=self._agent,
                        headers=exchange.headers,
                        url=url,
                    )
        except UnreadablePdf as error:
            return Parsed(outcome=Outcome.UNREADABLE, detail=str(error)), None
        return await self._parse_page(results, downloaded, document)

    def read_document(self, url: str, exchange: Exchange) -> Document:
        tags = [value for name, value in exchange.headers if name.lower() == b"x-robots-tag"]
        document = parse_document(
            exchange.body,
            content_type(exchange.headers),
            agent=self._agent,
            robots_headers=tags,
            headers=exchange.headers,
            url=url,
            link_text=self.links.wants_links or "anchors" in self._fields,
            selectors=self._selectors,
        )
        return document if exchange.render_gaps is None else with_routes(document, exchange.body)

    async def _parse_page(
        self, results: Results, downloaded: Downloaded, document: Document
    ) -> tuple[Parsed, Page]:
        lease, exchange, links = results.lease, downloaded.exchange, self.links
        self.slow_reads.rest_after(lease.host, document)
        is_big = len(exchange.body) > _BIG_BODY_BYTES
        if is_big:
            await asyncio.sleep(0)
        fetched_at = iso_date(downloaded.started_at)
        page = Page(
            lease.url, lease.fetch_id, exchange.status, fetched_at, document.title, document.text
        )
        usage = settled(results.site_usage | document.usage)
        if self._fields:
            page = self._with_fields(
                page, exchange, document, await self._referrer_url(lease), usage
            )
        refused: Counter[str] = Counter()
        entries: list[Entry] = []
        named_base = document.base and links.resolve(Counter(), document.base, lease.url)
        base = named_base.url if named_base else lease.url
        targets, priorities = links.targets(refused, lease, document, base, page)
        canonical = self._other_url(refused, lease, document.canonical, base)
        if canonical and self._domain(canonical.host) != self._domain(lease.address.host):
            canonical = None
        refresh = self._other_url(refused, lease, document.refresh, base)
        is_redirect = document.refresh_seconds <= REFRESH_AS_REDIRECT_SECONDS
        moved_to = refresh if is_redirect else None
        frame = self._other_url(Counter(), lease, document.frame, base) if lease.seed else None
        if frame and not moved_to and frame.host != lease.address.host:
            moved_to, targets, priorities = frame, [], None
        if moved_to:
            entries += self.redirects.follow(refused, results, moved_to)
        nofollow = document.nofollow and links.obeys_nofollow
        wants_pdfs = is_among(PDF_TYPE, self._further_types) and not nofollow
        pdfs = [
            self._other_url(refused, lease, href, base)
            for href in document.embedded_pdfs
            if wants_pdfs
        ]
        for extra in (canonical, None if is_redirect or nofollow else refresh, *pdfs):
            is_new = extra and all(target.address.key != extra.key for target in targets)
            if extra and is_new and links.passes(refused, extra, lease.depth + 1):
                targets.append(Target(extra, self._domain(extra.host), True))
                priorities = priorities and [*priorities, 0]
        if self._follow_sitemaps and not nofollow:
            entries += self._feeds(refused, lease, document, base)
        if is_big:
            await asyncio.sleep(0)
        lacks_content = _lacks_content(exchange, document)
        content = Content(
            title=document.title,
            text=document.text,
            fingerprint=document.fingerprint,
            details_hash=hash_details(document, lease.url, self.normaliser),
            noindex=document.noindex or refuses(usage, self._purpose),
            usage=usage,
            refuses_purpose=refuses(usage, self._purpose),
            needs_javascript=lacks_content,
            may_be_shell=lacks_content or is_thin_with_scripts(document, exchange.body),
            selector_missed=document.selector_missed,
            cut_short=document.cut_short,
            canonical=canonical,
            targets=targets,
            priorities=priorities,
        )
        parsed = Parsed(
            content=content,
            detail="read only in part" if document.cut_short else "",
            entries=entries,
            refused=refused,
            # A browser that runs scripts stays on the page.
            moved_to=None if document.refresh_in_noscript else moved_to,
        )
        return parsed, page

    async def _referrer_url(self, lease: UrlLease) -> str | None:
        if "metadata" in self._fields and self._find_referrer:
            return await self._find_referrer(lease)
        return lease.referrer_url

    def _with_fields(
        self, page: Page, exchange: Exchange, document: Document, referrer: str | None, usage: Usage
    ) -> Page:
        from crawler_project.parse.page.fields import read_fields  # its libraries are slow to load

        fields = read_fields(
            self._fields,
            page.url,
            exchange.headers,
            exchange.body,
            normaliser=self.normaliser.with_routes,
            referrer=referrer,
            usage=usage,
            truncated=exchange.truncated is not None,
            document=document,
            selectors=self._selectors,
        )
        return with_fields(page, fields)

    def _other_url(
        self, refused: Counter[str], lease: UrlLease, href: str | None, base: str
    ) -> Url | None:
        named = self.links.resolve(refused, href, base) if href else None
        return named if named and named.key != lease.key else None

    def _feeds(
        self, refused: Counter[str], lease: UrlLease, document: Document, base: str
    ) -> Iterator[Entry]:
        for href in (*document.sitemaps, *document.feeds):
            feed = self.links.resolve(refused, href, base)
            if feed is None or feed.key in self._recent_feeds:
                continue
            # A site's own sitemap is read in every scope, like one that robots.txt names.
            is_own = href in document.sitemaps and feed.host == lease.address.host
            depth = 0 if is_own else lease.depth + 1
            if self.links.passes(refused, feed, depth, is_page=False):
                importance = lease.importance * FEED_SHARE
                yield Entry(
                    feed,
                    importance,
                    "listing",
                    depth,
                    lease.reference,
                    any_scope=is_own,
                    owners=[lease.address.host],
                )
                self._recent_feeds[feed.key] = None
                if len(self._recent_feeds) > _RECENT_FEEDS:
                    self._recent_feeds.popitem(last=False)


def _lacks_content(exchange: Exchange, document: Document) -> bool:
    """Its scripts have not run, or not to their end."""
    if exchange.render_gaps is None:
        return is_shell(document, exchange.body)
    return exchange.render_gaps > 0 and is_thin(document)
