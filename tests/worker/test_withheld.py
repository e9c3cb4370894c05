"""How a visit changes the counts under "Withheld"."""

import pytest

from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.withheld import cost_changes

COPY, PURPOSE, SHELL, TWO_LINKS = 1, 2, 8, 2 << 5


def page(costs, *, is_copy=False):
    return PageState(text_hash=b"text", costs=costs, duplicate_of=b"original" if is_copy else None)


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        (PageState(), page(SHELL | TWO_LINKS), {"javascript": 1, "nofollow": 2}),
        (page(SHELL | TWO_LINKS), page(TWO_LINKS), {"javascript": -1}),
        (page(COPY, is_copy=True), page(COPY).without_page(), {"duplicate": -1}),
        (page(COPY, is_copy=True).without_capture(was_visited=False), page(COPY), {}),
        # As 0.2 stored them.
        (page(None), page(PURPOSE | SHELL | TWO_LINKS), {"purpose": 1}),
        (page(None, is_copy=True), page(None, is_copy=True), {}),
        (page(None, is_copy=True), page(COPY, is_copy=True), {}),
        (page(None, is_copy=True), page(0), {"duplicate": -1}),
    ],
)
def test_only_the_difference_from_the_stored_state_counts(before, after, changes):
    assert cost_changes(PageState.unpack(before.pack(), "web"), after) == changes
