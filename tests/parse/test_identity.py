import pytest

from crawler_project.parse.page.fingerprints import sketches_agree
from crawler_project.parse.page.html import parse_document
from crawler_project.testing import made_up_text

LONG = "<p>" + "Our workshop makes every piece by hand from seasoned timber. " * 20 + "</p>"
SHORT = "<p>Agree, or subscribe, to go on.</p>"


def key(main, around=""):
    return key_of(f"{around}<main>{main}</main>")


def are_apart(a, b):
    return (a.simhash ^ b.simhash).bit_count() > 3 or not sketches_agree(a.sketch, b.sketch, 200)


def key_of(html):
    page = parse_document(html.encode(), "text/html; charset=utf-8", agent="test")
    return page.fingerprint.for_index


@pytest.mark.parametrize("text", [LONG, SHORT], ids=["long", "short"])
@pytest.mark.parametrize(
    "own",
    [
        "<h1>Chair {}</h1>",
        "<p>It costs ${}.50 today.</p>",
        "<h2>Chair {}</h2>",
        "<p>価格 {}00円</p>",
        "<p>Ask for SKU: AB-{} in the shop.</p>",
        '<p><img src="/photos/{}.jpg"> As shown.</p>',
        '<script type="application/json">[{}]</script>',
    ],
)
def test_different_things_are_far_apart(own, text):
    assert are_apart(*(key(own.format(n) + text) for n in (1, 2)))


@pytest.mark.parametrize(
    "layout",
    [
        "<title>{0} | Shop</title><main><div>{0}</div>{1}</main>",
        "<title>Shop: {0}</title><header><h1>{0}</h1></header><main><h2>About</h2>{1}</main>",
        "<title>Shop: {0}</title><main><h1>Our chairs</h1><h2>{0}</h2>{1}</main>",
        "<title>Our chairs</title><main><h1>Our chairs</h1><h2>{0}</h2>{1}<h2>Care</h2>Oil.</main>",
        "<title>Shop</title><header><h1>Shop</h1></header><div><h1>{0}</h1></div><main>{1}</main>",
    ],
)
def test_an_item_is_known_by_its_name_wherever_the_shop_puts_it(layout):
    assert are_apart(*(key_of(layout.format(name, LONG)) for name in ("Oak chair", "Ash chair")))


@pytest.mark.parametrize(
    "name",
    [
        "<header><h1>{}</h1></header>",
        '<div id="header"><h1>{}</h1></div>',
        "<h1><a href=/>{}</a></h1>",
    ],
)
@pytest.mark.parametrize("headline", ["<h1>Oak</h1>", "<h2>Oak</h2>"])
def test_a_site_s_name_is_no_headline(name, headline):
    sites = (f"<title>Oak - {site}</title>{name.format(site)}" for site in ("Post", "Times"))
    assert not are_apart(*(key(f"{headline}<p>{made_up_text('oak')}</p>", site) for site in sites))


def test_a_copy_that_lacks_the_headline_is_not_named_after_its_first_section():
    sections = f"<h2>Wood</h2><p>{made_up_text('wood')}</p><h2>Care</h2><p>Oil it.</p>"
    assert not are_apart(key("<h1>Oak</h1>" + sections), key(sections))


def test_one_story_on_two_sites_has_one_key():
    sites = [f"<title>Oak - {name}</title><header><h1>{name}</h1></header>" for name in "AB"]
    assert len({key("<h1>Oak</h1>" + LONG, site) for site in sites}) == 1


def test_a_wall_has_one_key_and_an_empty_page_none():
    assert key(SHORT + "<input type=hidden value=1>") == key(SHORT)
    assert key(SHORT).simhash is not None
    assert key("").simhash is None
