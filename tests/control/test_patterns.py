import re
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.control.errors import BadInput
from crawler_project.control.operations.inputs import read_host, read_time
from crawler_project.control.operations.patterns import read_pattern
from crawler_project.parse.dates import iso_date


def matches(pattern, url):
    return bool(re.search(read_pattern(pattern).expression, url))


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("/tag/", "https://a.test/tag/x", True),
        ("/tag/", "https://a.test/blog/tag/x", False),
        ("/*/tag/", "https://a.test/blog/tag/x", True),
        ("/*.pdf$", "http://a.test:81/x/y.pdf", True),
        ("/*.pdf$", "http://a.test/x.pdf?page=2", False),
        ("/$", "http://a.test/", True),
        ("/$", "http://a.test/x", False),
        ("a.test/search?", "http://a.test:8080/search?q=1", True),
        ("a.test/search?", "http://a.test/searchers", False),
        ("a.test/", "http://www.a.test/", False),
        ("a.test/", "http://axtest/", False),
        ("HTTPS://A.test/x", "http://a.test/x", True),
        ("*.a.test/", "http://www.a.test/x", True),
        ("*.a.test/", "http://a.test/x", True),
        ("*.a.test/", "http://nota.test/x", False),
        ("*.a.test/", "http://b.test/www.a.test/", False),
        ("bücher.test/café", "http://xn--bcher-kva.test/caf%C3%A9", True),
        ("/café", "http://a.test/caf%c3%a9", True),
        ("/caf%c3%a9", "http://a.test/caf%C3%A9", True),
        ("/café", "http://a.test/CAF%C3%A9", False),
        ("/*{{id}}", "http://a.test/x/%7B%7Bid%7D%7D", True),
        ("/*{{id}}", "http://a.test/?x={{id}}", True),
        ("/*q=it's$", "http://a.test/?q=it%27s", True),
        ("[::1]/x", "http://[::1]:81/x", True),
        ("/(a+)+[", "http://a.test/(a+)+[", True),
        # With backtracking, this one would not end.
        ("/" + "*a" * 100 + "b$", "http://a.test/" + "a" * 2000, False),
    ],
)
def test_what_a_pattern_matches(pattern, url, expected):
    assert matches(pattern, url) == expected


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab/*", max_size=7), st.booleans(), st.text("ab/", max_size=8))
def test_wildcards_agree_with_the_shell(path, anchored, asked):
    expected = fnmatchcase(asked, path + ("" if anchored else "*"))
    assert matches(f"a.test/{path}{'$' * anchored}", f"http://a.test/{asked}") == expected


@pytest.mark.parametrize(
    "text", ["", "calendar", "*", "/", "/**", "/*$", "*/a/", "a b/c", "/a\nb", "/a#b"]
)
def test_unclear_patterns_are_refused(text):
    with pytest.raises(BadInput) as refusal:
        read_pattern(text)
    assert refusal.value.field == "pattern"


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("Example.ORG.", "example.org"),
        ("https://example.org:8443/", "example.org"),
        ("bücher.test", "xn--bcher-kva.test"),
        ("127.0.0.1:80", "127.0.0.1"),
        ("0:0::1", "::1"),
    ],
)
def test_hosts_are_spelled_as_the_frontier_does(text, host):
    assert read_host(text) == host


@pytest.mark.parametrize(
    "text", ["", "7", "a.test/page", "*.a.test", "me@a.test", "a..b", "\ud800"]
)
def test_what_is_no_host(text):
    with pytest.raises(BadInput):
        read_host(text)


def test_times():
    assert read_time("1970-01-02", 0, "at") == read_time("1970-01-02T01:00+01:00", 0, "at") == 86400
    assert read_time("1.5h", 10_000, "at") == 4600
    with pytest.raises(BadInput, match="not a time"):
        read_time("yesterday", 0, "at")


@pytest.mark.parametrize("text", ["999999999d", "0001-01-01T00:00+05:00", "9999-12-31T23:59-05:00"])
def test_any_time_that_is_read_can_be_shown(text):
    assert iso_date(read_time(text, 10_000, "at"))[:4] in ("1970", "9999")
