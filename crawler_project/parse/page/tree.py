"""Markup to a tree, in bounded time and memory.

turbohtml builds the tree a browser would, in C. It nests at most about 512 deep and reopens at
most 16 unclosed formatting tags at a time, so the work for one tag is bounded, though the bound
is some two hundred times the usual cost. Hence a page with few tags is parsed in one call, which
is a third faster, and any other in pieces with an eye on the clock.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import turbohtml

ONE_CALL_CHARACTERS = 1024 * 1024
ONE_CALL_TAGS = 20_000
PIECE_CHARACTERS = 4096
MAX_TAGS = 200_000
MAX_STEPS = 50_000  # of one stage; a step looks at one element
MAX_ADDRESS_CHARACTERS = 20_000_000  # of all of a page's addresses
# As a page writes it, and as `build_in_pieces` leaves it.
SHADOW_ROOT_ATTRIBUTES = ("shadowrootmode", "shadowrootmode\x01")

_STEPS_A_LOOK = 16  # at the clock
_UNTIMED_SECONDS = 0.02  # most stages end sooner, and so never ask the CPU clock
_SHADOW_ROOT = re.compile(r"shadowrootmode(?=\s*+=)", re.IGNORECASE)


class ParseBudget:
    """The work that one stage of reading a page may do.

    Steps are counted, so that a page always gives the same result. CPU time is the last resort,
    for markup that makes single steps dear. Waiting for a busy machine uses none of it.
    It counts from the first step that ends after `_UNTIMED_SECONDS`.
    """

    __slots__ = ("_clock", "_ends_at", "_look_at", "_seconds", "_steps_left", "ran_out")

    def __init__(self, seconds: float, clock: Callable[[], float] = time.thread_time) -> None:
        self._seconds, self._clock = seconds, clock
        self._ends_at: float | None = None
        self._look_at = time.monotonic() + min(seconds, _UNTIMED_SECONDS)
        self._steps_left = MAX_STEPS
        self.ran_out = False

    def take(self, elements: list[turbohtml.Element]) -> list[turbohtml.Element]:
        """As many as there are steps for. Only for steps that are cheap whatever the markup."""
        taken = [] if self.spent() else elements[: self._steps_left + 1]
        self._steps_left -= len(elements) - 1  # `spent` took the first
        self.ran_out = self.ran_out or len(taken) < len(elements)
        return taken

    def each(self, elements: list[turbohtml.Element]) -> Iterable[turbohtml.Element]:
        """A step for each, while the budget lasts. Cheaper than asking `spent` every time."""
        if len(elements) <= _STEPS_A_LOOK:
            return elements and self.take(elements)
        starts = range(0, len(elements), _STEPS_A_LOOK)
        return chain.from_iterable(self.take(elements[at : at + _STEPS_A_LOOK]) for at in starts)

    def spent(self) -> bool:
        self._steps_left -= 1
        if self._steps_left < 0:
            self.ran_out = True
        elif time.monotonic() >= self._look_at and not self.ran_out:
            # The CPU clock costs a system call, and cannot run ahead of the cheap wall clock.
            now = self._clock()
            if self._ends_at is None:
                self._ends_at = now + self._seconds
            self._look_at = time.monotonic() + self._ends_at - now
            self.ran_out = now >= self._ends_at
        return self.ran_out


def bounded(addresses: Iterable[str]) -> Iterator[str]:
    """A link that is never closed is reopened in every block, so its address repeats endlessly."""
    room = MAX_ADDRESS_CHARACTERS
    for address in addresses:
        if (room := room - len(address)) < 0:
            return
        yield address


def build_tree(markup: str, budget: ParseBudget) -> tuple[turbohtml.Document, bool]:
    """The tree, and whether the end of the markup was left unread."""
    size = len(markup)
    is_short = size <= len("<p>") * ONE_CALL_TAGS
    if is_short or (size <= ONE_CALL_CHARACTERS and markup.count("<") <= ONE_CALL_TAGS):
        return turbohtml.parse(markup, positions=False, allow_declarative_shadow_roots=False), False
    return build_in_pieces(markup, budget)


def build_in_pieces(
    markup: str, budget: ParseBudget, piece_characters: int = PIECE_CHARACTERS
) -> tuple[turbohtml.Document, bool]:
    if b"shadowrootmode" in markup.encode(errors="replace").lower():
        # This parser has no switch for shadow roots, and deeply nested ones crash the process
        # (turbohtml 1.16). A control character spoils the attribute; in text it is removed later.
        markup = _SHADOW_ROOT.sub(SHADOW_ROOT_ATTRIBUTES[1], markup)
    parser = turbohtml.IncrementalParser(positions=False)
    tags = 0
    for start in range(0, len(markup), piece_characters):
        if start and (tags >= MAX_TAGS or budget.spent()):
            return parser.close(), True
        piece = markup[start : start + piece_characters]
        tags += piece.count("<")
        parser.feed(piece)
    return parser.close(), False
