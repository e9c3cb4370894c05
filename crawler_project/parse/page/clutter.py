"""What stands in and under an article without being its text: forms, tags, teasers."""

from __future__ import annotations

from collections.abc import Collection

from turbohtml import Element, Node

from crawler_project.parse.page.comments import BLOCKS, COMMENTS
from crawler_project.parse.page.inserts import belongs_to_text, is_pointer, remove_captions
from crawler_project.parse.page.measure import (
    NOTICE_SIZE,
    size_of,
    size_of_links,
)
from crawler_project.parse.page.names import has_word, word_set
from crawler_project.parse.page.nodes import HEADINGS
from crawler_project.parse.page.tree import ParseBudget

# Templates name their parts in English, whatever the language of the text.
_CLUTTER = COMMENTS | word_set(
    "share sharing shariff social newsletter subscribe subscription tags author byline bio "
    "credit credits copyright breadcrumb crumbs pagination ad ads adv akismet caption"
)
# These may also name a long part of the text, such as a section on privacy.
_CLUTTER_IF_SHORT = word_set(
    "cta donate donation signup paywall disclaimer disclosure overlay flyout popup consent "
    "toc dateline sponsor sponsored noprint sociable crumb reading nocomments date categories "
    "action actions buttons btn player tooltip"
)
# A `teaser` may be the article's own lead, and `related-work` one of its sections.
_CLUTTER_IF_LINKED = word_set(
    "related relatedlinks recommend recommended promo print teaser teasers meta more widget"
)
_ANY_CLUTTER = _CLUTTER | _CLUTTER_IF_SHORT | _CLUTTER_IF_LINKED
_MAY_BE_CLUTTER = f":is({', '.join(BLOCKS)}, table, button, figcaption), :is(span, li)[class]"
_QUESTIONS = f"{HEADINGS}, dt, summary"
_MAX_LABEL_SIZE = 30  # a longer button opens an answer, and a longer line says something


def remove_clutter(
    scope: Element, kept: Collection[Node], size: int, budget: ParseBudget, *, links_too: bool
) -> None:
    """`size` is that of the article's prose. Nothing goes that is large beside it."""
    link_lists: dict[Element, int] = {}
    for element in budget.take(scope.select(_MAY_BE_CLUTTER)):
        if element in kept:
            continue
        tag = element.tag
        if _is_clutter(element, tag, budget):
            if (
                not budget.spent()
                and size_of(element) < 0.4 * size
                and not element.closest('pre, code, table, [role="tablist"]')
            ):
                element.extract()
        elif not (tag in ("p", "ul") or element.parent in kept) or not element.select_one("a"):
            continue
        elif tag == "p" and not budget.spent() and is_pointer(element):
            link_lists[element] = size_of(element)
        elif links_too and not budget.spent():
            links = size_of_links(element, budget)
            is_linked = links and links > 0.6 * (own := size_of(element))
            is_new = is_linked and not any(each in link_lists for each in element.ancestors)
            if is_new and not belongs_to_text(element):
                link_lists[element] = own
    # A few point to other articles. Many are what this one is about.
    if sum(link_lists.values()) < 0.2 * size:
        for element in link_lists:
            _remove_with_label(element, kept)
    remove_captions(scope, kept, size, budget)


def _remove_with_label(element: Element, kept: Collection[Node]) -> None:
    """A short line before a list of links, such as "See also:", only introduces it."""
    label = next((node for node in element.previous_siblings if isinstance(node, Element)), None)
    is_short = label and label not in kept and size_of(label) <= _MAX_LABEL_SIZE
    if (
        label
        and is_short
        and (label.matches("h2, h3, h4, h5") or label.text.rstrip().endswith(":"))
    ):
        label.extract()
    element.extract()


def _is_clutter(element: Element, tag: str, budget: ParseBudget) -> bool:
    if tag == "form" or tag == "figcaption":
        return True
    if tag == "button":
        is_question = element.closest(_QUESTIONS) or element.text.rstrip().endswith(("?", "？"))
        return not (is_question or budget.spent()) and size_of(element) <= _MAX_LABEL_SIZE
    if not has_word(element, _ANY_CLUTTER):
        return False
    if has_word(element, _CLUTTER):
        return tag != "span" or not element.closest("p")
    if has_word(element, _CLUTTER_IF_SHORT):
        # An id may be made from a heading, such as "Further reading".
        is_box = tag in ("div", "p", "aside") and element.attr("class") and not element.attr("id")
        if is_box and not budget.spent() and size_of(element) < NOTICE_SIZE:
            return True
    return (
        has_word(element, _CLUTTER_IF_LINKED)
        and tag != "span"
        and not budget.spent()
        and 5 * size_of_links(element, budget) >= size_of(element)
    )
