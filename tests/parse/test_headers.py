import pytest

from crawler_project.parse.dates import unix_time
from crawler_project.parse.headers import retry_after_seconds

NOW = 1_767_225_600.0  # 2026-01-01T00:00:00Z


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (b"120", 120),
        (b" 1.5 ", 1.5),
        (b"30, 30", 30),
        (b"9" * 5000, 86_400),
        (b"Thu, 01 Jan 2026 00:01:00 GMT", 60),
        (b"Thursday, 01-Jan-26 00:01:00 GMT", 60),
        (b"Thu Jan  1 00:01:00 2026", 60),
        (b"Tue, 01 Jan 2030 00:00:00 GMT", 86_400),
        (b"Wed, 31 Dec 2025 00:00:00 GMT", None),
        (b"0", None),
        (b"-3", None),
        (b"soon", None),
        (b"nan", None),
        (b"\xff", None),
        (None, None),
    ],
)
def test_retry_after(value, seconds):
    assert retry_after_seconds(value, NOW) == seconds


def test_a_date_is_measured_by_the_servers_clock():
    until = b"Wed, 31 Dec 2025 23:00:30 GMT"
    assert retry_after_seconds(until, NOW, date=b"Wed, 31 Dec 2025 23:00:00 GMT") == 30
    assert retry_after_seconds(until, NOW - 3600, date=b"rubbish") == 30


@pytest.mark.parametrize(
    "text",
    [
        "2026",
        "2026-01",
        " 2026-01-01\n",
        "2026/1/1",
        "2026-01-01T01:00+01:00",
        "2026-01-01t00:00:00.000z",
        "2026-01-01 00:00:00 UTC",
        "Wed, 31 Dec 2025 19:00:00 EST",
        "01 Jan 26 02:00:00 +02:00",
    ],
)
def test_spellings_of_one_moment(text):
    assert unix_time(text) == NOW


@pytest.mark.parametrize("text", ["", "today", "01/02/2026", "2026-13-01", "0000-00-00 00:00:00"])
def test_unclear_dates_are_not_guessed(text):
    assert unix_time(text) is None
