"""From a fetch's results to its ack. Nothing here waits, or reads a clock."""

from __future__ import annotations

from dataclasses import replace

from crawler_project import values
from crawler_project.config import Config
from crawler_project.frontier.messages import Ack, Kind, UrlLease
from crawler_project.items import Outcome
from crawler_project.policy import revisit
from crawler_project.policy.calendar import due_time
from crawler_project.policy.outcomes import HOST_FAILURES
from crawler_project.policy.traps import CLOSED_SECONDS
from crawler_project.policy.usage import UNSAID
from crawler_project.worker.fetch.counting import counts_of, is_empty_shell
from crawler_project.worker.fetch.known_bodies import lasting_reading
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.redirects import Chain
from crawler_project.worker.fetch.results import Downloaded, Results
from crawler_project.worker.fetch.withdrawals import MIN_REFUSALS, count_refusals, find_withdrawal
from crawler_project.worker.fetch.withheld import cost_changes, costs_of

_GIVEN_UP = HOST_FAILURES | {Outcome.PROCESSING_ERROR, Outcome.ADDRESS_REFUSED, Outcome.POISON}
_MAX_VALIDATOR_BYTES = 256
# An oversize body is dear for both sides, so it waits as if after this many low-value visits.
_OVERSIZE_VISITS = 4


