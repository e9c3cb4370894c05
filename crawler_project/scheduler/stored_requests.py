"""A spider's own requests as versioned plain data. Never pickle: Redis is no place for code."""

from __future__ import annotations

from typing import Any

import msgpack
from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

VERSION = 1


class UnstorableRequest(ValueError):
    """The message names the field."""


def pack_request(request: Request, spider: Spider) -> bytes:
    try:
        fields = request.to_dict(spider=spider)
    except ValueError as error:
        raise UnstorableRequest(
            f"its callback or errback is no method of the spider: {error}"
        ) from None
    for name, value in fields.items():
        try:
            msgpack.packb(value)
        except (TypeError, ValueError, OverflowError) as error:
            raise UnstorableRequest(f"its {name} is not plain data: {error}") from None
    return bytes(msgpack.packb([VERSION, fields]))


def unpack_request(payload: bytes, spider: Spider) -> Request:
    version, fields = msgpack.unpackb(payload, strict_map_key=False)
    if version > VERSION:
        raise UnstorableRequest(f"it has the newer format {version}; upgrade crawler_project")
    stored: dict[str, Any] = fields
    return request_from_dict(stored, spider=spider)
