"""Addresses as people type and paste them."""

import ipaddress
import re

# Endings of file names that are not top-level domains: `seeds.txt` is no host.
FILE_ENDINGS = frozenset({
    "asp", "aspx", "bz2", "cfm", "cgi", "csv", "dat", "doc", "docx", "gif", "gz", "htm", "html",
    "jpeg", "jpg", "js", "json", "jsonl", "jsp", "list", "log", "lst", "ods", "pdf", "php", "png",
    "seeds", "shtml", "text", "tsv", "txt", "urls", "xls", "xlsx", "xml", "xz", "yaml", "yml",
})  # fmt: skip
# White space, and the invisible marks that come along when text is pasted.
BLANKS = " \t\r\n\v\f\xa0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"

_WRAPPERS = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’", "„": "“", "«": "»", "`": "`"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_UNDECODED = re.compile("[\ud800-\udfff\ufffd]")
_WEB_SCHEME = re.compile(r"https?:/*(https?:?//)?", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+-]*:(?!\d+(?:[/?#]|\Z))", re.IGNORECASE)
_BARE = re.compile(r"(\[[^\]]*\]|[^\s/?#:@,;|\\]+)(?::([0-9]+))?(?:[/?#]|\Z)")


class BadUrl(ValueError):
    """Text that is not an address we can fetch. The message is the reason."""


def complete(text: str) -> str:
    """An absolute URL for what was typed. Words, numbers and mail addresses raise BadUrl."""
    text = text.strip(BLANKS)
    if len(text) > 1 and _WRAPPERS.get(text[0]) == text[-1]:
        text = text[1:-1].strip(BLANKS)
    if not text.isprintable() or "\ufffd" in text:
        if _UNDECODED.search(text):
            raise BadUrl("it has bytes that are not UTF-8; save it as UTF-8")
        if _CONTROL.search(text):
            raise BadUrl("it has a tab, a line break or another control character")
    if ":" in text:
        if scheme := _WEB_SCHEME.match(text):
            if scheme[1]:
                raise BadUrl("it starts with two schemes")
            return text
        if is_ip_address(text):
            return f"http://[{text}]"
        if _OTHER_SCHEME.match(text):
            return text  # the URL parser refuses it, and names the scheme
    text = text.removeprefix("//")
    bare = _BARE.match(text)
    if bare is None:
        raise BadUrl("it is not a web address")
    return f"{_scheme_for(bare[1].lower().removesuffix('.'), bare[2])}://{text}"


def _scheme_for(host: str, port: str | None) -> str:
    name, _, ending = host.rpartition(".")
    # WHATWG would read `7` and `3.14` as IPv4 addresses; a person means a rank or a score.
    if ending == "localhost" or host.startswith("[") or (ending.isdigit() and is_ip_address(host)):
        return "https" if port == "443" else "http"
    if len(ending) < 2 or not ending[0].isalpha() or not (name or port):
        raise BadUrl("it is not a web address")
    if ending in FILE_ENDINGS:
        raise BadUrl("it is a file name, not a web address")
    return "http" if port == "80" else "https"


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True
