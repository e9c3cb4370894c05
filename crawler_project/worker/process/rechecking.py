"""What a worker makes due as it starts: all on request, and what new limits or lost links need."""

from __future__ import annotations

import json
from dataclasses import asdict

from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.manifest import update_manifest
from crawler_project.frontier.operator.replanning import Replan, replan
from crawler_project.policy.revisit import Limits


async def replan_at_start(frontier: RedisFrontier, started_at: float, *, recheck: bool) -> None:
    """Raises Unavailable. What an outage or a stop cuts short is safe to do again."""
    counts, last = (await frontier.survey()).counts, frontier.manifest.replanned
    limits, old = frontier.config.revisit_limits, Limits(**last["limits"]) if last else None
    refused = counts.get("refused/redis-memory", 0)
    has_new_first = old and old.first_seconds != limits.first_seconds
    plan = Replan(
        before=started_at,
        all=recheck,
        partial=refused not in (0, last.get("refused")),
        limits=None if limits == old else limits,
        old_first_seconds=old.clamp(old.first_seconds) if old and has_new_first else None,
    )
    if counts.get("admitted") and (plan.all or plan.partial or plan.limits):
        await replan(frontier, plan)
    if (done := {"limits": asdict(limits), "refused": refused}) != last:
        await update_manifest(frontier.connection, frontier.keys, replanned=json.dumps(done))
