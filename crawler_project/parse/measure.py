"""How much text an element holds. A size counts characters other than white space."""

from __future__ import annotations

from turbohtml import Element, Node

from crawler_project.parse.tree import Allowance

SENTENCE_SIZE = 80
PARAGRAPH_SIZE = 200
NOTICE_SIZE = 500


def size_of(node: Node) -> int:
    text = node.text
    size = len(text) - text.count(" ") - text.count("\n")
    return size - text.count("\t") if "\t" in text else size


def size_of_links(element: Element, allowance: Allowance) -> int:
    size = 0
    for link in element.select("a[href]"):
        if allowance.spent():
            break
        size += size_of(link)
    return size
