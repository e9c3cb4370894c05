"""Masks secrets in every log record of the process, whoever logs it and wherever it goes."""

from __future__ import annotations

import logging
import re
from collections import deque
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

from crawler_project.items import Exchange
from crawler_project.policy.masking import mask_exchange, mask_text, mask_url

_MIN_CHARACTERS = 8  # a shorter value would also be found in ordinary words
_secrets: list[str] = []  # the longest first, since one may hold another
_MAX_OF_FORMS = 400
_of_forms: deque[str] = deque()
_short_fields: deque[str] = deque(maxlen=_MAX_OF_FORMS)  # each as `name=value`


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
    if len(value) < _MIN_CHARACTERS and field not in _short_fields:
        _short_fields.append(field)


def masked(text: str, *, has_forms: bool = True) -> str:
    for field in [each for each in tuple(_short_fields) if has_forms and each in text]:
        name, _, value = map(re.escape, field.partition("="))
        text = re.sub(rf"(?<![\w%-])({name}=){value}(?![\w%+-]|\.\w)", r"\1***", text)
    return text and mask_text(text, _secrets, has_forms=has_forms)


def masked_address(url: str, *, is_own_request: bool) -> str:
    """Of a fetch's referrer. A page's must still lead to that page."""
    return masked(url) if is_own_request else mask_url(url)


def masked_exchange(exchange: Exchange, *, is_own_request: bool, has_session: bool) -> Exchange:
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
