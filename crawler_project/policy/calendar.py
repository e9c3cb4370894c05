"""Rounds revisit times, so that Redis keeps one short list for each time and not a sorted set."""

from __future__ import annotations

import math

from crawler_project.policy.revisit import Limits

_STEPS_AN_INTERVAL = 32


def due_time(fetched_at: float, interval_seconds: float, limits: Limits) -> float:
    """Within 1/32 of the interval, and never before the minimum."""
    step = 2.0 ** math.floor(math.log2(interval_seconds / _STEPS_AN_INTERVAL))
    late = math.ceil((fetched_at + interval_seconds) / step) * step
    too_late = late - fetched_at > limits.max_seconds
    return late - step if too_late and late - step - fetched_at >= limits.min_seconds else late
