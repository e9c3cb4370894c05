"""The bounds on the work for one page. The row `awkward-pages` measures the times they lead to."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler_project.parse.page import html, tree
from crawler_project.parse.page.html import parse_document
from crawler_project.parse.page.text import MAX_TEXT_CHARACTERS
from crawler_project.parse.page.tree import ParseBudget, build_in_pieces, build_tree

NAMES = (
    "a b p div main nav article aside header footer h1 ul li table tr td pre select option svg "
    "math title script template noscript iframe frameset frame form body html head base meta br"
)
ATTRIBUTES = ["", " href=/x", " src=y", " class=sidebar", " id=menu", " role=main", ' a="', "/"]
PIECES = st.one_of(
    st.builds("<{}{}>".format, st.sampled_from(NAMES.split()), st.sampled_from(ATTRIBUTES)),
    st.sampled_from(NAMES.split()).map("</{}>".format),
    st.sampled_from(
        ["<!--", "-->", "&amp;", "&#0;", "&#xD800;", "&no", "\0", "\r\n", "word " * 50]
    ),
    st.text(max_size=4),
)
SOUP = st.lists(PIECES, max_size=40).map("".join)
HOUR = 3600


def read(body, content_type="text/html"):
    return parse_document(body, content_type, agent="mybot")


def test_the_parser_bounds_depth():
    document, _ = build_tree("<div>" * 2000 + "<i>", ParseBudget(HOUR))
    assert len(list(document.select_one("i").ancestors)) < 520


def test_the_parser_bounds_the_formatting_tags_it_reopens():
    unclosed = "".join(f"<b id={n}>" for n in range(400))
    document, _ = build_tree(f"<p>{unclosed}{'<p>x' * 1000}", ParseBudget(HOUR))
    assert len(document.select("b")) <= 400 + 16 * 1000


@pytest.mark.parametrize(
    "markup", ["<p>" * (tree.ONE_CALL_TAGS + 1), "x" * (tree.ONE_CALL_CHARACTERS + 1)], ids=len
)
def test_all_but_a_small_page_is_parsed_against_the_clock(markup):
    assert build_tree(markup, ParseBudget(0))[1]
    assert not build_tree(markup, ParseBudget(HOUR))[1]


def test_tags_are_limited_however_quick_the_machine():
    document, cut_short = build_tree("<br>" * (2 * tree.MAX_TAGS), ParseBudget(HOUR))
    assert cut_short
    assert tree.MAX_TAGS <= len(document.select("br")) <= tree.MAX_TAGS + tree.PIECE_CHARACTERS


def test_a_long_link_that_is_reopened_is_not_copied_without_end():
    page = read(b'<p><a href="' + b"x" * 1_000_000 + b'">' + b"<p>x" * 100)
    assert 0 < sum(map(len, page.targets)) <= tree.MAX_ADDRESS_CHARACTERS


def test_an_allowance_counts_cpu_time_and_not_waiting(monkeypatch):
    monkeypatch.setattr(tree.time, "monotonic", itertools.count(step=HOUR).__next__)
    budget = ParseBudget(1, clock=iter([0, 0.2, 0.9, 1.1]).__next__)
    assert [budget.spent() for _ in range(5)] == [False, False, False, True, True]


def test_running_out_of_time_keeps_the_text_and_says_so(monkeypatch):
    monkeypatch.setattr(html, "STAGE_SECONDS", 0)
    page = read(b"<nav><a href=x>Menu</a></nav><p>Story")
    assert (page.text, page.cut_short) == ("Menu\nStory", True)


@pytest.mark.parametrize("content_type", ["text/html", "text/plain"])
def test_text_is_limited(content_type, monkeypatch):
    monkeypatch.setattr(html, "TREE_SECONDS", HOUR)
    page = read(b"x" * (MAX_TEXT_CHARACTERS + 1), content_type)
    assert (len(page.text), page.cut_short) == (MAX_TEXT_CHARACTERS, True)


@pytest.mark.parametrize(
    "rest",
    [
        lambda: b"<div><b>" * 600_000,
        lambda: b"<span>" * 600 + b"</p>" * 1_000_000,
        lambda: b"<table><td>" * 400_000,
        lambda: b"<nav>" * 600 + b"<p>word" * 600_000,
        lambda: b"<!--" + b"x" * 5_000_000,
        lambda: random.Random(1).randbytes(5_000_000),
    ],
    ids=["nested", "stray-ends", "tables", "menus", "open-comment", "garbage"],
)
def test_what_comes_before_the_awkward_part_is_read(rest):
    page = read(b"<meta charset=utf-8><title>Name</title><p>Start <a href=/a>here</a></p>" + rest())
    assert page.title == "Name"
    assert page.text.startswith("Start here")
    assert page.anchors[0].href == "/a"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(SOUP, st.integers(1, 30))
def test_one_call_and_pieces_build_the_same_tree(markup, piece_characters):
    whole, _ = build_tree(markup, ParseBudget(HOUR))
    pieced, _ = build_in_pieces(markup, ParseBudget(HOUR), piece_characters)
    assert pieced.html == whole.html


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.one_of(SOUP.map(str.encode), st.binary()),
    st.sampled_from(["", "text/plain", "application/xhtml+xml", "text/html; charset=utf-16"]),
)
def test_any_body_gives_clean_text(body, content_type):
    page = read(body, content_type)
    for line in page.text.split("\n") if page.text else []:
        assert line and line == line.strip() and "  " not in line
    for line in (page.text.replace("\n", ""), page.title, *(link.text for link in page.anchors)):
        assert not any(byte < 32 for byte in line.encode())
    addresses = [anchor.href for anchor in page.anchors]
    assert len(set(addresses)) == len(addresses)
    assert all(address and "#" not in address for address in addresses)


@pytest.mark.parametrize("attribute", ["shadowrootmode=open", 'ShadowRootMode\n= "closed"'])
@pytest.mark.parametrize("depth", [1, 4000])
def test_shadow_roots_are_ordinary_templates(attribute, depth):
    nested = f"<div><template {attribute}><article>" * depth
    markup = f"<p>Write shadowrootmode=open</p>{nested}<a href=x>y</a>"
    document, _ = build_in_pieces(markup, ParseBudget(HOUR))
    assert document.select_one("div").shadow_root is None
    assert document.select_one("div > template") is not None
    assert read(markup.encode()).text.startswith("Write shadowrootmode=open")
