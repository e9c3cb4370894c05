"""Bytes to text, choosing the encoding as a browser does."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

from frostwork.encoding import (
    autodetect_encoding,
    bom_encoding,
    codec_name,
    declared_encoding,
    decode,
)
from w3lib.encoding import http_content_type_encoding

DECLARATION_BYTES = 256 * 1024
# Guessing runs some twenty decoders over every byte, so it sees only a sample.
GUESS_BYTES = 32 * 1024

_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_MULTI_BYTE = frozenset({"UTF-8", "Shift_JIS", "EUC-JP", "EUC-KR", "GBK", "Big5"})


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    encoding: str  # Python's name for it, such as "utf-8" or "cp1252"


def decode_body(body: bytes, content_type: str, *, markup: bool = True) -> Decoded:
    """Decode by the BOM, else the header, else a declaration in `markup`, else a guess.

    Bytes that are not valid in that encoding become U+FFFD.
    """
    if bom := bom_encoding(body):
        label, bom_length = bom
        body = body[bom_length:]
    else:
        label = (
            http_content_type_encoding(content_type.encode("ascii", "replace").decode())
            or (_declared(body) if markup else None)
            or _guess(body)
        )
    return Decoded(decode(body, label), codec_name(label) or label)


def _declared(body: bytes) -> str | None:
    # Without the space, frostwork 0.2 panics on input that ends in `<meta`, as a cut page can.
    return declared_encoding(body[:DECLARATION_BYTES] + b" ")


def _guess(body: bytes) -> str:
    if body.isascii():
        # ISO-2022-JP is the one encoding that hides in seven bits.
        return "iso-2022-jp" if b"\x1b" in body and b"\x1b$B" in body else "utf-8"
    try:
        # Not `final`: a download that was cut in the middle of a character is still UTF-8.
        if not codecs.utf_8_decode(body, "strict", False)[0].isascii():
            return "utf-8"
    except UnicodeDecodeError:
        pass
    first = _NOT_ASCII.search(body)
    start = max(0, first.start() - 64) if first else 0
    sample = body[start : start + GUESS_BYTES]
    if start + GUESS_BYTES >= len(body):
        return autodetect_encoding(sample)
    # Half a character would rule out the right encoding. These bytes are never part of one.
    end = max(sample.rfind(mark, GUESS_BYTES // 2) for mark in b" \n>")
    if end > 0:
        return autodetect_encoding(sample[:end])
    guess = autodetect_encoding(sample)
    return guess if guess in _MULTI_BYTE else autodetect_encoding(sample[:-1])
