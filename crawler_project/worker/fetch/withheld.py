"""What a URL counts under "Withheld". Its state keeps that, so a later visit can take it back."""

from __future__ import annotations

from collections import Counter

from crawler_project.frontier.costs import Cause
from crawler_project.items import Outcome
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.results import Results

# A bit each, in this order. The bits above them count the links marked `nofollow`.
_FLAGS: tuple[Cause, ...] = ("javascript", "purpose", "unmatched", "cut-short")


def costs_of(results: Results) -> int | None:
    """For `PageState.costs`. A visit that has read nothing leaves them as they were."""
    parsed, content = results.parsed, results.parsed.content
    if parsed.is_known or not (content or parsed.keeps_body):
        return results.previous.costs
    costs = parsed.refused.get("nofollow", 0) << len(_FLAGS) | bool(parsed.cuts) << 3
    if content is None:
        return costs
    is_cut = results.outcome in (Outcome.RENDER_CUT, Outcome.RENDER_REFUSED)  # under `render`
    is_shell = content.needs_javascript and not is_cut
    return costs | is_shell | content.refuses_purpose << 1 | content.selector_missed << 2


def cost_changes(before: PageState, after: PageState) -> dict[str, int]:
    # 0.2 counted a page's costs without recording them.
    is_unknown = before.costs is None and before.text_hash
    earlier = after.costs if is_unknown else before.costs
    if not (earlier or after.costs or before.duplicate_of or after.duplicate_of):
        return {}
    changes = _counts(after.costs, after)
    changes.subtract(_counts(earlier, before))
    return {cause: change for cause, change in changes.items() if change}


def _counts(costs: int | None, state: PageState) -> Counter[Cause]:
    costs = costs or 0
    counts = Counter({cause: costs >> bit & 1 for bit, cause in enumerate(_FLAGS)})
    counts["nofollow"], counts["duplicate"] = costs >> len(_FLAGS), int(bool(state.duplicate_of))
    return counts