def build_ack(results: Results, config: Config, *, now: float, price: float) -> Ack:
    """`now` is on Redis's clock, and `price` is that of a revisit."""
    lease, downloaded, written = results.lease, results.downloaded, results.written
    if requeued := results.requeued:
        return Ack(
            lease=lease,
            action="demote" if requeued.demote else "back",
            outcome=None,
            asked=requeued.asked or downloaded is not None,
            wait_seconds=requeued.wait_seconds,
            ticket=requeued.ticket,
            hold=requeued.hold,
        )
    outcome, limits = results.outcome, config.revisit_limits
    ack = Ack(
        lease=lease,
        outcome=outcome,
        asked=downloaded is not None,
        failed=outcome in _GIVEN_UP,
        cause=results.ended.cause if results.ended else None,
        refused=results.refusal is not None and count_refusals(results) < MIN_REFUSALS,
        also_counts_as=counts_of(results),
        file=written.capture.position.file if written else None,
    )
    if results.retried:
        return replace(ack, action="retry", payload=results.retried.payload)
    if not results.is_page:
        if not (lease.kind == "request" and downloaded and results.stored):
            return ack
        last = written.capture.position if written else results.previous.last
        return replace(ack, memory=PageState(status=downloaded.exchange.status, last=last).pack())
    if (
        outcome in HOST_FAILURES
        and lease.attempts < config.retry_times
        and not results.is_withdrawn
    ):
        return replace(ack, action="retry")
    if downloaded and downloaded.has_body:
        return _with_next_visit(ack, results, downloaded, config, price)
    if written:  # a withdrawal that needed no request
        state = results.previous.without_page()
        state.last, state.was_withdrawn = written.capture.position, True
        return replace(ack, memory=state.pack(), withheld=cost_changes(results.previous, state))
    if outcome is Outcome.TRAP_CLOSED:  # it gets another chance when its pattern does
        return replace(ack, due_at=(now // 3600 + 1) * 3600 + CLOSED_SECONDS)
    # A page that we have stays due when a client fetched it, or its host had a bad address.
    if lease.visits and (downloaded or outcome is Outcome.ADDRESS_REFUSED):
        return replace(ack, due_at=due_time(now, limits.first_seconds, limits))
    if lease.visits and outcome in (Outcome.IGNORED, Outcome.PROCESSING_ERROR):
        plan = _plan(results.previous, lease, limits, price)
        return replace(ack, due_at=due_time(now, plan.interval_seconds, limits), value=plan.value)
    return ack


def _with_next_visit(
    ack: Ack, results: Results, downloaded: Downloaded, config: Config, price: float
) -> Ack:
    lease, parsed, changed = results.lease, results.parsed, results.changed
    state, evidence, limits = _next_state(results, downloaded, config), None, config.revisit_limits
    if not parsed.content and (
        results.is_withdrawn or find_withdrawal(results, config.robots_agent)
    ):
        # A sitemap's or file's validators are its own.
        state = state if parsed.keeps_body else state.without_page()
    if changed is not None and lease.fetched_at:
        elapsed_seconds = downloaded.ended_at - lease.fetched_at
        state.history = revisit.observe(state.history, elapsed_seconds, changed)
        evidence = revisit.host_evidence(elapsed_seconds, changed)
    plan = _plan(state, lease, limits, price)
    kind: Kind = "listing" if parsed.is_sitemap else "page" if parsed.content else lease.kind
    # A hop keeps its count, or an endless chain would grow at every revisit.
    is_hop = Chain.of(lease).keys[:1] != [lease.key]
    return values.changed(
        ack,
        redirected=is_hop and ack.outcome in (Outcome.REDIRECTED, Outcome.REDIRECT_LIMIT),
        may_be_page=parsed.may_be_page,
        kind=None if kind == lease.kind else kind,
        fetched_at=downloaded.ended_at,
        due_at=due_time(downloaded.ended_at, plan.interval_seconds, limits),
        value=plan.value,
        evidence=evidence,
        memory=state.pack(),
        withheld=cost_changes(results.previous, state),
    )


def _plan(state: PageState, lease: UrlLease, limits: revisit.Limits, price: float) -> revisit.Plan:
    return revisit.plan(
        state.history,
        lease.host_changes,
        lease.importance,
        price,
        limits,
        low_value_visits=state.low_value_visits,
    )


def _next_state(results: Results, downloaded: Downloaded, config: Config) -> PageState:
    exchange, content, written = downloaded.exchange, results.parsed.content, results.written
    outcome, compared, copy = results.outcome, results.compared, results.copy
    state = values.changed(
        results.previous, status=exchange.status, refusals=count_refusals(results)
    )
    state.costs = costs_of(results)
    target = results.parsed.moved_to if outcome is not Outcome.REDIRECT_LIMIT else None
    state.seed_target = target.url if target and results.lease.seed else None
    if written:
        state.last = written.capture.position
    if exchange.status == 304 and outcome is Outcome.NOT_MODIFIED:
        state.low_value_visits = 0
        has_left_archive = written and not written.original
        if has_left_archive or results.parsed.is_outdated:
            state.etag = state.last_modified = None
    elif written and (compared or results.parsed.keeps_body):
        original = written.original
        state.body = original.capture if original else written.capture
        state.body_url = original.url if original and original.url != exchange.url else None
        # A 304 would keep a body cut, and hide from the next run that it is cut or empty.
        is_whole = not (exchange.truncated or results.parsed.cuts or is_empty_shell(results))
        state.etag = _validator(exchange.header(b"etag")) if is_whole else None
        state.last_modified = _validator(exchange.header(b"last-modified")) if is_whole else None
        state.text_hash = content.fingerprint.text_hash if content else None
        state.details_hash = content.details_hash if content else None
        state.extractor = (
            config.selectors.extractor if content or results.parsed.is_sitemap else None
        )
        state.simhash = content.fingerprint.simhash if content else None
        state.keyed_simhash = content.fingerprint.for_index.simhash if content else None
        state.canonical = content.canonical.key if content and content.canonical else None
        state.duplicate_of = copy.reference if copy else None
        state.requisites_read = results.parsed.requisites_read
        if not results.parsed.is_known:
            state.has_nofollow = "nofollow" in results.parsed.refused
        state.reading = lasting_reading(results)
        state.may_be_shell = bool(content and content.may_be_shell)
        state.render_gaps = exchange.render_gaps
        state.indexed = bool(compared and compared.indexed)
        state.usage, state.site_usage = content.usage if content else UNSAID, results.site_usage
        state.noindex = bool(content and content.noindex)
        state.low_value_visits = state.low_value_visits + 1 if copy else 0
        if outcome is Outcome.TOO_LARGE:
            state.low_value_visits = max(results.previous.low_value_visits + 1, _OVERSIZE_VISITS)
    elif state.text_hash and 0 < state.refusals < MIN_REFUSALS:
        pass  # the visit that settles whether the page is gone is not put off
    else:
        # A failure says nothing about the page, so it lengthens the next interval just once.
        state.low_value_visits = 1 if outcome in HOST_FAILURES else state.low_value_visits + 1
    _note_entry(state, results)
    return state


def _note_entry(state: PageState, results: Results) -> None:
    previous = results.previous
    if change := results.stored and results.stored.change:
        state.listed_at, state.was_withdrawn = None, previous.was_withdrawn or change == "gone"
    elif results.parsed.content and previous.body and state.body != previous.body:
        state.listed_at = previous.listed_at or int(previous.body.captured_at)


def _validator(value: bytes | None) -> bytes | None:
    return value if value and len(value) <= _MAX_VALIDATOR_BYTES else None
