"""Fingerprints of a page's main text.

The SimHash finds candidates and is generous: it follows the words that a text repeats, and hardly
notices a date or an added line. The sketch confirms them and is strict: it sees word order and
numbers. Both are stored, so every constant that shapes them is part of the crawl's format.
docs/duplicates.md has the reasons and the measurements.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import xxhash
from numpy.typing import NDArray

from crawler_project.parse.words import Hashes, Words, pieces, read_words

Weights = NDArray[np.float64]

MIN_WORDS = 40  # a shorter text is never a near-duplicate
MAX_DISTANCE = 3  # bits in which the SimHashes of near-duplicates may differ

MAX_COUNTED_REPEATS = 8
LONG_WORD_WEIGHT = 8  # short words are mostly those that all texts of a language share

MINHASH_BINS = 64
MINHASH_BYTES = MINHASH_BINS // 2
SKETCH_BYTES = MINHASH_BYTES + 8
MIN_RESEMBLANCE = 0.8
# A changed number flips two bits of the number sketch. A short text may change fewer.
MAX_NUMBER_BITS = 10
WORDS_A_NUMBER_BIT = 12

_MIX_FIRST, _MIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_PAIR_FACTOR = np.uint64(0xD6E8FEB86659FD93)
# By twice the repeats, plus one for a long word.
_WEIGHTS = np.array(
    [n * n * factor for n in range(MAX_COUNTED_REPEATS + 1) for factor in (1, LONG_WORD_WEIGHT)],
    dtype=np.float64,
)
_EMPTY_BIN = np.uint64(2**64 - 1)
_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float64)
_LOWEST_BIT_OF_EACH_BIN = int("1" * MINHASH_BINS, 16)


@dataclass(frozen=True, slots=True)
class TextPrint:
    text_hash: bytes  # 8 bytes, of the exact text with its white space folded
    simhash: int | None  # None: too short to be a near-duplicate
    sketch: bytes  # a MinHash of word pairs, then a sketch of the numbers; empty if too short
    words: int


def fingerprint(text: str) -> TextPrint:
    words = read_words(text)
    if words.count < MIN_WORDS:
        return TextPrint(_text_hash(text), None, b"", words.count)
    pairs = _mix(words.hashes[:-1] * _PAIR_FACTOR + words.hashes[1:])
    sketch = _minhash(pairs) + _number_sketch(words)
    return TextPrint(_text_hash(text), _simhash(*_features(words, pairs)), sketch, words.count)


def same_content(a: TextPrint, b: TextPrint) -> bool:
    """Whether two texts are the same or nearly so. Short ones must be equal, and have a word."""
    if a.text_hash == b.text_hash:
        return a.words > 0
    if a.simhash is None or b.simhash is None:
        return False
    return sketches_agree(a.sketch, b.sketch, min(a.words, b.words))


def sketches_agree(a: bytes, b: bytes, words: int) -> bool:
    """Confirm a candidate. `words` is the length of the shorter text."""
    number_bits = int.from_bytes(a[MINHASH_BYTES:]) ^ int.from_bytes(b[MINHASH_BYTES:])
    if number_bits.bit_count() > min(MAX_NUMBER_BITS, words // WORDS_A_NUMBER_BIT):
        return False
    first, second = int.from_bytes(a[:MINHASH_BYTES]), int.from_bytes(b[:MINHASH_BYTES])
    used = _bins_set(first | second)
    return used - _bins_set(first ^ second) >= MIN_RESEMBLANCE * used


def difference(simhash_a: int, simhash_b: int) -> float:
    """From 0 for the same SimHash to 1 for unrelated texts, which differ in half their bits."""
    return min(1.0, (simhash_a ^ simhash_b).bit_count() / 32)


def _text_hash(text: str) -> bytes:
    digest = xxhash.xxh3_64()
    started = gap = False
    for piece in pieces(text):
        if folded := " ".join(piece.split()):
            if started and (gap or piece[0].isspace()):
                digest.update(b" ")
            digest.update(folded.encode("utf-8", "surrogatepass"))
            started = True
        gap = piece[-1:].isspace()
    return digest.digest()


def _features(words: Words, pairs: Hashes) -> tuple[Hashes, Weights]:
    # Leaving out numbers and their neighbours hides "3 March" and "12 views" in any language.
    unsteady = words.is_number.copy()
    unsteady[1:] |= words.is_number[:-1]
    unsteady[:-1] |= words.is_number[1:]
    steady = words.hashes[~unsteady]
    if 3 * len(steady) < len(words.hashes):
        # Here the numbers are the content. Without them all tables of one layout would be alike.
        features, _ = _tally(pairs)
        return features, np.ones(len(features))
    features, repeats = _tally(steady)
    np.minimum(repeats, MAX_COUNTED_REPEATS, out=repeats)
    return _mix(features), _WEIGHTS.take(2 * repeats + (features.view(np.int64) & 1))


def _tally(hashes: Hashes) -> tuple[Hashes, NDArray[np.intp]]:
    """The distinct values and how often each occurs: np.unique, in half the time."""
    ordered = np.sort(hashes)
    is_edge = np.ones(len(ordered) + 1, dtype=np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


def _simhash(features: Hashes, weights: Weights) -> int:
    # Summing by byte value first is eight times less work than summing by bit.
    columns = features.astype(">u8").view(np.uint8).reshape(-1, 8).T
    by_byte = np.array([np.bincount(column, weights, 256) for column in columns])
    return int.from_bytes(np.packbits(by_byte @ _BITS_OF_BYTE > weights.sum() / 2).tobytes())


def _minhash(pairs: Hashes) -> bytes:
    """One-permutation MinHash of neighbouring words: four bits a bin, 0 for an empty one."""
    least = np.full(MINHASH_BINS, _EMPTY_BIN)
    np.minimum.at(least, (pairs >> 58).view(np.int64), pairs)
    bins = np.where(least == _EMPTY_BIN, 0, least % 15 + 1).astype(np.uint8)
    return (bins[0::2] << 4 | bins[1::2]).tobytes()


def _number_sketch(words: Words) -> bytes:
    """Each number flips one of 64 bits, so two sketches differ by about what changed.

    A number is taken with the last word before it and its distance from that word: the same
    scores given to other teams make another sketch.
    """
    places = words.is_number.nonzero()[0]
    opens_run = np.ones(len(places), dtype=np.bool_)
    opens_run[1:] = places[1:] - places[:-1] > 1
    run_starts = np.maximum.accumulate(places * opens_run)
    labels = words.hashes[run_starts - 1] * (run_starts > 0) + (places - run_starts).astype("u8")
    bits = _mix(labels * _PAIR_FACTOR + words.hashes[places]) >> 58
    return np.packbits(np.bincount(bits.view(np.int64), minlength=64) & 1).tobytes()


def _mix(hashes: Hashes) -> Hashes:
    """SplitMix64's finaliser: every bit of the result depends on every bit given."""
    mixed: Hashes = hashes ^ (hashes >> np.uint64(30))
    mixed *= _MIX_FIRST
    mixed ^= mixed >> 27
    mixed *= _MIX_SECOND
    mixed ^= mixed >> 31
    return mixed


def _bins_set(bins: int) -> int:
    return ((bins | bins >> 1 | bins >> 2 | bins >> 3) & _LOWEST_BIT_OF_EACH_BIN).bit_count()
