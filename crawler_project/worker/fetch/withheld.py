"""What a URL counts under "Withheld". Its state keeps that, so a later visit can take it back."""

from __future__ import annotations

from collections import Counter

from crawler_project.frontier.costs import Cause
from crawler_project.items import Outcome
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.results import Results

# A bit each, in this order. The bits above them count the links marked `nofollow`.
_FLAGS: tuple[Cause, ...] = ("duplicate", "purpose", "unmatched", "javascript", "cut-short")
_NOT_COUNTED_BY_0_2 = 0b00110
_DUPLICATE = 0b00001


def costs_of(results: Results) -> int | None:
    """For `PageState.costs`. A visit that has read nothing leaves them as they were."""
    parsed, content = results.parsed, results.parsed.content
    if parsed.is_known or not (content or parsed.keeps_body):
        return results.previous.costs
    costs = parsed.refused.get("nofollow", 0) << len(_FLAGS) | bool(parsed.cuts) << 4
    if content is None:
        return costs
    is_cut = results.outcome in (Outcome.RENDER_CUT, Outcome.RENDER_REFUSED)  # under `render`
    costs |= (content.needs_javascript and not is_cut) << 3 | content.selector_missed << 2
    return costs | content.refuses_purpose << 1 | (results.copy is not None)


def cost_changes(before: PageState, after: PageState) -> dict[str, int]:
    earlier, later = before.costs or 0, after.costs or 0
    if before.costs is None and before.text_hash:
        # 0.2 counted a page's costs without recording them. They are taken to be as they are now.
        later |= bool(after.duplicate_of)
        earlier = later & ~(_NOT_COUNTED_BY_0_2 | _DUPLICATE) | bool(before.duplicate_of)
    if earlier == later:
        return {}
    changes = _counts(later)
    changes.subtract(_counts(earlier))
    return {cause: change for cause, change in changes.items() if change}


def _counts(costs: int) -> Counter[Cause]:
    counts = Counter({cause: costs >> bit & 1 for bit, cause in enumerate(_FLAGS)})
    counts["nofollow"] = costs >> len(_FLAGS)
    return counts
