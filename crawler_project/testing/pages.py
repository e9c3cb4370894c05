"""Made-up text and HTML. The same key gives the same text, and different keys unrelated texts."""

from __future__ import annotations

import random
from collections.abc import Iterable
from html import escape

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_ENDINGS = ("", "n", "ter", "ling", "ration")
_WORDS = [first + second + end for first in _SYLLABLES for second in _SYLLABLES for end in _ENDINGS]
_SENTENCE_WORDS = 12
_PARAGRAPH_SENTENCES = 6


def made_up_text(key: str, words: int = 300) -> str:
    """Sentences of invented words, with a blank line between paragraphs."""
    # Like real prose, a text has short and long words and repeats its own: fingerprints use both.
    chance = random.Random(key)
    chosen = chance.choices(chance.choices(_WORDS, k=words // 3 + 20), k=words)
    sentences = [
        " ".join(chosen[start : start + _SENTENCE_WORDS]).capitalize() + "."
        for start in range(0, words, _SENTENCE_WORDS)
    ]
    return "\n\n".join(
        " ".join(sentences[start : start + _PARAGRAPH_SENTENCES])
        for start in range(0, len(sentences), _PARAGRAPH_SENTENCES)
    )


def html_page(title: str, text: str, links: Iterable[str] = (), head: str = "") -> str:
    """A page with `text` and `links` in its main part. Only `head` is taken as markup."""
    paragraphs = "".join(f"<p>{escape(part)}</p>\n" for part in text.split("\n\n"))
    anchors = "".join(f'<li><a href="{escape(link)}">more</a></li>\n' for link in links)
    return (
        f'<!doctype html>\n<html><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f"{head}</head>\n<body><main>\n{paragraphs}<ul>\n{anchors}</ul></main></body></html>\n"
    )
