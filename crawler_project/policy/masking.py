"""Takes secrets out of an exchange that is stored, and out of text that is shown."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import unquote_plus

from crawler_project.items import Exchange
from crawler_project.policy.login_urls import LOGIN_WORDS, logs_in

MASK = "***"

_ALWAYS = frozenset({b"authorization", b"proxy-authorization", b"cookie"})
_PASSWORD = re.compile(
    r"passw|passphrase|passcode|pwd|secret|(?<![a-z])(?:pass|pw|pin|otp)(?![a-z])"
    r"|(?:access|refresh|auth|api)[_-]?(?:token|key)",
    re.IGNORECASE,
)
# A form with such a field, or sent to a login's URL, logs in. Its password may have any name.
_USER = re.compile(r"(?:.*[\W_])?(?:u|log|(?:user|login|e-?mail)(?:_?(?:name|id))?)\]?", re.I)
# After a user's name in a query, these too name a password.
_ALSO_PASSWORD = re.compile(
    r"p|key|code|token|(?:.*[\W_])?(?:word|credentials?|kennwort|mdp|clave|senha|wachtwoord)\]?",
    re.IGNORECASE,
)
# These tell one listing or login page from another, and hold no password.
_PLAIN = re.compile(
    r"q|page|offset|start|limit|cursor|sort|order|lang|tab|title|do|action|url|next|service"
    r"|(?:return|redirect)\w*",
    re.IGNORECASE,
)
_PIN_DIGITS = 4
_PASSWORD_INPUT = re.compile(
    rb"<input\b(?=[^<>]{0,1000}?(?<![\w-])type\s*=\s*[\"']?password)"
    rb"(?:[^<>]{0,1000}?(?<![\w-])name\s*=\s*[\"']?([^\"'\s<>]+))?",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\s<>]+")
_URL_LOGIN = re.compile(r"(?<=://)[^/?#\s]{1,2000}@")
_QUERY_FIELD = re.compile(r"(?<=[?&])([^=&?#\s]{1,200})=([^&#\s'\">]+)")
_FORM_FIELD = re.compile(r"(?:^|(?<=&))([^=&]+)=([^&]+)")
_FORM_PART = re.compile(
    r'; name="?([^"\r\n;]{1,200})"?(?:\r\n[^\r\n]+){0,5}\r\n\r\n((?:(?!\r\n--).)*)', re.DOTALL
)
_COOKIE_VALUE = re.compile(rb"\A([^=;]*=)?[^;]*")
# A header or a setting with its value: on a line of its own, or in the `repr` of a dict.
_HEADER = r"(?:Proxy-)?Authorization|(?:Set-)?Cookie"
_SETTING = r"[A-Z_]{1,40}_(?:PASS|PASSWORD|SECRET_ACCESS_KEY|SESSION_TOKEN)"
_STRING = r"b?(?:'(?:[^'\\]|\\.)*+'|\"(?:[^\"\\]|\\.)*+\")"
_NAMED_VALUE = re.compile(
    rf"^((?i:{_HEADER}): ).+|(['\"](?:(?i:{_HEADER})|{_SETTING})['\"]: )"
    rf"(?:\[(?:{_STRING},?\s*)+\]|{_STRING}(?:\s+{_STRING})*)",
    re.MULTILINE,
)


def password_inputs(page: bytes) -> set[str]:
    """Their names. That of an input which has none is empty."""
    return {html.unescape(name.decode(errors="replace")) for name in _PASSWORD_INPUT.findall(page)}


def is_page_number(value: str) -> bool:
    """Too short even for a PIN."""
    return value.isdigit() and len(value) < _PIN_DIGITS


def login_fields(url: str, *, only_likely: bool = False) -> list[str]:
    """If the query may be a form that logs in, all of its fields that may be the password.

    `only_likely`: for the URL that names a capture, where a wrong guess gives two pages one name.
    """
    fields = [(unquote_plus(name), value) for name, value in _QUERY_FIELD.findall(url)]
    has_user = any(_USER.fullmatch(name) for name, _ in fields)
    if not (has_user or (fields and logs_in(url))):
        return []
    names = [
        name
        for name, value in fields
        if not (_USER.fullmatch(name) or _PLAIN.fullmatch(name) or is_page_number(value))
    ]
    if not only_likely or (len(names) + has_user > 1 and logs_in(url)):  # a name and a password
        return names
    return list(filter(_ALSO_PASSWORD.fullmatch, names))


def mask_url(text: str, secret_fields: Collection[str] = ()) -> str:
    """The logins of the URLs in `text` go, and the passwords in their queries are masked."""
    if "@" in text:
        text = _URL_LOGIN.sub("", text)
    if "=" not in text:
        return text
    return _mask_fields(_QUERY_FIELD, text, lambda n: n in secret_fields or _PASSWORD.search(n))


def mask_text(text: str, known: Iterable[str] = (), *, has_forms: bool = True) -> str:
    """`known` are secrets that may stand anywhere in it. `has_forms`: its URLs may be logins."""
    for secret in known:
        text = text.replace(secret, MASK)
    text = _NAMED_VALUE.sub(lambda found: (found[1] or found[2]) + MASK, text)
    if has_forms and "?" in text:
        return _WORD.sub(lambda word: mask_url(word[0], login_fields(word[0])), text)
    return mask_url(text)


def mask_exchange(
    exchange: Exchange, known: Iterable[str] = (), *, is_own_request: bool, has_session: bool
) -> Exchange:
    """`is_own_request`: a spider made it. `has_session`: cookies that it is given may log in."""
    head, names = exchange.request_head, exchange.secret_headers
    if not (is_own_request or has_session or names or b"Cookie:" in head or b"rization:" in head):
        return exchange
    secret = _ALWAYS.union(name.lower() for name in names)
    first, *lines = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    body = _mask_body(exchange)
    fields = {*exchange.secret_fields, *login_fields(exchange.url, only_likely=True)}
    masked = [_mask_bytes(first, mask_url, fields) if is_own_request else first]
    for line in lines:
        name, _, value = line.partition(b": ")
        if name.lower() in secret or _PASSWORD.search(name.decode("latin-1")):
            value = MASK.encode()
        elif name == b"Content-Length":
            value = b"%d" % len(body)
        elif name == b"Referer":
            value = _mask_bytes(value, mask_text, known)
        masked.append(name + b": " + value)
    headers = exchange.headers
    if is_own_request or has_session or names:
        headers = tuple((name, _mask_answer(name, value, secret)) for name, value in headers)
    if is_own_request:  # a redirect may repeat the query
        headers = tuple(
            (name, _mask_bytes(value, mask_url, fields) if name.lower() == b"location" else value)
            for name, value in headers
        )
    return replace(
        exchange,
        url=mask_url(exchange.url, fields) if is_own_request else exchange.url,
        request_head=head and b"\r\n".join(masked) + b"\r\n\r\n",
        request_body=body,
        headers=headers,
    )


def _mask_answer(name: bytes, value: bytes, secret: Collection[bytes]) -> bytes:
    """A cookie keeps its name and attributes. Some servers repeat a token's header."""
    if name.lower() == b"set-cookie":
        return _COOKIE_VALUE.sub(lambda found: (found[1] or b"") + MASK.encode(), value)
    is_token = name.lower() in secret and (
        name.lower() in _ALWAYS or re.search(rb"(?i)auth|token|key|secret|session", name)
    )
    return MASK.encode() if is_token else value


