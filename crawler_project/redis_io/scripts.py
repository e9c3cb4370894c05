"""Loads Lua scripts from the package.

A script sees its key prefix as `P` and its one argument as `A`, runs commands with `call`, and ends
with `return reply(value)`. A line `--include NAME` stands for `lua/lib/NAME.lua`, once a script.
After a line `--nest`, the rest of the script is a function of its own.
Every call pays for all that its script defines, so the functions and keys that it never names are
left out.
"""

from __future__ import annotations

import hashlib
import re
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal

# Each channel has connections of its own, so that no host's turn queues behind links.
Channel = Literal["urgent", "usual", "bulk"]

# allow-oom: releases and acks must go through when Redis is full. Admission checks for itself.
_PRELUDE = """#!lua flags=allow-oom
local P, A, call, reply = KEYS[1], cmsgpack.unpack(ARGV[1]), redis.call, cmsgpack.pack
"""
_INCLUDE = re.compile(r"^--include (\w+)$", re.MULTILINE)
_NEST = re.compile(r"^--nest$", re.MULTILINE)
_COMMENT = re.compile(r"(?:^| )--.*", re.MULTILINE)
_FUNCTION = r"local function \w+\(.*\n(?: .*\n|\n)*end$"
_KEY = r"  \w+ = P \.\. .*\n"
_PARTS = re.compile(f"^({_FUNCTION}|{_KEY})", re.MULTILINE)


class Script:
    def __init__(self, package: str, name: str, channel: Channel = "usual") -> None:
        self.package, self.name, self.channel = package, name, channel

    @property
    def full_source(self) -> str:
        included: set[str] = set()

        def expand(match: re.Match[str]) -> str:
            if match[1] in included:
                return ""
            included.add(match[1])
            return _INCLUDE.sub(expand, _text_of(self.package, f"lib/{match[1]}"))

        text = _INCLUDE.sub(expand, _text_of(self.package, self.name))
        text, nests = _NEST.subn("return (function()", text)
        return _PRELUDE + text + "end)()\n" * nests

    @cached_property
    def source(self) -> str:
        return _without_unused(self.full_source)

    @cached_property
    def sha(self) -> str:
        return hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


@cache
def _text_of(package: str, name: str) -> str:
    return (files(package) / "lua" / f"{name}.lua").read_text("utf-8")


def _without_unused(source: str) -> str:
    """Backwards, since Lua defines a name before it is used."""
    kept, named = [], set[str]()
    for part in reversed(_PARTS.split(source)):
        defined, uses = _names_in(part)
        if defined is None or defined in named:
            kept.append(part)
            named |= uses
    return "".join(reversed(kept))


@cache  # the scripts share most of their parts
def _names_in(part: str) -> tuple[str | None, frozenset[str]]:
    """The function or key that it defines, and the names that it uses."""
    code = _COMMENT.sub("", part)
    uses = frozenset(re.findall(r"\w+", code) + re.findall(r"key\.\w+", code))
    if not _PARTS.fullmatch(part):
        return None, uses
    name = re.findall(r"\w+", part.removeprefix("local function"))[0]
    return (f"key.{name}" if part.startswith(" ") else name), uses
