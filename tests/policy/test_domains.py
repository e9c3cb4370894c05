import pytest

from crawler_project.policy.domains import SuffixList, bundled_suffix_text

suffixes = SuffixList(bundled_suffix_text())


@pytest.mark.parametrize(
    "host, domain",
    [
        ("www.a.example", "a.example"),
        ("x.y.shop.co.uk", "shop.co.uk"),
        ("www.me.github.io", "me.github.io"),
        ("a.b.c.kobe.jp", "b.c.kobe.jp"),  # a wildcard rule
        ("www.city.kobe.jp", "city.kobe.jp"),  # its exception
        ("www.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn"),  # listed in Unicode
        ("co.uk", "co.uk"),
        ("localhost", "localhost"),
        ("192.0.2.1", "192.0.2.1"),
        ("2001:db8::1", "2001:db8::1"),
    ],
)
def test_registered_domain(host, domain):
    assert suffixes.registered_domain(host) == domain


def test_the_given_list_decides():
    own = SuffixList("// a comment\n\nblogs.example\n")
    assert own.registered_domain("www.me.blogs.example") == "me.blogs.example"
    assert own.registered_domain("shop.co.uk") == "co.uk"
