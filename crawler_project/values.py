"""Dataclasses that never change, for the dozens that every page makes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def fixed(*, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    """Frozen for the type checker alone: a frozen dataclass takes five times as long to make."""
    return dataclass(slots=True, unsafe_hash=True, kw_only=kw_only)


def changed(original: T, **changes: Any) -> T:
    """`dataclasses.replace` in a fifth of the time, for a `fixed` class."""
    cls: Any = type(original)
    copy: T = _copier(cls)(original)
    for name, new in changes.items():
        setattr(copy, name, new)
    return copy


@cache
def _copier(cls: Any) -> Callable[[Any], Any]:
    """Written out, as `dataclass` writes `__init__`."""
    lines = "".join(f"    copy.{name} = original.{name}\n" for name in cls.__slots__)
    scope: dict[str, Any] = {"new": object.__new__, "cls": cls}
    exec(f"def copy_of(original):\n    copy = new(cls)\n{lines}    return copy", scope)
    copy_of: Callable[[Any], Any] = scope["copy_of"]
    return copy_of
