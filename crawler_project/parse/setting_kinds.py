"""The kinds of value that settings have: how each is read, and what is said of a bad one."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from crawler_project.items import PAGE_FIELDS
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.parse.logins import read_host_headers
from crawler_project.parse.page.selectors import valid_selector
from crawler_project.parse.signing_key import read_signing_key
from crawler_project.policy.urls import exact_address

T = TypeVar("T")


@dataclass(frozen=True)
class Kind:
    """Reads a setting's value, raising ValueError, TypeError or OSError unless it is `wanted`."""

    wanted: str
    read: Callable[[Any], Any]


def _require(value: T, holds: object) -> T:
    if not holds:
        raise ValueError(value)
    return value


def number(least: float, most: float = 1e15, *, whole: bool = False, above: bool = False) -> Kind:
    def read(value: Any) -> float:
        given = float(value)
        _require(given, least <= given <= most and not (above and given == least))
        return _require(int(given), given.is_integer()) if whole else given

    span = f"above {least:g}" if above else f"of {least:g} or more"
    span = span if most == 1e15 else f"{span}, up to {most:g}"
    return Kind(f"a {'whole ' if whole else ''}number {span}", read)


def choice(*names: str) -> Kind:
    return Kind(f"one of {', '.join(names)}", lambda value: _require(value, value in names))


def matching(pattern: str, wanted: str) -> Kind:
    return Kind(wanted, lambda value: _require(str(value), re.fullmatch(pattern, str(value))))


def list_of(wanted: str, read: Callable[[str], Any]) -> Kind:
    def read_all(value: Any) -> tuple[Any, ...]:
        words = value.split(",") if isinstance(value, str) else value
        return tuple(read(str(word).strip()) for word in words if str(word).strip())

    return Kind(f"{wanted}, separated by commas", read_all)


def _flag(value: Any) -> bool:
    return ("false", "0", "true", "1").index(str(value).lower()) > 1


def _dns_server(text: str) -> str:
    with_port = re.fullmatch(r"\[(.+)\](?::(\d+))?|([^:]+):(\d+)", text)
    address, port = (text, None)
    if with_port:
        address, port = with_port[1] or with_port[3], with_port[2] or with_port[4]
    ipaddress.ip_address(address)
    return _require(text, port is None or 0 < int(port) < 65536)


def _redis_url(value: Any) -> str:
    from redis.connection import parse_url

    parse_url(value)  # type: ignore[no-untyped-call]
    return str(value)


def _certificate_file(value: Any) -> str:
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(value)
    return str(value)


def _path(value: Any) -> Path:
    return Path(value).expanduser()


def _key_file(value: Any) -> Path:
    read_signing_key(path := _path(value))
    return path


def _https_origin(value: Any) -> str:
    address = exact_address(value)
    return _require(address.origin, address.path == "/" and address.url.startswith("https:"))


def _ciphers(value: Any) -> str:
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers(value)
    return str(value)


def _host(text: str) -> str:
    """A host's name as URLs have it: in lower case and Punycode."""
    _require(text, re.fullmatch(r"[^\s/:@*?#.][^\s/:@*?#]*|\[[\w:.]+\]", text))
    return exact_address(f"http://{text}/").host


@dataclass(frozen=True)
class Slot:
    """An entry of DOWNLOAD_SLOTS."""

    delay: float | None = None
    concurrency: int = 1


def _slots(value: Any) -> dict[str, Slot]:
    """A slot may have any name; one that is a host's is spelled as URLs have it."""
    slots = {}
    for name, own in (json.loads(value) if isinstance(value, str) else value).items():
        with contextlib.suppress(ValueError):
            name = _host(name)
        kinds = {"delay": DELAY, "concurrency": LIMIT}
        given = {
            key: kind.read(own[key]) for key, kind in kinds.items() if own.get(key) is not None
        }
        slots[name] = Slot(**given)
    return slots


def _media_type(text: str) -> str:
    return _require(text.lower(), re.fullmatch(r"[\w.+-]+/([\w.+-]+|\*)|\*/\*", text, re.ASCII))


FLAG = Kind("true or false", _flag)
TEXT = Kind("text", str)
HEADER_TEXT = matching(r"[\x20-\x7e]+", "plain ASCII text on one line")
SECONDS, SPAN, DELAY = number(0), number(0, above=True), number(0, DAY_SECONDS)
COUNT, LIMIT = number(0, whole=True), number(1, whole=True)
FILE, FOLDER = Kind("a file", _path), Kind("a folder", _path)
KEY_FILE = Kind("a PEM file with an Ed25519 key, as `scrapy frontier keys` writes it", _key_file)
CERTIFICATE_FILE = Kind("a file of PEM certificates", _certificate_file)
CIPHERS = Kind("a list of ciphers that OpenSSL knows, such as DEFAULT", _ciphers)
REDIS_URL = Kind("a URL such as redis://localhost:6379/0", _redis_url)
HTTPS_ORIGIN = Kind("an origin such as https://crawler.example.org", _https_origin)
DOMAIN = Kind("a host's name", lambda value: _host(re.sub(r"^\.|:\d+$", "", value)))
HOSTS = list_of("full host names such as staging.example.org", _host)
NETWORKS = list_of("networks such as 10.1.0.0/16", lambda text: ipaddress.ip_network(text, False))
DNS_SERVERS = list_of("IP addresses or address:port", _dns_server)
MEDIA_TYPES = list_of("media types such as application/pdf or image/*", _media_type)
FIELD_NAMES = list_of(f"any of {', '.join(PAGE_FIELDS)}", choice(*PAGE_FIELDS).read)
SELECTOR = Kind("a CSS selector such as main, #content or .ad", valid_selector)
SLOTS = Kind('a dict such as {"example.org": {"concurrency": 4, "delay": 0.5}}', _slots)
HOST_HEADERS = Kind(
    'a dict such as {"wiki.example.org": {"Authorization": "…"}}', read_host_headers
)
