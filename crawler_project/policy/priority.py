"""The priorities that people set, as importance."""

from __future__ import annotations

import math


def importance_factor(priority: float) -> float:
    """1 for priority 0, about 2 for 1, 15 for 10 and 120 for 100; the inverses below 0.

    Priorities up to a million either way keep their order within the frontier's range.
    """
    return float(2.0 ** (1.3 * math.asinh(priority)))
