"""Dates as headers, sitemaps and feeds write them, and as we do."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

DAY_SECONDS = 86_400.0

_MAX_DATE_LENGTH = 64
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_COLON_IN_ZONE = re.compile(r"(?<= [+-]\d\d):(?=\d\d$)")


@lru_cache(maxsize=256)  # the item, the records and the index each name it
def iso_date(moment: float) -> str:
    # The added half keeps a float just under a whole millisecond from being cut to the one before.
    stamp = datetime.fromtimestamp(moment + 0.0005, UTC).isoformat(timespec="milliseconds")
    return stamp.removesuffix("+00:00") + "Z"


def unix_time(text: str) -> float | None:
    """Read an ISO 8601 or RFC 5322 date, as UTC if it names no zone. None for anything else."""
    text = text.strip()
    if not text or len(text) > _MAX_DATE_LENGTH:
        return None
    for read in (datetime.fromisoformat, _loose_iso, _mail_date):
        try:
            moment = read(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            continue
    return None


def _loose_iso(text: str) -> datetime:
    if partial := _YEAR_OR_MONTH.fullmatch(text):
        text += "-01" if partial[1] else "-01-01"
    text = _YEAR_FIRST.sub(lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", text)
    return datetime.fromisoformat(text.upper().removesuffix("UTC").removesuffix("GMT").strip())


def _mail_date(text: str) -> datetime:
    return parsedate_to_datetime(_COLON_IN_ZONE.sub("", text))
