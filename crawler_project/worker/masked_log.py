"""Masks secrets in every log record of the process, whoever logs it and wherever it goes."""

from __future__ import annotations

import logging
import re
from collections import deque
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

from crawler_project.items import Exchange
from crawler_project.policy.masking import mask_exchange, mask_text, mask_url

_MIN_CHARACTERS = 8  # a shorter value would also be found in ordinary words
_secrets: list[str] = []  # the longest first, since one may hold another
_MAX_OF_FORMS = 400
_of_forms: deque[str] = deque()
_short_fields: deque[tuple[str, str]] = deque(maxlen=_MAX_OF_FORMS)  # `name=`, and the value


class _MaskedRecord(logging.LogRecord):
    """Only a record that a handler takes is searched."""

    def getMessage(self) -> str:
        return masked(super().getMessage())


def hide(secret: str) -> list[str]:
    """Also as a URL or a form would spell it. Returns the spellings that it has added."""
    if len(secret) < _MIN_CHARACTERS or secret in _secrets:
        return []
    data = secret.encode(errors="surrogateescape")
    added = list({secret, quote(data), quote(data, safe=""), quote_plus(data)} - set(_secrets))
    _secrets.extend(added)
    _secrets.sort(key=len, reverse=True)
    return added


def hide_for_a_while(value: str, field: str) -> None:
    """For forms, of which a site can make any number. A short value counts only in its `field`."""
    _of_forms.extend(hide(value))
    while len(_of_forms) > _MAX_OF_FORMS:
        _secrets.remove(_of_forms.popleft())
    name, sign, written = field.partition("=")
    # The second is how it stands in a URL that is another's parameter.
    for each in ((name + sign, written), (quote(name + sign, safe=""), quote(written, safe=""))):
        if len(value) < _MIN_CHARACTERS and each not in _short_fields:
            _short_fields.append(each)


def masked(text: str, *, has_forms: bool = True) -> str:
    return text and mask_text(
        _without_short_fields(text) if has_forms else text, _secrets, has_forms=has_forms
    )


def _without_short_fields(text: str) -> str:
    for name, value in [each for each in tuple(_short_fields) if "".join(each) in text]:
        start, end = r"(?:(?<![\w%-])|(?<=%3F|%26))", r"(?![\w+-]|%(?!26)|\.\w)"
        text = re.sub(f"{start}({re.escape(name)}){re.escape(value)}{end}", r"\1***", text)
    return text


def masked_address(url: str, *, is_own_request: bool) -> str:
    """Of a fetch's referrer. A page's must still lead to that page."""
    return masked(url) if is_own_request else mask_url(url)


def masked_exchange(exchange: Exchange, *, is_own_request: bool, has_session: bool) -> Exchange:
    if is_own_request and _short_fields:
        head = _without_short_fields(exchange.request_head.decode("latin-1"))
        exchange = replace(exchange, request_head=head.encode("latin-1"))
    return mask_exchange(exchange, _secrets, is_own_request=is_own_request, has_session=has_session)


@cache
def mask_the_log() -> None:
    """By the records, and not a filter: Scrapy replaces its handler, and projects add others."""
    make = logging.getLogRecordFactory()

    def make_masked(*arguments: Any, **named: Any) -> logging.LogRecord:
        record = make(*arguments, **named)
        if type(record) is logging.LogRecord:
            record.__class__ = _MaskedRecord
        else:
            record.msg, record.args = masked(record.getMessage()), None
        if isinstance(record.exc_info, tuple) and record.exc_info[0]:
            record.exc_text = masked(logging.Formatter().formatException(record.exc_info))
        return record

    logging.setLogRecordFactory(make_masked)
