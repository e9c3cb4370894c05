import datetime
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.parse.page.subjects import subject_marks
from crawler_project.parse.page.vocabulary import vocabulary
from crawler_project.policy.editions import is_other_edition
from crawler_project.policy.patterns import patterns_of, without_session
from crawler_project.policy.shapes import link_depth
from crawler_project.policy.traps import CLOSED_SECONDS, Ledger, Observation, words_beyond
from crawler_project.policy.urls import exact_address
from crawler_project.policy.verdicts import Verdict, Verdicts, list_verdicts
from crawler_project.testing import made_up_text

TOKEN = "9f2c41d07be35a68"


class Host:
    """A ledger that is packed between any two pages, as it is in Redis."""

    def __init__(self):
        self.ledger, self.now, self._numbers = Ledger(), 1000, itertools.count()

    def see(self, path, pages=1, kind="page", text=None, referrer=None):
        for n in itertools.islice(self._numbers, pages):
            words = vocabulary(made_up_text(str(n), 60) if text is None else text)
            observation = Observation(
                fetch=n.to_bytes(4),
                path=path.replace("N", str(n)),
                kind=kind,
                vocabulary=words,
                referrer_path=referrer,
            )
            self.ledger.note(observation, self.now)
            self.ledger = Ledger.unpack(self.ledger.pack())

    def state(self, path):
        address = exact_address(f"http://a.test{path}")
        verdict = Verdicts.unpack(self.ledger.verdicts().pack()).on_path(address.path, self.now)
        return verdict.state if verdict else "open"


@pytest.fixture
def host():
    return Host()


@pytest.mark.parametrize(
    "path, shape",
    [
        ("/", "/"),
        ("/about", "/*"),
        ("/item17.html", "/item#.html"),
        ("/blog/2026/03/ten-ways-to-win", "/blog/#/#/*"),
        ("/cal/2026-03-01/", "/cal/#/"),
        ("/day?d=-4", "/day?d"),
        ("/list?size=9&f12=on&size=10", "/list?f#&size"),
        ("/wiki/%E6%9D%B1%E4%BA%AC/edit", "/wiki/*/*"),
        (f"/s/{TOKEN}/news", "/s/{token}/*"),
        ("/internationalisation/x", "/internationalisation/*"),
    ],
)
def test_shapes(path, shape):
    assert patterns_of(path).shape == shape


@pytest.mark.parametrize(
    "value", [TOKEN, "123e4567-e89b-12d3-a456-426614174000", "aXbQkRzTmWcd", "1766648394123"]
)
def test_a_session_id_of_any_name_can_be_taken_out(value):
    (pattern,) = patterns_of(f"/p?a=1&guest={value}").sessions
    assert pattern == "/**?guest={token}"
    assert without_session(f"/p?a=1&guest={value}", pattern) == "/p?a=1"
    assert without_session(f"/p?guest={value}", pattern) == "/p"


@pytest.mark.parametrize("shared, own", [(0, 25), (300, 25), (3000, 40), (300, 3)])
def test_own_words_are_counted_under_any_template(shared, own):
    template = made_up_text("template", shared)
    page, sibling = (
        vocabulary(" ".join([template, *(f"{name}{n}x" for n in range(own))])) for name in "ab"
    )
    assert words_beyond(page, sibling) == pytest.approx(own, rel=0.35, abs=2)


def test_dates_are_no_words_but_prices_are():
    empty = vocabulary("")
    assert vocabulary("2026-03-01 1.3.2026 09:30 3rd 31 7,") == empty
    assert round(words_beyond(vocabulary("19.99 1,200 450"), empty)) == 3
    assert round(words_beyond(vocabulary("3月15日"), vocabulary("4月2日"))) == 0


