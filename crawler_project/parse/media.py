"""What kind of thing a body is, by its Content-Type and its first bytes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

SNIFF_BYTES = 1024
HTML_TYPES = frozenset({"text/html", "application/xhtml+xml", "application/vnd.wap.xhtml+xml"})
PDF_TYPE = "application/pdf"

_UNKNOWN_TYPES = frozenset({"*/*", "unknown/unknown", "application/unknown"})
_MEDIA_TYPE = re.compile(r"[\s\"']*([\w.+*-]+/[\w.+*-]+)", re.ASCII)
_LIST_ITEM = re.compile(r'(?:[^,"]++|"[^"]*+"?)++')
_CHARSET = re.compile(r";\s*charset\s*=[^;]*", re.IGNORECASE)
_STYLE_OR_SCRIPT = re.compile(r"text/(?:css|(?:x-)?(?:java|ecma|j|live)script[\d.]*)")
_DOCUMENT_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE
)
# The next two follow the WHATWG MIME Sniffing standard.
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_SIGNATURE = re.compile(
    rb"\s*+(?:%PDF-\d|%!PS|\{\\rtf|PK\x03\x04|\x89PNG|GIF8[79]a|\xff\xd8\xff|\x1f\x8b|\xd0\xcf\x11)"
)
_PDF_START = re.compile(rb"\s*+%PDF-\d")
_MARKUP_START = re.compile(rb"[\x00-\x20]*+<[\x00a-zA-Z!?]")
# Compressed data has about 10% of such bytes; a text may have a stray one.
_BINARY_SHARE = 0.03


def content_type(headers: Iterable[tuple[bytes, bytes]]) -> str:
    """The Content-Type that a browser goes by (the Fetch standard's "extract a MIME type").

    Of several, the last usable one counts. It keeps the charset of an earlier one of its type.
    """
    return _chosen_type(tuple(headers))


@lru_cache(maxsize=16)  # each stage asks, and a head may be large
def _chosen_type(headers: tuple[tuple[bytes, bytes], ...]) -> str:
    chosen = ""
    for line in [line for name, line in headers if name.lower() == b"content-type"]:
        for value in _LIST_ITEM.findall(line.decode("latin-1")):
            if media := media_type(value):
                earlier = chosen and media == media_type(chosen) and _CHARSET.search(chosen)
                chosen = value.strip()
                if earlier and not _CHARSET.search(value):
                    chosen += earlier[0]
    return chosen


@lru_cache(maxsize=16)
def media_type(value: str) -> str:
    """`type/subtype` in lower case; empty when the Content-Type says nothing of use."""
    found = _MEDIA_TYPE.match(value)
    media = found[1].lower() if found else ""
    return "" if media in _UNKNOWN_TYPES else media


def is_page_type(media: str) -> bool:
    is_text = media.startswith("text/") and not _STYLE_OR_SCRIPT.fullmatch(media)
    return is_text or media in HTML_TYPES


def is_among(media: str, patterns: Iterable[str]) -> bool:
    """`patterns` are media types, in which `*` stands for any type or subtype."""
    return any(fnmatchcase(media or "application/octet-stream", each) for each in patterns)


def is_pdf(media: str, body: bytes) -> bool:
    return media == PDF_TYPE or _PDF_START.match(body, 0, SNIFF_BYTES) is not None


def is_asked_for(media: str, body: bytes, patterns: Iterable[str]) -> bool:
    """As `is_among`, but a PDF counts as one whatever its server calls it."""
    return is_among(media, patterns) or (is_pdf(media, body) and is_among(PDF_TYPE, patterns))


def is_plain_text(media: str, body: bytes) -> bool:
    """Any `text/` type that is not markup, unless the body is an HTML document after all."""
    is_text = media.startswith("text/") and not media.endswith(("html", "xml", "wml"))
    return is_text and not _DOCUMENT_START.match(body, 0, SNIFF_BYTES)


def is_binary(body: bytes, declared: str = "") -> bool:
    """By the first bytes. A body that is `declared` to be text gets the benefit of the doubt."""
    start = body[:SNIFF_BYTES]
    if start.startswith(_BYTE_ORDER_MARKS):
        return False
    if _SIGNATURE.match(start):
        return True
    if not declared:
        return _BINARY_BYTE.search(start) is not None
    if _MARKUP_START.match(start) or "utf-16" in declared.lower():
        return False
    return len(_BINARY_BYTE.findall(start)) > max(2, len(start) * _BINARY_SHARE)
