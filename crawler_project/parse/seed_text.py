"""A seed file's lines, however it was compressed and encoded."""

import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

from crawler_project.policy.urls import MAX_URL_CHARACTERS

MAX_LINE_CHARACTERS = 64 * MAX_URL_CHARACTERS
# What damaged files raise. zipfile has RuntimeError for passwords and unknown compression.
READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)

_SNIFFED_BYTES = 1024
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_lines(path: Path) -> Iterator[str]:
    """Each line, with its end. One that is over MAX_LINE_CHARACTERS is cut there."""
    with ExitStack() as stack:
        stream: io.BufferedReader | gzip.GzipFile | zipfile.ZipExtFile
        stream = stack.enter_context(path.open("rb"))
        if stream.peek(4).startswith(b"PK\x03\x04"):
            stream = stack.enter_context(_only_member(zipfile.ZipFile(stream)))
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        encoding = _encoding(stream.peek(_SNIFFED_BYTES)[:_SNIFFED_BYTES])
        # Bytes that do not decode spoil only the cell that holds them.
        text = stack.enter_context(
            io.TextIOWrapper(cast(IO[bytes], stream), encoding, errors="replace")
        )
        while line := text.readline(MAX_LINE_CHARACTERS):
            yield line
            while len(line) == MAX_LINE_CHARACTERS and not line.endswith("\n"):
                line = text.readline(MAX_LINE_CHARACTERS)


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipExtFile:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise ValueError("it is a workbook, or an archive of several files")
    return cast(zipfile.ZipExtFile, archive.open(names[0]))


def _encoding(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even_zeros, odd_zeros = start[::2].count(0), start[1::2].count(0)
    # In UTF-16 without a mark, every other byte of an address is zero.
    if max(even_zeros, odd_zeros) > len(start) / 4 and min(even_zeros, odd_zeros) < len(start) / 16:
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"
    if even_zeros + odd_zeros > len(start) / 16 or start.startswith((b"%PDF-", b"{\\rtf")):
        raise ValueError("it is not text")
    return "utf-8-sig"
