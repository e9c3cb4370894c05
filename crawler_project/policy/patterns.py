"""The patterns that a URL belongs to. What a host's pages yield is counted under each of them.

A pattern is text that an operator can read: `#` is a number, `*` one name, `**` any path.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

TOKEN = "{token}"
ANY_DEEP_PATH = "/*/*/**"
MAX_CHARACTERS = 100
MAX_PARAMETERS = 8

_NUMBER = re.compile(r"(?<![a-zA-Z])-?\d+(?:[-_.:]\d+)*|\d+")
_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")
_LONG_RUN = re.compile(r"[a-zA-Z0-9]{12,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}")
_NUMBERED_NAME = re.compile(r"[a-zA-Z]*[-_]?#(?:\.\w{1,5})?")
_WILDCARDS = re.compile(rf"(?:[#*]|{re.escape(TOKEN)})+")
_WORD = re.compile(r"[a-zA-Z_]{1,16}(?:\.\w{1,5})?")


class Patterns(NamedTuple):
    shape: str  # the path without its numbers and its last name, and the names of the parameters
    sessions: tuple[str, ...]  # places that hold a token
    narrow: tuple[str, ...]  # one kind of page each; the sessions first and the shape last
    wide: tuple[str, ...]  # many kinds: they catch the traps that vary their shape


@lru_cache(maxsize=4096)
def patterns_of(path_and_query: str) -> Patterns:
    path, _, query = path_and_query.partition("?")
    *folders, leaf = map(_general_name, path.removesuffix("/").split("/")[1:] or [""])
    folder = "".join(f"/{name}" for name in folders) + "/"
    end = "/" if path.endswith("/") and leaf else ""
    sessions, narrow, wide = [], [], []
    if TOKEN in folder:
        sessions.append(f"{folder.partition(TOKEN)[0]}{TOKEN}/**")
    if query:
        page = folder + leaf + end
        names = set()
        for parameter in query.split("&")[:MAX_PARAMETERS]:
            name, equals, value = parameter.partition("=")
            name = _general_name(name) if equals else "*"
            names.add(name)
            if _is_token(value):
                sessions.append(f"/**?{name}={TOKEN}")
            elif _WORD.fullmatch(value):
                narrow.append(f"{page}?{name}={value}")
        shape = f"{page}?{'&'.join(sorted(names))}"
        wide.append(f"{folder}*?*")
    else:
        keeps_leaf = not leaf or TOKEN in leaf or _NUMBERED_NAME.fullmatch(leaf)
        shape = folder + (leaf if keeps_leaf else "*") + end
        if folders and _WORD.fullmatch(leaf):
            narrow.append(f"/**/{leaf}{end}")
    if folders:
        wide.append(f"/{folders[0]}/**")
    if len(folders) > 1:
        wide.append(ANY_DEEP_PATH)
    return Patterns(
        shape[:MAX_CHARACTERS], _tidy(sessions), _tidy([*sessions, *narrow, shape]), _tidy(wide)
    )


def ordered_shape(path_and_query: str) -> str:
    """Its shape, with the names of the parameters in the URL's own order."""
    page, mark, _ = patterns_of(path_and_query).shape.partition("?")
    parameters = path_and_query.partition("?")[2].split("&")[:MAX_PARAMETERS] if mark else []
    names = dict.fromkeys(patterns_of(f"/?{each}").shape[2:] for each in parameters)
    return f"{page}{mark}{'&'.join(names)}"[:MAX_CHARACTERS]


def as_exclusion(shape: str) -> str:
    """An `ordered_shape` as an operator would type it: `*` is anything, and `$` the end."""
    is_cut = len(shape) >= MAX_CHARACTERS
    page, mark, query = shape.partition("?")
    names = [name if name in ("", "*") else f"{name}=*" for name in query.split("&")]
    if is_cut and mark:
        names[-1] = "*"
    text = _WILDCARDS.sub("*", page + mark + "&".join(names))
    return text if is_cut or text.endswith("*") else f"{text}$"


def without_session(path_and_query: str, pattern: str) -> str:
    """The same, less the query parameter that one of its `sessions` stands for."""
    path, _, query = path_and_query.partition("?")
    kept = [each for each in query.split("&") if pattern not in patterns_of(f"/?{each}").sessions]
    return f"{path}?{'&'.join(kept)}" if any(kept) else path


def _is_token(text: str) -> bool:
    """A long run that no person would write: with digits, or with capitals all through it."""
    for run in _LONG_RUN.findall(text):
        if not run.isalpha() or 4 <= sum(map(str.isupper, run)) <= len(run) - 4:
            return True
    return False


def _general_name(name: str) -> str:
    if name.isalpha() and len(name) < 12:
        return name
    if "%" in name:
        name = _ESCAPES.sub("*", name)
    if _is_token(name):
        return TOKEN
    name = _NUMBER.sub("#", name)
    return "*" if name.count("-") > 1 else name


def _tidy(patterns: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(pattern[:MAX_CHARACTERS] for pattern in patterns))
