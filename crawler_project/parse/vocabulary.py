"""The words of a text as a small bit map, to count how many of them another text lacks."""

from __future__ import annotations

import re

import numpy as np

from crawler_project.parse.words import read_words

BITS = 2048
# Beyond this share of set bits, a map can no longer tell a new word from its own.
_FULLEST = 0.6
_MOST_CHARACTERS = 200_000
# Dates, times and days of the month are all that tells one empty calendar page from the next.
_DATES = re.compile(
    r"(?=\d)(?<![\w.,])"
    r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[:/]\d\d?|(?:[012]?\d|3[01])(?:st|nd|rd|th)?)"
    r"(?![.,]?\d|[a-zA-Z])",
    re.ASCII,
)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def vocabulary(text: str) -> bytes:
    hashes = read_words(_DATES.sub(" ", text[:_MOST_CHARACTERS])).hashes
    bits = np.zeros(BITS, dtype=np.bool_)
    bits[((hashes ^ hashes >> np.uint64(29)) * _SPREAD >> np.uint64(40)) % np.uint64(BITS)] = True
    return np.packbits(bits).tobytes()


def words_beyond(page: bytes, sibling: bytes) -> float:
    """About how many distinct words `page` has that `sibling` has not. Infinite if in doubt."""
    theirs = int.from_bytes(sibling)
    filled = theirs.bit_count() / BITS
    if filled > _FULLEST:
        return float("inf")
    return (int.from_bytes(page) & ~theirs).bit_count() / (1 - filled)
