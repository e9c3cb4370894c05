"""The `seeds` argument: a file as people save it, or addresses separated by commas."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from urllib.parse import quote

from crawler_project.errors import SetupError
from crawler_project.parse.printable import printable
from crawler_project.parse.seeds.json import json_addresses
from crawler_project.parse.seeds.layout import Found, Layout, find_layout, is_address, split_rows
from crawler_project.parse.seeds.markup import markup_addresses
from crawler_project.parse.seeds.text import (
    MAX_LINE_CHARACTERS,
    READ_ERRORS,
    open_seed_file,
)
from crawler_project.parse.seeds.workbook import read_sheets
from crawler_project.policy.typed_urls import BLANKS, FILE_ENDINGS
from crawler_project.policy.urls import BadUrl, Normaliser, Url

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 100_000
_SHOWN_CHARACTERS = 200
_JSON_LINES_ENDINGS = {".jsonl", ".ndjson", ".jl"}
_PATH_START = re.compile(r"/(?!/)|[.~\\]|[a-zA-Z]:[\\/]")
_NEEDS_SPLITTING = re.compile(r"[\s,;|]")
_STARTS_URL = re.compile(r"""["'<]?[a-zA-Z]{1,10}://""")
_NOTE = re.compile(r"\s(?:#|//\s)")
_RANK_OR_BULLET = re.compile(r"(?:\d+[.):]?|[-*•]|#\d+)[\s,;|]+")
_CREDENTIALS = re.compile(r"(?<=//)[^/\s]*@")
# What follows the colon is no port, so it is a password.
_LOGIN = re.compile(r"(?<=://)[^/?#\s:@,;|\[]+:(?!\d*[\"']?[,;|])[^/?#\s@]+@")
_BROKEN_LOGIN = re.compile(r"((?:^|//)[^/:\s]*:)(?!//).*@", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Seed:
    address: Url
    line: int  # from 1; in a list of addresses, the place in the list


@dataclass(frozen=True, slots=True)
class BadSeed:
    line: int
    text: str  # shortened, and safe to print
    reason: str


def read_seeds(value: str, normaliser: Normaliser) -> Iterator[Seed | BadSeed]:
    """Every seed and bad line, in order. A file that cannot be read raises SetupError at once."""
    value = value.strip(BLANKS)
    if _names_a_file(value):
        return _read_file(Path(os.path.expanduser(value)), normaliser)  # noqa: PTH111 (never raises)
    entries = split_addresses(_escape_logins(value), typed=True)
    return _parse((Found(place, text) for place, text in enumerate(entries, 1)), normaliser)


def _escape_logins(text: str) -> str:
    """Or a comma in a password would split the address, and both halves would be shown."""
    if "@" not in text:
        return text
    return _LOGIN.sub(lambda login: re.sub("[,;|]", lambda sign: quote(sign[0]), login[0]), text)


def _names_a_file(value: str) -> bool:
    if not value or "://" in value:
        return False
    # Unlike Path.is_file, this takes a list that is too long for a file name.
    if os.path.isfile(value) or _PATH_START.match(value):  # noqa: PTH113
        return True
    if "/" not in value and value.lower().endswith(".zip"):
        return True
    if any(map(is_address, split_addresses(value, typed=True))):
        return False
    return "," not in value or value.rpartition(".")[2].lower() in FILE_ENDINGS


def _read_file(path: Path, normaliser: Normaliser) -> Iterator[Seed | BadSeed]:
    seeds = _read_format(path, normaliser)
    try:
        first = list(islice(seeds, 1))
    except READ_ERRORS as error:
        raise _unreadable(path, error) from None
    return _up_to_damage(chain(first, seeds))


def _up_to_damage(seeds: Iterator[Seed | BadSeed]) -> Iterator[Seed | BadSeed]:
    """Damage further on in a file is reported as one more bad line."""
    line = 0
    try:
        for seed in seeds:
            line = seed.line
            yield seed
    except READ_ERRORS as error:
        yield BadSeed(line + 1, "", f"the file cannot be read from here on ({_cause(error)})")


def _read_format(path: Path, normaliser: Normaliser) -> Iterator[Seed | BadSeed]:
    endings = set(map(str.lower, path.suffixes))
    with open_seed_file(path) as file:
        if file.format == "workbook":
            for lines in read_sheets(file):
                yield from _unless_notes(_parse(_read_text(lines), normaliser))
            return
        if file.format == "text":
            found = _read_text(file.lines(), named_as_table=bool(endings & {".csv", ".tsv"}))
        elif file.format == "json":
            found = json_addresses(file, named_as_lines=bool(endings & _JSON_LINES_ENDINGS))
        else:
            found = markup_addresses(file)
        yield from _parse(found, normaliser)


def _unless_notes(sheet: Iterator[Seed | BadSeed]) -> Iterator[Seed | BadSeed]:
    """A sheet that has no address at all holds notes, and not bad seeds."""
    seen = []
    for seed in sheet:
        seen.append(seed)
        if isinstance(seed, Seed):
            yield from chain(seen, sheet)


def _read_text(lines: Iterator[str], *, named_as_table: bool = False) -> Iterator[Found]:
    lines = map(_escape_logins, lines)
    sample, damage = _take_sample(lines)
    judged = [line[:_SAMPLE_CHARACTERS] for line in sample]
    yield from _read_rows(chain(sample, lines), find_layout(judged, named_as_table=named_as_table))
    if damage:
        raise damage


def _take_sample(lines: Iterator[str]) -> tuple[list[str], Exception | None]:
    """The first lines, going past a long opening comment, and any damage that ended them."""
    sample, rows, characters = [], 0, 0
    try:
        for line in lines:
            sample.append(line)
            rows += not (line.isspace() or line.startswith("#"))
            characters += len(line)
            if rows >= _SAMPLE_LINES or characters >= _SAMPLE_CHARACTERS:
                break
    except READ_ERRORS as error:
        return sample, error
    return sample, None


def _read_rows(lines: Iterable[str], layout: Layout) -> Iterator[Found]:
    header = list(layout.header)
    for number, cells in islice(split_rows(lines, layout.separator), layout.heading_rows, None):
        if len(cells) == 1 and not _NEEDS_SPLITTING.search(cells[0]):
            if cells != header:
                yield Found(number, cells[0])
        elif sum(map(len, cells)) > MAX_LINE_CHARACTERS // 2:
            yield Found(number, cells[0], "the line is too long; put one address on each line")
        elif len(cells) == 1:
            yield from _read_line(cells[0], number)
        elif cells != header:  # files that were joined repeat it
            yield from _read_cells(cells, number, layout)


def _read_cells(cells: list[str], number: int, layout: Layout) -> Iterator[Found]:
    column, separator = layout.column, layout.separator or ""
    cell = cells[column] if column < len(cells) else ""
    if not layout.header and _holds_several(cells):
        # Not a table after all, but several addresses a line.
        for text in filter(None, cells):
            yield Found(number, text)
    elif not cell:
        yield Found(number, separator.join(cells), f"column {column + 1} has no address")
    elif len(cells) > layout.width and any(cells[layout.width :]) and separator != "\t":
        yield _read_overfull_row(cells, number, layout)
    elif " " in cell or "\n" in cell:
        yield from _read_line(cell, number, in_cell=True)
    else:
        yield Found(number, cell)


def _holds_several(cells: list[str]) -> bool:
    return not cells[0].isdigit() and any(map(is_address, cells[1:])) and is_address(cells[0])


def _read_overfull_row(cells: list[str], number: int, layout: Layout) -> Found:
    """Some cell holds the separator without quotes."""
    separator = layout.separator or ""
    rest = cells[layout.column :]
    start = next((index for index, cell in enumerate(rest) if is_address(cell)), 0)
    text = rest[start]
    if layout.column == layout.width - 1 and "/" in text.rpartition("://")[2].rstrip("/"):
        text = separator.join(rest[start:]).rstrip(separator)
    return Found(number, text)


def _read_line(line: str, number: int, *, in_cell: bool = False) -> Iterator[Found]:
    """A line or cell that is more than one plain address."""
    line = _NOTE.split(line, maxsplit=1)[0].strip(BLANKS)
    if rank := _RANK_OR_BULLET.match(line):
        line = line[rank.end() :]
    entries = split_addresses(line, typed=False)
    # Words before a full URL are its name. A bare host among words is just part of a sentence.
    first = next((i for i, text in enumerate(entries) if _STARTS_URL.match(text)), 0)
    if not any(map(is_address, entries[:first])):
        entries = entries[first:]
    if not entries:
        return
    if not any(map(is_address, entries[1:])) and len(entries) > 1 and is_address(entries[0]):
        after = line.partition(entries[0])[2]
        has_open_path = "/" in entries[0].rpartition("://")[2] and not entries[0].endswith("/")
        is_set_apart = after.startswith(("  ", "\t", "\n", ",", ";", " - ", " (", " |"))
        if is_set_apart or (not has_open_path and _STARTS_URL.match(entries[0])):
            yield Found(number, entries[0])
        elif has_open_path and in_cell:
            yield Found(number, entries[0] + after)
        else:
            yield Found(number, line, "it has a space: write it as %20, or put # before a note")
    elif is_address(entries[0]) or _STARTS_URL.match(entries[0]):
        for text in entries:
            yield Found(number, text)
    else:
        yield Found(number, line, "it is not a web address")


def split_addresses(text: str, *, typed: bool) -> list[str]:
    """Split at white space, and at each comma, semicolon or bar that is not part of a URL."""
    entries: list[str] = []
    for word in text.split():
        pieces = re.split(r"([,;|])", word.strip(",;|"))
        entry = [pieces[0]]
        in_path = "/" in pieces[0].split("://", 1)[-1]
        for separator, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            # On the command line, `a.example/x,b.example` is two; in a file, a line is one.
            starts_anew = _STARTS_URL.match(piece) or (
                typed and (entry[-1].endswith("/") or is_address(piece))
            )
            if in_path and not starts_anew:
                entry += separator, piece
            else:
                entries.append("".join(entry).rstrip(",;|"))
                entry = [piece]
                in_path = "/" in piece.split("://", 1)[-1]
        entries.append("".join(entry))
    return [entry for entry in entries if entry]


def _parse(found: Iterable[Found], normaliser: Normaliser) -> Iterator[Seed | BadSeed]:
    for line, text, problem in found:
        try:
            if problem:
                raise BadUrl(problem)
            yield Seed(normaliser.seed(text), line)
        except BadUrl as error:
            yield BadSeed(line, _shown(text), str(error))


def _shown(text: str) -> str:
    text = _CREDENTIALS.sub("", text[: 10 * _SHOWN_CHARACTERS])
    text = _BROKEN_LOGIN.sub(r"\1***@", text)
    shown = printable(text[:_SHOWN_CHARACTERS])
    return shown + "…" if len(text) > _SHOWN_CHARACTERS else shown


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return _shown(getattr(error, "strerror", None) or str(error) or "it ends too soon")


def _unreadable(path: Path, error: Exception) -> SetupError:
    name = _shown(str(path))
    if isinstance(error, FileNotFoundError):
        return SetupError(
            f"The seed file {name} does not exist: check the path, "
            "or give addresses such as https://example.com/"
        )
    return SetupError(
        f"The seed file {name} cannot be read ({_cause(error)}): "
        "give text, CSV, JSON, JSON Lines, .xlsx, bookmarks or a sitemap"
    )
