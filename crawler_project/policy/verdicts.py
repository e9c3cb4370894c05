"""What has been decided about a host's URL patterns, in the form that travels with each lease."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from crawler_project.policy.patterns import patterns_of


@dataclass(frozen=True, slots=True)
class Verdict:
    pattern: str
    state: Literal["demoted", "closed"]
    until: float | None = None  # Unix time at which a closed pattern gets another chance


@dataclass(frozen=True, slots=True)
class Verdicts:
    # A time in the past, such as 0, means demoted.
    closed_until: Mapping[str, int] = field(default_factory=dict)
    spared: frozenset[str] = frozenset()  # shapes with real pages: wide patterns pass them by
    watched: bool = False  # every new page is to be examined, and not just a sample

    @staticmethod
    @lru_cache(maxsize=1024)
    def unpack(packed: bytes | None) -> Verdicts:
        if not packed:
            return Verdicts()
        closed_until, spared, watched = json.loads(packed)
        return Verdicts(closed_until, frozenset(spared), watched)

    def pack(self) -> bytes:
        """Empty for a host about which there is nothing to say."""
        if not (self.closed_until or self.watched):
            return b""
        fields = [dict(self.closed_until), sorted(self.spared), self.watched]
        return json.dumps(fields, separators=(",", ":")).encode()

    def on_path(self, path_and_query: str, now: float) -> Verdict | None:
        """The hardest verdict that applies, and of those the narrowest.

        It does not hold for seeds, nor for pages that were fetched before.
        """
        if not self.closed_until:
            return None
        patterns = patterns_of(path_and_query)
        names = patterns.narrow + (() if patterns.shape in self.spared else patterns.wide)
        found = [self.on_pattern(name, now) for name in names if name in self.closed_until]
        return min(found, key=lambda verdict: verdict.state != "closed", default=None)

    def on_pattern(self, pattern: str, now: float) -> Verdict:
        until = self.closed_until[pattern]
        return Verdict(pattern, "closed", until) if until > now else Verdict(pattern, "demoted")


def list_verdicts(packed: bytes | None, now: float) -> list[Verdict]:
    """All of a host's verdicts, the closed patterns first."""
    verdicts = Verdicts.unpack(packed)
    found = (verdicts.on_pattern(pattern, now) for pattern in verdicts.closed_until)
    return sorted(found, key=lambda verdict: (verdict.state, verdict.pattern))
