"""A spider's own requests as versioned plain data. Never pickle: Redis is no place for code."""

from __future__ import annotations

import inspect
from functools import lru_cache
from typing import Any

from scrapy import Request, Spider

from crawler_project.scheduler import stored_values
from crawler_project.scheduler.stored_values import Unstorable

VERSION = 1  # the first byte of every stored request
_CALLBACKS = ("callback", "errback")


def pack_request(request: Request, spider: Spider) -> bytes:
    """Raises Unstorable, which names the field."""
    fields: dict[str, Any] = {}
    for name in request.attributes:
        value = getattr(request, name)
        if value or name not in Request.attributes:
            fields[name] = value
    for name in _CALLBACKS:
        if name in fields:
            fields[name] = _method_name(name, fields[name], spider)
    if "headers" in fields:
        fields["headers"] = dict(dict.items(request.headers))
    if type(request) is not Request:
        fields["class"] = stored_values.class_name(type(request))
    return bytes([VERSION]) + stored_values.pack(fields)


def unpack_request(payload: bytes, spider: Spider) -> Request:
    """Raises whatever a payload that does not fit this code base leads to."""
    if payload[:1] != bytes([VERSION]):
        raise Unstorable("it is stored in a format that this release cannot read; upgrade")
    home = type(spider).__module__.partition(".")[0]
    fields = stored_values.unpack(payload[1:], home)
    cls = stored_values.find_class(fields.pop("class"), home) if "class" in fields else Request
    if not issubclass(cls, Request):
        raise Unstorable(f"it names {cls.__name__}, which is no class of requests")
    for name in _CALLBACKS:
        if name in fields:
            method = getattr(spider, fields[name], None)
            if not callable(method) or fields[name].startswith("__"):
                raise Unstorable(f"is {fields[name]}, a method that the spider lacks", name)
            fields[name] = method
    return cls(**fields)


def _method_name(field: str, method: Any, spider: Spider) -> str:
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) != method or name.startswith("__"):
        name = _alias(type(spider), getattr(method, "__func__", None))  # type: ignore[arg-type]
    if not name or getattr(spider, name) != method:
        shown = getattr(method, "__qualname__", type(method).__name__)
        raise Unstorable(f"is {shown}, which is no method of the spider", field)
    return name


@lru_cache(maxsize=256)
def _alias(spider_class: type, function: object) -> str:
    """The name of a method that is private, or was renamed by a decorator."""
    members = inspect.getmembers_static(spider_class)
    return next((name for name, member in members if function and member is function), "")
