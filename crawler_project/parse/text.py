"""An element's text as lines: one for each block, white space folded."""

from __future__ import annotations

import re

from turbohtml import Element, Text

from crawler_project.parse.tree import Allowance

MAX_TEXT_CHARACTERS = 1_000_000

_BLOCKS = (
    "p, div, li, dd, dt, td, br, address, article, aside, blockquote, button, caption, center, "
    "details, dialog, dir, dl, fieldset, figcaption, figure, footer, form, h1, h2, h3, h4, h5, h6, "
    "header, hgroup, hr, legend, listing, main, menu, nav, noscript, ol, plaintext, pre, search, "
    "section, select, summary, table, th, tr, ul, xmp"
)
_PREFORMATTED = "pre, listing, plaintext, xmp"
# The parser lets no NUL through, so it can stand for a break while newlines are being folded.
_BREAK = "\0"
_SPACES = re.compile("  +")
_OTHER_SPACES = "\n\t\r\f\xa0"
_CONTROLS = bytes(code for code in (*range(32), 127) if code not in b"\0\t\n\f\r")


def text_of(element: Element, allowance: Allowance) -> str:
    """The text with its breaks marked, for `as_lines`. Takes the element's inside apart."""
    element.strip_tags(f":not({_BLOCKS})")
    element.normalize()
    for block in element.select(_PREFORMATTED):
        if allowance.spent():
            break
        for node in block.children:
            if isinstance(node, Text):
                node.data = node.data.replace("\n", _BREAK)
    return _BREAK.join(element.strings) + _BREAK


def mark_lines(plain_text: str) -> str:
    """Plain text with its breaks marked, for `as_lines`."""
    return plain_text.replace(_BREAK, "").replace("\n", _BREAK).replace("\r", _BREAK)


def as_lines(marked: str) -> str:
    """Lines without control characters, runs of spaces or empty lines."""
    # These few scans in C cost a third of what `split` and `join` do.
    marked = marked.encode().translate(None, _CONTROLS).decode()
    for space in _OTHER_SPACES:
        marked = marked.replace(space, " ")
    return "\n".join(filter(None, map(str.strip, _SPACES.sub(" ", marked).split(_BREAK))))


def one_line(text: str, max_characters: int) -> str:
    """A title or a link's text."""
    line = " ".join(text.lstrip()[: 8 * max_characters].split())[:max_characters]
    return (line if line.isprintable() else as_lines(line)).strip()
