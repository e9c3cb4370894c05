"""Finds a page's content by taking away the furniture: menus, sidebars, footers and notices.

Keeping a menu costs little and losing an article costs much, so nothing is chosen by score.
An element goes only when its tag, role or name says what it is and its text does not disagree.
Sizes are in characters other than white space. When time runs out, what is left stays.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from turbohtml import Element, Node, Text

from crawler_project.parse.names import Hint, hint_of
from crawler_project.parse.tree import Allowance

SENTENCE_SIZE = 80
PARAGRAPH_SIZE = 200
NOTICE_SIZE = 500
MENU_LABEL_SIZE = 25
MAX_LANDMARKS = 50  # of each kind, on one page

_MAIN = 'main, [role="main"]'
_ARTICLE_BODY = (
    '[itemprop="articleBody"], .entry-content, .post-content, .article-body, .article-content, '
    ".post-body, .story-body"
)
_TAG_HINTS = {
    "nav": Hint.SURE,
    "aside": Hint.SURE,
    "footer": Hint.SURE,
    "dialog": Hint.SURE,
    "search": Hint.SURE,
    "noscript": Hint.SURE,
    "header": Hint.HEADER,
}
_ROLES = frozenset(
    {"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog"}
    | {"menu", "menubar"}
)
_SUSPECTS = ", ".join(
    [*_TAG_HINTS, "div, section, ul, ol, form, table, td[id], td[class], p[id], p[class]"]
)
_NOTE = re.compile(r"note|topic|admonition|callout|warning|tip\b|quote|doc-", re.IGNORECASE)
_HOME = re.compile(r"(?:(?:https?:)?//[^/]*)?[./]*(?:index\.\w+)?")
_COPYRIGHT = re.compile(r"^\W*(?:©|copyright\W+(?:c\W+)?\d{4})|all rights reserved", re.IGNORECASE)
_COOKIE_NOTICE = re.compile(r"\b(?:we|site|website)\s+uses?\s+cookies", re.IGNORECASE)
_PROSE_TAGS = frozenset({"article", "main", "h1", "pre", "blockquote"})


@dataclass(slots=True)
class _Suspect:
    element: Element
    hint: Hint
    inner: list[_Suspect] = field(default_factory=list)
    size: int = 0


def find_content(body: Element, allowance: Allowance) -> list[Element]:
    """Detach the furniture from `body`, and return the elements that hold the main text."""
    main = _main_landmark(body, allowance)
    headlines = _headlines(body, allowance)
    body_size = _size(body)
    main_size = _size(main) if main else 0
    if main and 2 * main_size >= body_size:
        _remove_furniture(main, main_size, main, headlines, allowance)
    else:
        _remove_furniture(body, body_size, main, headlines, allowance)
        if main is None or not _is_believable(main, body, headlines, allowance):
            _trim_edges(body, allowance)
            return [body]
    if headlines and not any(_within(headline, main) for headline in headlines):
        # A headline often sits in a band above the landmark.
        return [main] if _within(main, headlines[0]) else [headlines[0], main]
    return [main]


def _size(node: Node) -> int:
    text = node.text
    return len(text) - text.count(" ") - text.count("\n") - text.count("\t")


def _link_size(element: Element, allowance: Allowance) -> int:
    size = 0
    for link in element.select("a[href]"):
        if allowance.spent():
            break
        size += _size(link)
    return size


def _within(element: Element, outer: Element) -> bool:
    return element == outer or outer in element.ancestors


def _main_landmark(body: Element, allowance: Allowance) -> Element | None:
    """The `main` element that has text or, of several, the smallest element around them all."""
    marked = body.select(_MAIN)
    mains = [main for main in marked[:MAX_LANDMARKS] if allowance.spent() or main.text.strip()]
    if not mains or len(marked) > MAX_LANDMARKS:
        return None
    around_last = {mains[-1], *mains[-1].ancestors}
    common = next(node for node in (mains[0], *mains[0].ancestors) if node in around_last)
    return common if isinstance(common, Element) and common != body else None


def _headlines(body: Element, allowance: Allowance) -> list[Element]:
    """The `h1` elements, less those that are a logo linking to the home page."""
    headlines = []
    for heading in body.select("h1")[:MAX_LANDMARKS]:
        if allowance.spent():
            break
        link = heading.select_one("a[href]")
        if not (link and _HOME.fullmatch(link.attr("href") or "")) and heading.text.strip():
            headlines.append(heading)
    return headlines


def _is_believable(
    main: Element, body: Element, headlines: list[Element], allowance: Allowance
) -> bool:
    """Is the content in `main`, although most of the page's text was outside it?"""
    size = _size(main)
    if 2 * size >= _size(body):
        return True
    if size < SENTENCE_SIZE:
        return False
    for article in body.select(f"article, {_ARTICLE_BODY}")[:MAX_LANDMARKS]:
        if allowance.spent() or (not _within(article, main) and _size(article) > size):
            return False
    left = [headline for headline in headlines if _within(headline, body)]
    return not left or any(_within(headline, main) for headline in left)


