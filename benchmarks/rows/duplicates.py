"""How many copies are found and how many distinct pages flagged, through the parser and Redis."""

from __future__ import annotations

import asyncio
import hashlib
import itertools
import random
import statistics
from collections import defaultdict
from collections.abc import Iterable
from html import escape

from benchmarks.row import Figures, Options, row
from benchmarks.rows import _edited_pages as pages
from benchmarks.speed.crawlers import frontier_at, redis_server
from crawler_project.dedupe.index import DuplicateIndex, Match
from crawler_project.parse.page.fingerprints import TextFingerprint
from crawler_project.parse.page.html import parse_document

LENGTHS = ("300 words or more", "100 to 300 words")
_references = (number.to_bytes(10) for number in itertools.count())


def main_text(html: str) -> str:
    return parse_document(html.encode(), "text/html; charset=utf-8", agent="benchmark").text


async def claim_all(index: DuplicateIndex, htmls: Iterable[str]) -> list[Match | None]:
    """The verdict on each page in turn. The index is left as it was."""
    claimed: list[tuple[bytes, bytes, TextFingerprint]] = []
    verdicts = []
    for html in htmls:
        digest = hashlib.sha1(html.encode()).digest()
        page = parse_document(html.encode(), "text/html; charset=utf-8", agent="benchmark")
        keyed = page.fingerprint.for_index
        claimed.append((next(_references), digest, keyed))
        verdicts.append(await index.claim(*claimed[-1]))
    for page, digest, text_print in claimed:
        await index.forget(page, digest, text_print.simhash)
    return verdicts


def percent(hits: Iterable[object]) -> float:
    return 100 * statistics.mean(map(bool, hits))


@row("Copies found and distinct pages flagged, in percent", repeats=1)
def duplicates(options: Options) -> Figures:
    rng, sample = random.Random(options.seed), options.size(300, 5)
    sources = itertools.islice(pages.documentation(), 40 if options.small else None)
    texts = {source: main_text(source.html()) for source in sources}

    async def measure(redis_url: str) -> Figures:
        async with frontier_at(redis_url) as frontier:
            index = DuplicateIndex(frontier.connection, frontier.keys)
            return (
                await copies_found(index, texts, sample, rng)
                | await distinct_flagged(index, texts, rng)
                | await other_languages(index, sample, rng)
            )

    with redis_server() as server:
        return asyncio.run(measure(server.url))


async def copies_found(
    index: DuplicateIndex, texts: dict[pages.Source, str], sample: int, rng: random.Random
) -> Figures:
    by_length, figures = defaultdict(list), {}
    for source, text in texts.items():
        if (words := len(text.split())) >= 100:
            by_length[LENGTHS[words < 300]].append(source)
    chosen = {key: rng.sample(by_length[key], min(sample, len(by_length[key]))) for key in LENGTHS}
    for name, edit in pages.EDITS.items():
        for length, sources in chosen.items():
            found = [(await claim_all(index, edit(source, rng)))[1] for source in sources]
            figures[f"found: {name}, {length}"] = percent(found)
    return figures


async def distinct_flagged(
    index: DuplicateIndex, texts: dict[pages.Source, str], rng: random.Random
) -> Figures:
    long_texts = [text for text in texts.values() if len(text.split()) >= 300]
    introduction = " ".join(rng.choice(long_texts).split()[:300])
    sets = {
        "documentation": (source.html() for source in texts),
        "20 to 100 words in one heavy template": pages.short_pages(long_texts, rng),
        "20 scores under the same 300 words": pages.result_tables(introduction, 400, rng),
    }
    for own in (5, 15, 30, 60):
        sets[f"items with {own} words of their own"] = pages.catalogue(long_texts, own, rng)
    return {f"flagged: {name}": percent(await claim_all(index, sets[name])) for name in sets}


async def other_languages(index: DuplicateIndex, sample: int, rng: random.Random) -> Figures:
    """A language is left out if the machine has no message catalogues in it."""
    figures = {}
    for language in ("zh_CN", "ja", "th", "ko", "ru"):
        texts = list(pages.translated_texts(language, 600))
        sources = [
            pages.Source(language, "<main>", f"<p>{escape(text)}</p>", "</main>")
            for text in rng.sample(texts, min(sample, len(texts)))
        ]
        if sources:
            found = [(await claim_all(index, pages.changed_date(s, rng)))[1] for s in sources]
            flagged = await claim_all(index, (source.html() for source in sources))
            figures[f"found: changed date, {language}"] = percent(found)
            figures[f"flagged: {language}"] = percent(flagged)
    return figures
