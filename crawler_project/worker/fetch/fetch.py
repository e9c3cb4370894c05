"""One URL from its lease to its ack. Read `Fetch` from top to bottom to follow it.

The steps have the numbers that docs/architecture.md gives them.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from crawler_project.errors import CannotFetch, Refused, Unavailable
from crawler_project.fetch.plan import FetchPlan
from crawler_project.frontier.messages import UrlLease
from crawler_project.items import Exchange, Outcome, Page
from crawler_project.policy.outcomes import FAILED_LOOKUPS, HOST_FAILURES, outcome_of
from crawler_project.policy.urls import Url
from crawler_project.render.messages import Download
from crawler_project.values import changed
from crawler_project.worker.fetch.acks import build_ack
from crawler_project.worker.fetch.checks import OUTAGE_WAIT_SECONDS
from crawler_project.worker.fetch.events import build_event
from crawler_project.worker.fetch.known_bodies import as_last_time
from crawler_project.worker.fetch.links import page_links
from crawler_project.worker.fetch.logins import Login
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.plans import plan_for
from crawler_project.worker.fetch.rendering import Rendered
from crawler_project.worker.fetch.results import (
    Checked,
    Compared,
    Downloaded,
    Ended,
    Parsed,
    Requeued,
    Results,
    Retried,
)
from crawler_project.worker.fetch.stages import Stages
from crawler_project.worker.fetch.withdrawals import find_withdrawal
from crawler_project.worker.process.ack_batcher import FinishedFetch
from crawler_project.worker.shutdown import Stopping


class Fetch:
    """Runs the stages for one lease. It alone adds to `results`, which others only read.

    A `borrowed` lease came from no queue. `on_release` hears when the download has ended.
    """

    def __init__(
        self,
        stages: Stages,
        lease: UrlLease,
        *,
        borrowed: bool = False,
        on_release: Callable[[Fetch], None] = lambda fetch: None,
    ) -> None:
        self._stages, self.borrowed, self._on_release = stages, borrowed, on_release
        self.released: asyncio.Task[None] | None = None
        self.validators: dict[bytes, bytes] = {}  # the headers that make a revisit conditional
        self._login: Login | None = None
        self._has_passed_rules = False
        self._is_turn_unused = False  # and so must be won again
        self._referrer_url = lease.referrer_url
        self._failed_ips: list[str] = []
        previous = PageState.unpack(lease.memory, stages.file_prefix)
        if lease.lost:
            # Or its copies would be withheld for ever, should the page have gone or changed.
            stages.tasks.start(stages.comparer.forget(lease, previous))
            previous = previous.without_capture(was_visited=lease.visits > 0)
        self.results = Results(lease, previous)
        stages.acks.unacknowledged[lease.token] = lease

    @property
    def lease(self) -> UrlLease:
        return self.results.lease

    # 3. Check. False means that no request is sent.

    async def check_rules(self) -> bool:
        """The first of the checks, for a caller that runs other code before the rest."""
        self._has_passed_rules = self._heed(await self._stages.checks.by_rules(self.lease))
        return self._has_passed_rules

    async def check(self, *, proxied: bool = False) -> bool:
        """All checks. The download must follow at once."""
        verdict = await self._stages.checks.run(
            self.lease,
            self._wait_for_start,
            proxied=proxied,
            may_requeue=not self.borrowed,
            has_passed_rules=self._has_passed_rules,
        )
        return self._heed(verdict)

    async def clear_again(self) -> bool:
        """For a fetcher that could not start in time."""
        checked = self.results.checked
        start = await self._wait_for_start(checked.ip)
        return self._heed(
            start if isinstance(start, Requeued) else changed(checked, start_by=start)
        )

    async def _wait_for_start(self, ip: str | None) -> float | Requeued:
        stages = self._stages
        if seconds := stages.renderer.wait_seconds(self.lease):
            return Requeued(wait_seconds=seconds)
        if self.lease.kind == "page" and self.lease.robots_rules != "":
            rules = await stages.robots_cache.rules_of(self.lease)
            if usage := rules.usage(self.lease.url):
                self._add(site_usage=usage)
        needs_body = stages.parser.requisites.needs_body, stages.renderer.needs_body
        if stages.archiver and not any(needs(self.results) for needs in needs_body):
            self.validators = await stages.archiver.validators(self.results)
        is_read = self.results.is_page and not self.borrowed
        if is_read and (seconds := await stages.parser.slow_reads.wait_seconds(self.lease.host)):
            return Requeued(wait_seconds=seconds)
        has_turn = not self._is_turn_unused or await self._regain_turn()
        if not has_turn or (stages.shutdown.began_at and not self.borrowed):
            return Requeued()
        try:
            self._login = await stages.logins.login_for(self.lease)
        except Unavailable:
            return Requeued(OUTAGE_WAIT_SECONDS)
        return await stages.clearance.wait(self.lease, ip)

    def _heed(self, verdict: Checked | Ended | Requeued | None) -> bool:
        if isinstance(verdict, Requeued):
            self._add(requeued=verdict)
        elif isinstance(verdict, Checked):
            self._add(checked=changed(verdict, conditional=bool(self.validators)))
        elif verdict and verdict.outcome in FAILED_LOOKUPS and not self.lease.denial:
            # As a failed download, so that the host backs off.
            self.release(
                Exchange(url=self.lease.url, problem=verdict.outcome, detail=verdict.detail)
            )
        elif verdict:
            self._add(ended=verdict)
        return not isinstance(verdict, Ended | Requeued)

    # 4. Download, and 5. release: `Downloader` carries out the plan, which ends in the release.

    def plan(self, max_bytes: int | None = None) -> FetchPlan:
        return plan_for(
            self.lease,
            self.results.checked,
            self._stages.frontier.config,
            self.release,
            max_bytes=max_bytes,
            next_address=self._next_address,
            is_called_off=self.is_called_off,
            credentials=self._login.headers if self._login else None,
        )

    def is_called_off(self) -> bool:
        """Whether a Retry-After of the host's has overtaken the clearance."""
        return self._stages.releaser.rests.holds(self.lease)

    async def _next_address(self) -> str | None:
        """No connection came about. Another address needs the guard's and its own clock's leave."""
        stages, lease, checked = self._stages, self.lease, self.results.checked
        assert checked.ip
        self._failed_ips.append(checked.ip)
        stages.checks.addresses.dns.connection_failed(lease.address.host, checked.ip)
        ip = stages.checks.addresses.another(
            lease.address.host, self._failed_ips, trusted=lease.trusted
        )
        if ip is None:
            return None
        in_no_line = replace(lease, ticket=False)  # its ticket was for the first address
        start_by = await stages.clearance.wait_for_address(in_no_line, ip, lease.deadline)
        if isinstance(start_by, Requeued) or time.monotonic() > start_by:
            return None
        self._add(checked=replace(checked, ip=ip))
        return ip

    def release(self, exchange: Exchange, *, has_body: bool = True) -> None:
        """The download has ended, well or not: the host's pause begins."""
        stages, ip = self._stages, self.results.checked.ip
        downloaded = self._add_download(exchange, has_body=has_body)
        stages.releaser.rests.note(self.lease, downloaded)
        if exchange.problem is Outcome.CONNECT_FAILED and ip:
            stages.checks.addresses.dns.connection_failed(self.lease.address.host, ip)
        has_failed = exchange.status < 300 and outcome_of(exchange) in HOST_FAILURES
        if has_failed and stages.shutdown.cuts_downloads:
            self.requeue()  # we hung up, so the host is not to blame
        blameless = self.results.requeued is not None
        if self.borrowed:
            stages.borrower.note_end(self.lease, failed=outcome_of(exchange) in HOST_FAILURES)
        release = partial(stages.releaser.release, self.lease, downloaded, blameless=blameless)
        if self._login and exchange.header(b"set-cookie"):
            self.released = stages.tasks.start(self._keep_cookies(self._login, exchange, release))
        else:
            self.released = release()
        self._on_release(self)

    def given_cookies(self) -> bytes:
        """The `Cookie` header that the user's credentials make for this request."""
        headers = self._login and self._stages.logins.credentials.headers_for(self.lease.address)
        return headers.get(b"Cookie", b"") if headers else b""

    async def _keep_cookies(
        self, login: Login, exchange: Exchange, release: Callable[[], asyncio.Task[None]]
    ) -> None:
        """Before the release, since the host's next request needs them, whoever sends it."""
        await self._stages.logins.keep_cookies(self.lease, login, exchange)
        await release()

    def release_unused(self, cached: Exchange | None = None) -> None:
        """Nothing was sent, so the host is free at once. A cache may have answered instead."""
        if not (self.released or self.results.requeued):
            self._is_turn_unused = True
            self.released = self._stages.tasks.start(
                self._stages.borrower.release_unused(self.lease)
            )
        if cached:
            self._add_download(cached, has_body=True)

    def _add_download(self, exchange: Exchange, *, has_body: bool) -> Downloaded:
        config, now = self._stages.frontier.config, self._stages.clock()
        downloaded = Downloaded.of(exchange, now, config, self.lease, has_body=has_body)
        self._add(downloaded=downloaded)
        return downloaded

    # 6. Parse: the spider's callback calls it.

    async def parse(self, download: Download | None = None) -> Page | None:
        """None for no page, or a known one. `download` answers a rendered one's requests."""
        page, renderer = None, self._stages.renderer
        may_render = renderer.mode(self.lease) != "off"
        if may_render or self.results.previous.render_gaps is not None:
            rendered = await renderer.render_page(self.results, download)
            if not self._take(rendered):
                return None
        if self.results.downloaded:
            with self._requeued_without_server():
                reading = await self._stages.known_bodies.reading(self.results)
                if known := as_last_time(self.results, reading):
                    self._add(parsed=known, compared=Compared(self.results.previous.indexed))
                    return None
                parsed, page = await self._stages.parser.parse(self.results)
                self._add(parsed=changed(parsed, reading=reading))
        return page

    async def render_request(self, download: Download) -> None:
        """For a spider's own request, which is not parsed."""
        self._take(await self._stages.renderer.render_request(self.results, download))

    def _take(self, rendered: Rendered | Requeued | None) -> bool:
        """False if there is nothing to parse."""
        if isinstance(rendered, Requeued):
            self._add(requeued=rendered)
        elif rendered:
            self._add(downloaded=rendered.downloaded, ended=rendered.ended)
            return not (rendered.is_withheld or self.results.requeued)
        return not self.results.requeued

    def next_robots_hop(self) -> Url | None:
        return self._stages.robots.next_hop(self.results)

    # 7. Compare, and 8. store: the pipeline calls `store`, which does both, each once.

    async def compare(self) -> None:
        results, compare = self.results, self._stages.comparer.compare
        downloaded, content = results.downloaded, results.parsed.content
        if downloaded and content and not (results.compared or results.requeued):
            if archiver := self._stages.archiver:
                self._add(previous=await archiver.comparable_state(results))
            with self._requeued_without_server():
                compared = await compare(self.lease, results.previous, downloaded.digest, content)
                self._add(compared=compared)

    async def store(self, page: Page) -> str | None:
        """Archive a page and set its `warc`. Returns why it is not handed on, if it is not."""
        await self.compare()
        with self._requeued_without_server():
            await self._archive()
        results, content = self.results, self.results.parsed.content
        if results.requeued and not results.stored:
            return "back in the frontier"
        if results.copy:
            return f"a copy of {results.copy.url}"
        if content and content.noindex:
            return "a redirect" if results.parsed.moved_to else "noindex"
        if not results.has_new_text:
            return "unchanged"
        if written := results.written:
            page.warc = (written.original.capture if written.original else written.capture).position
        return None

    @contextlib.contextmanager
    def _requeued_without_server(self) -> Iterator[None]:
        """A server's trouble is not the page's. If it cannot pass, the worker stops."""
        try:
            yield
        except Unavailable:
            self.requeue()
        except Refused as error:
            self._stages.tasks.fail(error)
            self.requeue()

    async def _archive(self) -> None:
        stages, referrer = self._stages, self.lease.referrer
        if self.results.stored or self.results.requeued:
            return
        if referrer and self._referrer_url is None:
            self._referrer_url = await stages.frontier.referrer_url(self.lease)
        if stages.archiver:
            store, price = stages.archiver.store, stages.price.value
            self._add(stored=await store(self.results, self._referrer_url, price))

    # 9. Finish: `HeldFetches.finish` calls it, and `AckBatcher` then sends the ack.

    async def finish(self) -> FinishedFetch:
        """Record a robots.txt, archive an answer that made no page, and build the ack."""
        try:
            return await self._finish()
        except Unavailable:
            self.requeue()
            return await self._finish()

    async def _finish(self) -> FinishedFetch:
        stages, lease, event, links = self._stages, self.lease, None, None
        if is_attempt := not self.results.requeued:
            if lease.kind == "robots":
                if self.released:
                    await self.released  # the next try is reckoned from the host's back-off
                self._add(parsed=await stages.robots.record(self.results))
            await self._judge_refusal()
            await self._archive()
            is_shut = self.results.refusal in ("lock", "later")
            if stages.traps and self.results.is_page and self.results.downloaded and not is_shut:
                self._add(parsed=await stages.traps.learn(self.results, self._referrer_url))
        results, now = self.results, stages.clock()
        config = stages.frontier.config
        ack = build_ack(results, config, now=now, price=stages.price.value)
        if is_attempt:
            event = build_event(results, ack, self._referrer_url, stages.name, now)
            links = page_links(results, stages.frontier.locator, self._referrer_url)
        # The compare stage has seen to this for an answer that holds a page.
        if (
            ack.memory
            and not results.compared
            and (results.is_withdrawn or find_withdrawal(results, config.robots_agent))
        ):
            await stages.comparer.forget(lease, results.previous)
        return FinishedFetch(
            ack=ack,
            event=event,
            links=links,
            entries=results.parsed.entries,
            refused=results.parsed.refused,
            released=self.released,
            written=results.written,
        )

    async def _judge_refusal(self) -> None:
        if self._login and self.released:
            await self.released  # a lock-out drops the cookies that this keeps
        if refusal := await self._stages.lockouts.judge(self.results):
            self._add(refusal=refusal)
            if refusal in ("lock", "later"):
                self.retry()

    # Other ways to end, open at any stage.

    def set_outcome(self, outcome: Outcome, detail: str = "", cause: str | None = None) -> None:
        self._add(ended=Ended(outcome, detail, cause))

    def requeue(self, *, asked: bool = False, wait_seconds: float | None = None) -> None:
        self._add(requeued=Requeued(wait_seconds, asked=asked))

    def retry(self, payload: bytes | None = None) -> None:
        self._add(retried=Retried(payload))

    def redirect(self, url: str, *, is_replacement: bool) -> None:
        """A middleware leads to another URL. A spider's own request is scheduled by Scrapy."""
        if self.lease.kind == "request":
            self._add(parsed=Parsed(detail=f"{'replaced by' if is_replacement else 'to'} {url}"))
        else:
            self._add(parsed=self._stages.parser.redirects.follow_replacement(self.lease, url))

    def _add(self, **result: Any) -> None:
        self.results = changed(self.results, **result)

    async def _regain_turn(self) -> bool:
        assert self.released
        with contextlib.suppress(CannotFetch, Stopping, Unavailable):
            await self.released
            if lease := await self._stages.borrower.regain(self.lease):
                self._add(lease=lease)
                self.released, self._is_turn_unused = None, False
        return not self._is_turn_unused
