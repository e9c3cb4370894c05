"""When to fetch a page again. docs/freshness.md explains the policy and measures it."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass

START_PRICE = 0.0  # below every floor: a new crawl has capacity to spare

# Importance shrinks along chains of links; a page at the end of one still deserves its revisits.
MIN_WEIGHT = 2.0**-16
MAX_WEIGHT = 2.0**4

MEMORY = 0.95  # what is left of the evidence so far when a change is seen
PRIOR_CHANGES = 0.5
THRIFT = 0.5
THRIFT_EXPONENT = 0.75
PRICE_TIME = 4.0
TARGET_LATENESS = 0.25

_PACKED = struct.Struct("<5f")
_SHORTEST_SECONDS = 1e-3


@dataclass(frozen=True, slots=True)
class Limits:
    """The shortest, first and longest interval between two visits to a page."""

    min_seconds: float
    first_seconds: float
    max_seconds: float

    def clamp(self, seconds: float) -> float:
        return min(max(seconds, self.min_seconds), self.max_seconds)


@dataclass(frozen=True, slots=True)
class History:
    """What the revisits to one page have shown, in a fixed size.

    Intervals without a change count only by their sum. Those with one count by their lengths,
    so they are kept in two groups, the shorter and the longer, each as a count and a mean.
    """

    unchanged_seconds: float = 0.0
    short_changes: float = 0.0
    short_seconds: float = 0.0
    long_changes: float = 0.0
    long_seconds: float = 0.0

    def pack(self) -> bytes:
        return _PACKED.pack(
            self.unchanged_seconds,
            self.short_changes,
            self.short_seconds,
            self.long_changes,
            self.long_seconds,
        )

    @classmethod
    def unpack(cls, packed: bytes) -> History:
        """No bytes make an empty history."""
        return cls(*_PACKED.unpack(packed)) if packed else cls()


@dataclass(frozen=True, slots=True)
class HostChanges:
    """Sums of `host_evidence` over a host's revisits."""

    changes: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Plan:
    """When the next visit is due, and its rank among due visits: the highest value goes first."""

    interval_seconds: float
    value: float


def observe(history: History, elapsed_seconds: float, changed: bool) -> History:
    """Add one revisit, made `elapsed_seconds` after the visit before."""
    seconds = max(elapsed_seconds, _SHORTEST_SECONDS)
    h = history
    if not changed:
        return History(
            h.unchanged_seconds + seconds,
            h.short_changes,
            h.short_seconds,
            h.long_changes,
            h.long_seconds,
        )
    low, middle, high = sorted(
        [
            (h.short_seconds, h.short_changes * MEMORY),
            (h.long_seconds, h.long_changes * MEMORY),
            (seconds, 1.0),
        ]
    )
    if not low[1]:
        short, long = middle, high
    elif middle[0] / low[0] < high[0] / middle[0]:
        short, long = _merged(low, middle), high
    else:
        short, long = low, _merged(middle, high)
    return History(h.unchanged_seconds * MEMORY, short[1], short[0], long[1], long[0])


def _merged(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    count = a[1] + b[1]
    return (a[0] * a[1] + b[0] * b[1]) / count, count


def host_evidence(elapsed_seconds: float, changed: bool) -> HostChanges:
    """What one revisit adds to its host's sums. A change came, on average, half way through."""
    seconds = max(elapsed_seconds, _SHORTEST_SECONDS)
    return HostChanges(1.0, seconds / 2) if changed else HostChanges(0.0, seconds)


def change_rate(history: History, host: HostChanges, limits: Limits) -> float:
    """Changes a second."""
    h = history
    period = (host.seconds + limits.first_seconds) / (host.changes + 1.0)
    if h.long_changes:
        period = min(period, h.short_seconds or h.long_seconds)
    quiet = h.unchanged_seconds + PRIOR_CHANGES * period
    groups = [
        (n, t)
        for n, t in ((h.short_changes, h.short_seconds), (h.long_changes, h.long_seconds))
        if n
    ]
    rate = (PRIOR_CHANGES + sum(n for n, _ in groups)) / (quiet + sum(n * t for n, t in groups))
    for _ in range(30):
        excess, slope = PRIOR_CHANGES - rate * quiet, -quiet
        for n, t in groups:
            x = min(rate * t, 50.0)
            part = x / math.expm1(x)
            excess += n * part
            slope += n * part * (1.0 - x - part) / rate
        step = -excess / slope
        rate += step
        if step < 1e-3 * rate:
            break
    return rate


def plan(
    history: History,
    host: HostChanges,
    importance: float,
    price: float,
    limits: Limits,
    *,
    dull_visits: int = 0,
) -> Plan:
    """Plan a page's next visit. `dull_visits` counts the times in a row it was gone or a copy."""
    rate = change_rate(history, host, limits)
    weight = min(importance + MIN_WEIGHT, MAX_WEIGHT)
    if not (history.unchanged_seconds or history.long_changes or host.seconds):
        seconds = limits.first_seconds
    else:
        cost = max(price, _price_floor(limits)) / weight
        seconds = cost / 2 * (1.0 + math.sqrt(1.0 + 4.0 / (cost * rate)))
        seconds = max(
            seconds, THRIFT * limits.min_seconds * (rate * limits.min_seconds) ** -THRIFT_EXPONENT
        )
    if dull_visits:
        seconds = max(seconds, limits.first_seconds) * 2.0 ** min(dull_visits, 40)
        weight *= 0.25 ** min(dull_visits, 10)
    seconds = limits.clamp(seconds)
    x = rate * seconds
    return Plan(seconds, weight * (-math.expm1(-x) - x * math.exp(-x)) / rate)


def next_price(
    price: float,
    *,
    backlog: int,
    revisits_per_second: float,
    elapsed_seconds: float,
    limits: Limits,
) -> float:
    """Move the crawl-wide price of a visit: up while due revisits wait, down while none do."""
    lateness = backlog / max(revisits_per_second, 1e-9)
    pressure = min(lateness / (TARGET_LATENESS * limits.first_seconds) - 1.0, 1.0)
    step = pressure * min(elapsed_seconds / (PRICE_TIME * limits.first_seconds), 1.0)
    floor = _price_floor(limits)
    return min(max(max(price, floor) * math.exp(step), floor), MAX_WEIGHT * limits.max_seconds)


def _price_floor(limits: Limits) -> float:
    return MIN_WEIGHT * limits.min_seconds / 8