@pytest.mark.parametrize(
    "low_value", [{"kind": "copy"}, {"kind": "missing"}, {"text": "No events."}]
)
def test_a_low_value_pattern_is_demoted_then_closed_and_its_neighbours_are_not(host, low_value):
    for pages, state in [(14, "open"), (1, "demoted"), (34, "demoted"), (1, "closed")]:
        host.see("/events/day/N", pages, **low_value)
        assert host.state("/events/day/7") == state
    assert host.state("/events/a-concert") == host.state("/events/day/7?print") == "open"
    packed = host.ledger.verdicts().pack()
    assert list_verdicts(packed, 1000) == [
        Verdict("/events/day/#", "closed", 1000 + CLOSED_SECONDS)
    ]


def test_one_real_page_in_ten_keeps_a_pattern_open(host):
    for _ in range(30):
        host.see("/item/N", 9, "missing")
        host.see("/item/N")
    assert host.state("/item/1") == "open"


def test_a_good_past_delays_the_end_but_only_so_far(host):
    host.see("/item/N", 400)
    assert host.ledger.verdicts().pack() == b""
    host.see("/item/N", 99, "copy")
    assert host.state("/item/1") == "demoted"
    host.see("/item/N", 1, "copy")
    assert host.state("/item/1") == "closed"


def test_one_value_of_a_parameter_is_closed_and_another_stays_open(host):
    for _ in range(10):
        host.see("/index.php?lang=en&id=N&action=view")
        host.see("/index.php?lang=en&id=N&action=edit", 2, "copy")
    host.see("/index.php?lang=en&id=N&action=edit", 50, "copy")
    assert host.state("/index.php?lang=en&id=1&action=edit") == "closed"
    assert host.state("/index.php?lang=en&id=1&action=view") == "open"


def test_a_wide_pattern_spares_the_shapes_that_gave_real_pages(host):
    host.see("/shop?page=N", 5)
    for names in itertools.combinations("abcdefghijkl", 2):
        host.see("/shop?{}=1&{}=1".format(*names), kind="copy")
    assert (host.state("/shop?new=1"), host.state("/shop?page=77")) == ("closed", "open")


def test_empty_pages_under_an_id_do_not_make_it_a_session(host):
    for _ in range(80):
        host.see(f"/user/{TOKEN}N/profile")
        host.see(f"/user/{TOKEN}N/likes/1", 3, text="Nothing yet.")
    assert host.state(f"/user/{TOKEN}/likes/1") == "closed"
    assert host.state(f"/user/{TOKEN}/profile") == "open"


def test_real_pages_redeem_the_pattern_that_led_to_them(host):
    host.see("/album/N", 30, text="")
    assert host.state("/album/1") == "demoted"
    host.see("/story/N", 2, referrer="/album/3")
    assert host.state("/album/1") == "open"


@pytest.mark.parametrize("kind, pages, state", [("copy", 20, "closed"), ("page", 2, "open")])
def test_a_closed_pattern_gets_another_chance(host, kind, pages, state):
    host.see("/day/N", 50, "copy")
    host.now += CLOSED_SECONDS
    host.see("/day/N", pages - 1, kind)
    assert host.state("/day/1") == "demoted"
    host.see("/day/N", 1, kind)
    assert host.state("/day/1") == state


def test_a_ledger_stays_small(host):
    host.see("/sectionN/story/N", 200)
    assert len(host.ledger.pack()) < 1024
    chance = random.Random(1)
    for _ in range(60):
        name = "".join(chance.choices("abcdefgh", k=300))
        host.see(f"/{name}/N", 3)
        host.see(f"/{name}?{name}=N", 20, "copy")
    assert len(host.ledger.pack()) < 12_000
    assert len(host.ledger.verdicts().pack()) < 6000


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("/?&=;%-.a9Z", max_size=60), st.sampled_from(["page", "copy", "missing"]))
def test_any_path_can_be_noted_and_noting_it_again_changes_nothing(path, kind):
    ledger, observation = Ledger(), Observation(fetch=b"1", path=f"/{path}", kind=kind)
    ledger.note(observation, 0)
    once = ledger.pack()
    ledger.note(observation, 0)
    assert ledger.pack() == once and ledger.pages == 1


