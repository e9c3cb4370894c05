"""Cut a text into words and hash them, in any script, without a Python object for each word.

A word is a run of letters, marks and digits. Scripts written without spaces have no such runs, so
there a word starts at every character and is a few characters long.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from crawler_project.values import fixed

Hashes = NDArray[np.uint64]

# All of these are part of the stored format: see docs/duplicates.md.
HASH_BASE = 0x9E3779B97F4A7C15
LONG_WORD_CHARACTERS = 5
PIECE_CHARACTERS = 1 << 15  # text is worked on in pieces that fit the processor's cache

_GAP, _JOINER, _LETTER, _DIGIT, _IDEOGRAPH, _UNSPACED_LETTER = range(6)
_JOINERS = ".,:/-"  # between two digits they keep a date, a time or an amount in one word
_FIRST_RARE_IDEOGRAPH = 0x20000
# In lower case the first is two characters, and the second depends on its neighbours.
_DOTTED_I, _SIGMA = "\u0130", "\u03a3"
_UNSPACED = {
    # Kana and Han.
    _IDEOGRAPH: ((0x3040, 0x30FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0xFF66, 0xFF9F)),
    # Thai and Lao, Myanmar, Khmer.
    _UNSPACED_LETTER: ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)),
}
_CHARACTERS_A_WORD = {_IDEOGRAPH: 2, _UNSPACED_LETTER: 4}


@fixed()
class Words:
    """The words of a text, in order."""

    hashes: Hashes  # not yet well mixed; the lowest bit says that the word is long
    is_number: NDArray[np.bool_]  # the word has a digit in it
    count: int  # as a reader would count: overlapping words of unspaced scripts count in part


def read_words(text: str) -> Words:
    parts = [_read_piece(piece) for piece in pieces(text)]
    if len(parts) == 1:
        return parts[0]
    return Words(
        np.concatenate([part.hashes for part in parts]),
        np.concatenate([part.is_number for part in parts]),
        sum(part.count for part in parts),
    )


def pieces(text: str) -> Iterator[str]:
    """`text` in one or more pieces of bounded size, cut at a space wherever there is one."""
    start = 0
    while len(text) - start > PIECE_CHARACTERS:
        limit = start + PIECE_CHARACTERS
        space = max(text.rfind(mark, limit - PIECE_CHARACTERS // 2, limit) for mark in " \n")
        end = limit if space < 0 else space
        yield text[start:end]
        start = end
    yield text[start:]


def _read_piece(piece: str) -> Words:
    # The spaces give every character two neighbours.
    codes = _lower_case_codes(f" {piece} ")
    kinds = _kind_table().take(codes, mode="clip")

    digits = (kinds == _DIGIT).nonzero()[0]
    between_digits = digits[:-1][digits[1:] - digits[:-1] == 2] + 1
    kinds[between_digits[kinds[between_digits] == _JOINER]] = _LETTER

    # A word lies after the place `before`, up to and including the place `last`.
    if kinds.max() <= _DIGIT:
        in_word = kinds >= _LETTER
        edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
        before, last = edges[0::2], edges[1::2]
        count = len(before)
    else:
        kinds[digits] = _LETTER
        kinds[kinds == _JOINER] = _GAP
        starts, ends, count = _mixed_script_bounds(kinds)
        before, last = starts - 1, ends - 1

    # A word's hash is the sum of code * BASE ** place: a difference of two running sums, moved
    # back to place 0 by the inverse power. All of it wraps at 64 bits.
    powers, inverse_powers = _powers()
    sums = codes.view(np.uint64)
    sums *= powers[: len(sums)]
    sums.cumsum(out=sums)
    hashes = (sums[last] - sums[before]) * inverse_powers[1:][before]
    hashes += hashes + (last - before >= LONG_WORD_CHARACTERS)

    is_number = np.zeros(len(before), dtype=np.bool_)
    is_number[last.searchsorted(digits)] = True
    return Words(hashes, is_number, count)


def _lower_case_codes(text: str) -> NDArray[np.int64]:
    """The code points of `text.lower()`, which is slow for any text that is not all ASCII."""
    if text.isascii() or _DOTTED_I in text or _SIGMA in text:
        return _codes(text.lower())
    codes = _codes(text)
    codes += _steps_to_lower_case().take(codes, mode="clip")
    return codes


def _codes(text: str) -> NDArray[np.int64]:
    return np.array([text]).view(np.uint32).astype(np.int64)


def _mixed_script_bounds(
    kinds: NDArray[np.uint8],
) -> tuple[NDArray[np.intp], NDArray[np.intp], int]:
    """Where words start and end, and how many a reader would count."""
    changes = kinds[1:] != kinds[:-1]
    starts = ((changes & (kinds[1:] == _LETTER)) | (kinds[1:] > _LETTER)).nonzero()[0] + 1
    ends = (changes.nonzero()[0] + 1)[changes.cumsum()[starts - 1]]
    first_kinds = kinds[starts]
    count = np.count_nonzero(first_kinds == _LETTER)
    for kind, length in _CHARACTERS_A_WORD.items():
        unspaced = first_kinds == kind
        np.minimum(ends, starts + length, out=ends, where=unspaced)
        count += np.count_nonzero(unspaced) // length
    return starts, ends, int(count)


@cache
def _kind_table() -> NDArray[np.uint8]:
    """The kind of each code point. The last entry stands for all higher ones."""
    categories = "".join(map(unicodedata.category, map(chr, range(_FIRST_RARE_IDEOGRAPH + 1))))
    by_initial = np.full(128, _GAP, np.uint8)
    by_initial[list(b"LMN")] = _LETTER, _LETTER, _DIGIT
    table = by_initial[np.frombuffer(categories[::2].encode(), np.uint8)]
    table[-1] = _IDEOGRAPH
    for kind, ranges in _UNSPACED.items():
        for first, last in ranges:
            block = table[first : last + 1]
            block[block == _LETTER] = kind
    table[[ord(joiner) for joiner in _JOINERS]] = _JOINER
    return table


@cache
def _steps_to_lower_case() -> NDArray[np.int64]:
    """What lowering adds to each code point. The last entry stands for all higher ones."""
    codes = np.arange(_FIRST_RARE_IDEOGRAPH + 1, dtype="<u4")
    text = codes.tobytes().decode("utf-32-le", "surrogatepass")
    return _codes(text.replace(_DOTTED_I, "i").lower()) - codes


@cache
def _powers() -> tuple[Hashes, Hashes]:
    length = 2 * PIECE_CHARACTERS + 2  # lowering can turn one character into two

    def powers_of(base: int) -> Hashes:
        factors = np.full(length, base, dtype=np.uint64)
        factors[0] = 1
        return factors.cumprod()

    return powers_of(HASH_BASE), powers_of(pow(HASH_BASE, -1, 1 << 64))
