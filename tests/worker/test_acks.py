"""From a fetch's results to its ack, at a time that the test chooses."""

import uuid
from dataclasses import replace

import pytest

from crawler_project.archive.records import Capture, payload_digest
from crawler_project.archive.writer import Written
from crawler_project.config import Config
from crawler_project.frontier.messages import local_lease
from crawler_project.items import Exchange, Outcome, Position
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.parse.page.fingerprints import fingerprint
from crawler_project.policy.revisit import START_PRICE
from crawler_project.policy.traps import CLOSED_SECONDS
from crawler_project.policy.urls import exact_address
from crawler_project.testing import made_up_text
from crawler_project.worker.fetch.acks import build_ack
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.results import (
    Checked,
    Compared,
    Content,
    Copy,
    Downloaded,
    Ended,
    Parsed,
    Requeued,
    Results,
    Retried,
    Stored,
)

NOW = 1_000_000_800.0  # far from the machine's own clock
URL = exact_address("http://a.test/")
FILE = "web-20010909014640000-0123abcd.warc.gz"
CONFIG = Config()


def lease(**changes):
    return replace(local_lease(URL, "page"), **changes)


def answered(status, text=None, *, after=None, days=0, headers=(), **changes):
    """The results of a download that is archived. `after` is the ack of the visit before."""
    at, body = NOW + days * DAY_SECONDS, (text or "").encode()
    exchange = Exchange(url=URL.url, status=status, raw_body=body, headers=headers)
    capture = Capture(Position(FILE, days, 1), str(uuid.uuid4()), at, payload_digest(body))
    results = Results(
        lease(**({"visits": 1, "fetched_at": after.fetched_at} if after else {}) | changes),
        state_of(after) if after else PageState(),
        downloaded=Downloaded(exchange, at),
        stored=Stored(Written(capture=capture, original=None, synced=None)),
    )
    if text is None:
        return results
    content = Content(
        title="",
        text=text,
        fingerprint=fingerprint(text),
        details_hash=0,
        noindex=False,
        canonical=None,
        targets=[],
        priorities=None,
    )
    return replace(results, parsed=Parsed(content=content), compared=Compared(indexed=True))


def ack_of(results, **changes):
    return build_ack(replace(results, **changes), CONFIG, now=NOW, price=START_PRICE)


def state_of(ack):
    return PageState.unpack(ack.memory, "web")


@pytest.fixture
def first():
    return ack_of(answered(200, made_up_text("a"), headers=((b"ETag", b'"1"'),)))


def test_a_first_visit_is_remembered_and_planned_from_the_end_of_its_download(first):
    assert (first.action, first.outcome, first.file) == ("done", Outcome.FETCHED, FILE)
    assert first.fetched_at == NOW
    assert NOW + CONFIG.recrawl_min_interval <= first.due_at <= NOW + 2 * DAY_SECONDS
    state = state_of(first)
    assert (state.etag, state.indexed, first.evidence) == (b'"1"', True, None)
    assert state.text_hash == fingerprint(made_up_text("a")).text_hash


def test_a_changed_page_is_due_sooner_than_an_unchanged_one(first):
    same = ack_of(answered(200, made_up_text("a"), after=first, days=1))
    changed = ack_of(answered(200, made_up_text("b"), after=first, days=1))
    assert (same.outcome, changed.outcome) == (Outcome.NOT_MODIFIED, Outcome.FETCHED)
    assert NOW + DAY_SECONDS < changed.due_at < same.due_at


def test_a_304_counts_only_if_validators_were_sent(first):
    results = answered(304, after=first, days=1)
    assert ack_of(results).outcome is Outcome.CLIENT_ERROR
    ack = ack_of(results, checked=Checked(conditional=True))
    assert ack.outcome is Outcome.NOT_MODIFIED
    assert state_of(ack).body == state_of(first).body


def test_a_page_that_is_gone_forgets_its_text_and_is_looked_at_again(first):
    ack = ack_of(answered(404, after=first, days=1))
    state = state_of(ack)
    assert (state.text_hash, state.etag, state.indexed) == (None, None, False)
    assert ack.due_at > NOW + DAY_SECONDS


def test_the_same_body_is_no_change_whatever_text_is_made_of_it(first):
    results = answered(200, made_up_text("a"), after=first, days=1)
    results = replace(results, previous=replace(results.previous, text_hash=b"old text"))
    assert (results.outcome, results.changed) == (Outcome.NOT_MODIFIED, False)


def test_a_revisit_that_a_middleware_ignores_keeps_its_schedule(first):
    ack = ack_of(Results(lease(visits=1), state_of(first)))
    assert (ack.outcome, ack.memory) == (Outcome.IGNORED, None)
    assert (ack.due_at, ack.value) == (first.due_at, first.value)
    assert ack_of(Results(lease(), PageState())).due_at is None


def test_a_copy_names_its_original():
    copy = Copy(bytes(10), "http://b.test/", "near", None)
    ack = ack_of(answered(200, made_up_text("a")), compared=Compared(True, copy))
    assert (ack.outcome, state_of(ack).duplicate_of) == (Outcome.DUPLICATE, bytes(10))


def test_a_failure_is_retried_and_then_given_up_with_the_page_kept(first):
    assert ack_of(answered(503, after=first, attempts=CONFIG.retry_times - 1)).action == "retry"
    ack = ack_of(answered(503, after=first, attempts=CONFIG.retry_times))
    assert (ack.action, ack.failed) == ("done", True)
    assert state_of(ack).text_hash == state_of(first).text_hash


def test_a_spider_s_own_request_is_retried_only_by_its_middlewares_and_never_revisited():
    results = answered(503, kind="request")
    ack = ack_of(results)
    assert (ack.action, ack.due_at, state_of(ack).last.file) == ("done", None, FILE)
    ack = ack_of(results, retried=Retried(b"stored"))
    assert (ack.action, ack.payload) == ("retry", b"stored")


@pytest.mark.parametrize(
    ("outcome", "visits", "seconds"),
    [
        (Outcome.TRAP_CLOSED, 0, CLOSED_SECONDS),
        (Outcome.ADDRESS_REFUSED, 1, DAY_SECONDS),
        (Outcome.ADDRESS_REFUSED, 0, None),
        (Outcome.EXCLUDED, 1, None),
    ],
)
def test_a_url_that_was_not_asked_for_is_planned_by_the_given_clock(outcome, visits, seconds):
    ack = ack_of(Results(lease(visits=visits), PageState(), ended=Ended(outcome)))
    assert (ack.outcome, ack.asked, ack.memory) == (outcome, False, None)
    assert (ack.due_at and ack.due_at - NOW) == (seconds and pytest.approx(seconds, rel=0.1))


def test_a_requeued_url_counts_no_attempt_and_pauses_its_host_only_if_it_was_asked():
    unsent = ack_of(Results(lease(), PageState()), requeued=Requeued(2.0, ticket=True))
    assert (unsent.action, unsent.outcome, unsent.asked) == ("back", None, False)
    assert (unsent.wait_seconds, unsent.ticket) == (2.0, True)
    assert ack_of(answered(200), requeued=Requeued()).asked


def test_a_visit_that_is_given_out_twice_has_one_id_for_each_content():
    ids = [answered(200, text).fetch_id for text in ("one", "one", "two")]
    assert ids[0] == ids[1] != ids[2] != answered(404).fetch_id
    assert answered(200, "one", partition_id=b"anew").fetch_id != ids[0]