def _mask_bytes(text: bytes, mask: Callable[[str, Any], str], secrets: Iterable[str]) -> bytes:
    return mask(text.decode("latin-1"), secrets).encode("latin-1")


def _mask_body(exchange: Exchange) -> bytes:
    """A form, URL-encoded or in parts, or JSON. What holds no secret stays byte for byte."""
    url, body = exchange.url, exchange.request_body
    text = body.decode("latin-1")
    if text.lstrip().startswith(("{", "[")):
        try:
            value = json.loads(body)
            masked = _mask_json(url, value)
        except (ValueError, RecursionError):
            return MASK.encode() if _PASSWORD.search(text) else body
        return body if masked == value else json.dumps(masked).encode()
    fields = _FORM_PART if text.startswith("--") else _FORM_FIELD
    is_secret = _secret_test(url, [unquote_plus(each[1]) for each in fields.finditer(text)])
    text = _mask_fields(
        fields, text, lambda name: name in exchange.secret_fields or is_secret(name)
    )
    return text.encode("latin-1")


def _mask_json(url: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_mask_json(url, each) for each in value]
    if not isinstance(value, dict):
        return value
    is_secret = _secret_test(url, value)
    return {name: MASK if is_secret(name) else _mask_json(url, v) for name, v in value.items()}


def _secret_test(url: str, names: Collection[str]) -> Callable[[str], object]:
    # Wider than `logs_in`, as for `/api/userLogin`: a body that is masked in vain names no page.
    if LOGIN_WORDS.search(url) or any(_USER.fullmatch(name[:100]) for name in names):
        return lambda name: _PASSWORD.search(name) or not _USER.fullmatch(name[:100])
    return _PASSWORD.search


def _mask_fields(fields: re.Pattern[str], text: str, is_secret: Callable[[str], object]) -> str:
    """Each match of `fields` has a name, and ends with its value."""

    def masked(field: re.Match[str]) -> str:
        is_masked = is_secret(unquote_plus(field[1]))
        return text[field.start() : field.start(2)] + MASK if is_masked else field[0]

    return fields.sub(masked, text)
