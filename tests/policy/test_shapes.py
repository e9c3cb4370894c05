import random

import pytest

from crawler_project.policy.shapes import RULES, ShapeLimits, refusal
from crawler_project.policy.urls import Normaliser

ORIGIN = "http://a.example"
DEFAULTS = ShapeLimits()
normaliser = Normaliser()


def judge(path, depth=1, limits=DEFAULTS, listed=False):
    return refusal(normaliser.resolve(ORIGIN + path), depth, limits, listed=listed)


def folders(count):
    return "".join(f"/f{number}" for number in range(count))


@pytest.mark.parametrize(
    "path, rule",
    [
        ("/", None),
        pytest.param("/".ljust(2083 - len(ORIGIN), "a"), None, id="longest"),
        pytest.param("/".ljust(2084 - len(ORIGIN), "a"), "too-long", id="longer"),
        (folders(15) + "/?next=/a/a/a/a", None),
        (folders(16), "too-many-segments"),
        ("/?a&b&c&d&e&&utm_source=x", None),
        ("/?a&b&c&d&e&f", "too-many-parameters"),
        ("/docs/docs/", None),
        ("/docs/docs/docs/", "repeated-segments"),
        ("/x/a/b/a/b/y", None),
        ("/x/a/b/a/b/a/b/y", "repeated-segments"),
        ("/page/2/page/2/page/2", "repeated-segments"),
        ("/a/b/a/c/a/d/a", "repeated-segments"),
        ("/a/////", "repeated-segments"),
        ("/tool/tool/blob/main/tool/core.py", None),
        ("/2001/01/01/01/01/", None),
    ],
)
def test_default_limits(path, rule):
    assert judge(path) == rule


def test_depth():
    assert (judge("/", 1000), judge("/", 1001)) == (None, "too-deep")


def test_zero_lifts_scrapys_two_limits():
    assert judge("/" + "a" * 3000, 5000, ShapeLimits(max_length=0, max_depth=0)) is None


def test_listed_addresses_are_spared_only_the_parameter_rule():
    assert judge("/?a&b&c&d&e&f", listed=True) is None
    assert judge(folders(16), listed=True) == "too-many-segments"


@pytest.mark.parametrize(
    "links, pages", [(["www.b.example/terms/"], 3), (["docs/", "files/old/"], 49)]
)
def test_a_folder_loop_ends(links, pages):
    admitted = [f"{ORIGIN}/start/"]
    for page in admitted:
        targets = [normaliser.resolve(href, page) for href in links]
        admitted += [target.url for target in targets if not refusal(target, 1, DEFAULTS)]
    assert len(admitted) == pages


def test_screening_ordinary_links_equals_asking_every_rule():
    rng, verdicts = random.Random(1), set()
    for _ in range(5000):
        path = "/".join(rng.choices(["a", "b", "c", "d", "7", ""], k=rng.randrange(7)))
        query = "&".join(rng.choices(["k=1", "to=/a/a", ""], k=rng.randrange(4)))
        address = normaliser.resolve(f"{ORIGIN}/{path}{rng.choice(['', '?' + query])}")
        limits = ShapeLimits(rng.choice([0, 30, 99]), *(rng.randrange(n) for n in (9, 4, 4, 5)))
        depth = rng.randrange(4)
        asked = next((rule.name for rule in RULES if rule.refuses(address, depth, limits)), None)
        assert refusal(address, depth, limits) == asked
        verdicts.add(asked)
    assert verdicts == {None, *(rule.name for rule in RULES)}