def _remove_furniture(
    scope: Element,
    scope_size: int,
    main: Element | None,
    headlines: list[Element],
    allowance: Allowance,
) -> None:
    suspects = _find_suspects(scope, main, allowance)
    if not suspects:
        return
    vital = _vital_elements(scope, main, headlines, suspects)
    waiting = _outermost(suspects, allowance)
    kept_size = scope_size - _measure(waiting, allowance)
    # A landmark with text of its own is proof that the content is not in the furniture around it.
    content_is_elsewhere = main is not None and main != scope
    # Largest first: once the wrapper of the article is spared, the rest is judged against it.
    waiting.sort(key=lambda suspect: suspect.size)
    while waiting and not allowance.spent():
        suspect = waiting.pop()
        outside_main = content_is_elsewhere and main and not _within(suspect.element, main)
        if suspect.element in vital or (
            not (outside_main and suspect.hint > Hint.DOUBTFUL)
            and _may_be_content(suspect, kept_size, allowance)
        ):
            kept_size += suspect.size - _measure(suspect.inner, allowance)
            waiting += suspect.inner
            if suspect.inner:
                waiting.sort(key=lambda suspect: suspect.size)
        else:
            suspect.element.extract()


def _find_suspects(
    scope: Element, main: Element | None, allowance: Allowance
) -> dict[Node, _Suspect]:
    suspects: dict[Node, _Suspect] = {}
    for element in scope.select(_SUSPECTS):
        if allowance.spent():
            break
        attribute, tag = element.attr, element.tag
        names = attribute("class") or ""
        hint = _TAG_HINTS.get(tag) or (Hint.SURE if attribute("role") in _ROLES else hint_of(names))
        # The id of a section of a document is made from its heading, which may be "Navigation".
        if (name := attribute("id")) and "sect" not in names:
            named = hint_of(name)
            if named > hint and not (tag == "section" and main and _within(element, main)):
                hint = named
        if hint and (hint := _in_context(element, hint)):
            suspects[element] = _Suspect(element, hint)
    return suspects


def _in_context(element: Element, hint: Hint) -> Hint:
    """Articles have headers, asides and footers of their own."""
    if hint is Hint.HEADER:
        owned = element.closest(f"article, section, table[class], {_MAIN}, {_ARTICLE_BODY}")
        return Hint.NONE if owned else hint
    if element.tag == "aside":
        if _NOTE.search(f"{element.attr('class')} {element.attr('role')}"):
            return Hint.NONE
        if element.closest(f"article, section, {_ARTICLE_BODY}") and not hint_of(
            element.attr("class") or ""
        ):
            return Hint.MENU
    if element.tag == "footer" and element.closest("blockquote, figure"):
        return Hint.NONE
    return hint