@pytest.mark.parametrize(
    "referrer, url, depth, added",
    [
        ("/p?page=199", "/p?page=200", 200, 0),
        ("/list/980/", "/list/1000/", 100, 0),
        ("/p?page=1", "/p?page=2", 2, 1),
        ("/p?page=199", "/post?id=199", 200, 1),
        ("/1/1", "/2/2", 200, 1),
        (None, "/2", 200, 1),
    ],
)
def test_only_a_step_in_a_long_series_adds_no_depth(referrer, url, depth, added):
    assert link_depth(url, depth, referrer) == depth + added


def test_noindex_pages_are_low_value_unless_the_whole_host_is_noindex(host):
    host.see("/draft/N", 80, "noindex")
    assert host.state("/draft/1") == "open"
    host.see("/story/N")
    host.see("/history/N", 50, "noindex")
    assert host.state("/history/1") == "closed"


@pytest.mark.parametrize(
    "url, other, is_edition",
    [
        ("a.test/manual/de/mod/x.html", "a.test/manual/en/mod/x.html", True),
        ("a.test/js/pt-BR/", "a.test/js/zh-hans/", True),
        ("a.test/fr/x", "a.test/x", True),
        ("de.a.test/x", "www.a.test/x", True),
        ("a.test/x.html.de", "a.test/x.html", True),
        ("a.test/x?hl=de&id=1", "a.test/x?id=1", True),
        ("a.test/de/3.11/x", "a.test/en/latest/x", True),
        ("a.test/de/x", "a.test/en/y", False),
        ("a.test/js/js/x", "a.test/js/x", False),
        ("a.test/day/2/", "a.test/day/1/", False),
        ("a.test/day/2031.01.02/", "a.test/day/2031.01.01/", False),
        ("a.test/x?size=xl", "a.test/x", False),
    ],
)
def test_editions(url, other, is_edition):
    assert is_other_edition(f"http://{url}", f"http://{other}") == is_edition


NAMES = made_up_text("names", 400).lower().replace(".", "").split()
FIRST, SECOND = sorted(set(NAMES))[:6], sorted(set(NAMES))[6:56]


@pytest.mark.parametrize(
    "headline, is_listed, is_open",
    [
        (lambda n: f"{FIRST[n % 6]} {SECOND[n // 6]}", False, True),
        (lambda n: " ".join(FIRST[n // 6**k % 6] for k in range(4)), True, True),
        (lambda n: f"Screw {4000 + n}", True, True),
        (lambda n: f"Screw\nOnly ${n}.99", True, True),
        (lambda n: f"Shoes, page {4000 + n}", False, False),
        (lambda n: f"{datetime.date(2026, 1, 1) + datetime.timedelta(n):%A %d %B %Y}", True, False),
        (lambda n: f"No such page: /item/{4000 + n}", True, False),
    ],
)
def test_items_under_one_long_text_stay_open_if_their_subjects_differ(headline, is_listed, is_open):
    ledger, blurb = Ledger(), made_up_text("blurb", 300)
    for n in range(200):
        path, text = f"/item/{4000 + n}", f"{headline(n)}\n{blurb}"
        subject = subject_marks("Shop", text, path, is_listed=is_listed)
        seen = {"path": path, "vocabulary": vocabulary(text), "subject": subject}
        ledger.note(Observation(fetch=n.to_bytes(4), kind="page", **seen), 0)
        if verdict := ledger.verdicts().on_path(path, 0):
            assert not is_open
            if verdict.state == "closed":
                return
    assert is_open


def test_short_texts_of_their_own_are_real_pages_and_a_short_template_is_not(host):
    for n in range(80):
        host.see("/word/N", text=made_up_text(f"word {n}", 6))
        host.see("/day/N", text=f"No events are planned for {made_up_text(f'day {n}', 1)}")
    assert host.state("/word/999") == "open"
    assert host.state("/day/999") != "open"