def _vital_elements(
    scope: Element, main: Element | None, headlines: list[Element], suspects: dict[Node, _Suspect]
) -> set[Node]:
    """The elements around the landmark, the article's body and the headline, whatever they say."""
    marks = scope.select(_ARTICLE_BODY)[:MAX_LANDMARKS]
    # Teasers in a sidebar use the same markup as the real thing, so one in the open outranks them.
    vital: set[Node] = {main, *main.ancestors} if main else set()
    for group in (marks, headlines):
        lines: list[set[Node]] = [{mark, *mark.ancestors} for mark in group]
        lines = [line for line in lines if scope in line]
        if all(any(node in suspects and node not in vital for node in line) for line in lines):
            vital.update(*lines)
    return vital


def _outermost(suspects: dict[Node, _Suspect], allowance: Allowance) -> list[_Suspect]:
    """Files each suspect under the nearest one around it, and returns those that have none."""
    outermost: list[_Suspect] = []
    for element, suspect in suspects.items():
        if allowance.spent():
            break
        outer = next((suspects[node] for node in element.ancestors if node in suspects), None)
        (outer.inner if outer else outermost).append(suspect)
    return outermost


def _measure(suspects: list[_Suspect], allowance: Allowance) -> int:
    for suspect in suspects:
        if allowance.spent():
            break
        suspect.size = _size(suspect.element)
    return sum(suspect.size for suspect in suspects)


def _may_be_content(suspect: _Suspect, kept_size: int, allowance: Allowance) -> bool:
    if kept_size <= 0:
        return suspect.size > 0
    if suspect.size < SENTENCE_SIZE:
        return False
    link_size = _link_size(suspect.element, allowance)
    prose_size = suspect.size - link_size
    if prose_size >= PARAGRAPH_SIZE and kept_size < SENTENCE_SIZE:
        return True
    if suspect.hint is Hint.MENU:
        return prose_size >= SENTENCE_SIZE and prose_size > 2 * link_size
    if suspect.hint is Hint.DOUBTFUL:
        return 2 * prose_size >= kept_size or suspect.size >= 4 * kept_size
    # A menu or header that was never closed swallows the article that follows it.
    if prose_size > kept_size:
        article = suspect.element.select_one("article")
        return article is not None and _size(article) > max(kept_size, NOTICE_SIZE)
    return False


def _trim_edges(body: Element, allowance: Allowance) -> None:
    """Remove what has no telling name but looks like furniture, before and after all the prose."""
    body_size = _size(body)
    for backwards in (False, True):
        waiting = _children(body, backwards)
        while waiting and not allowance.spent():
            node = waiting.pop()
            if not isinstance(node, Element | Text) or not (size := _size(node)):
                continue
            if isinstance(node, Text):
                if size >= SENTENCE_SIZE // 2:
                    break
            elif node.tag in _PROSE_TAGS:
                break
            elif (
                body_size - size >= max(size, SENTENCE_SIZE)
                and _looks_like_furniture(node, size, backwards, allowance)
                and not node.select_one("h1, article")
            ):
                node.extract()
                body_size -= size
            elif node.tag == "p" and size >= SENTENCE_SIZE // 2:
                break
            else:
                waiting += _children(node, backwards)


def _children(element: Element, backwards: bool) -> list[Node]:
    """In the order that makes `pop` walk them forwards, or backwards."""
    children = list(element.children)
    return children if backwards else children[::-1]


def _looks_like_furniture(element: Element, size: int, at_end: bool, allowance: Allowance) -> bool:
    if size <= NOTICE_SIZE and len(element.select("p")) <= 1:
        text = element.text
        if at_end and size <= PARAGRAPH_SIZE and _COPYRIGHT.search(text):
            return True
        if _COOKIE_NOTICE.search(text) and element.select_one("button, a, input"):
            return True
    links = len(element.select("a[href]"))
    if links < 3 or size > links * MENU_LABEL_SIZE:
        return False
    return 4 * _link_size(element, allowance) >= 3 * size
