"""Finding one host in the feed and in the indexes."""

import itertools
from functools import partial

import pytest

from crawler_project.archive import host_index
from crawler_project.archive.feed import PageFilter
from crawler_project.archive.settings import index_name
from tests.archive.kit import exchange, url, write

pytestmark = pytest.mark.anyio
OURS = ("http://a.example", "https://a.example:8443")
OTHERS = ("http://www.a.example", "http://b.a.example", "http://a.example.org", "http://[::1]")


async def fill(rig, max_bytes, count):
    """Our host's pages come in spells, so that some files and blocks have none."""
    archive, urls = await rig.start(max_bytes=max_bytes), []
    for n in range(count):
        origins = OURS + OTHERS if n < count // 4 or n > count * 7 // 8 else OTHERS[3:]
        urls.append(f"{origins[n % len(origins)]}/{'ab'[n % 5 == 0]}/{n}")
        await write(
            archive, exchange(n, url=urls[-1]), duplicate_of=url("x") if n % 7 > 4 else None
        )
    await archive.close()
    return urls


@pytest.mark.parametrize(("max_bytes", "count"), [(2000, 150), (900_000, 1100)])
async def test_a_search_gives_every_match_once_in_order(rig, max_bytes, count):
    urls = await fill(rig, max_bytes, count)
    cases = {PageFilter("a.example", "/a"): tuple(f"{each}/a" for each in OURS), PageFilter(): ""}
    for wanted, duplicates, backward, seconds in itertools.product(
        cases, (False, True), (False, True), (0, 60)
    ):
        listed = [each for n, each in enumerate(urls) if duplicates or n % 7 <= 4]
        expected = [each for each in listed if each.startswith(cases[wanted])]
        search = partial(rig.feed.search, wanted, backward=backward, seconds=seconds)
        answers = [await search(2**53 - 1 if backward else 0, 37, duplicates)]
        while answers[-1].more:
            answers.append(await search(answers[-1].reached, 37, duplicates))
        found = [entry.address for answer in answers for entry in answer.entries]
        assert found == (expected[::-1] if backward else expected) != []


async def test_a_hosts_urls_are_found_with_or_without_an_index(rig, monkeypatch):
    urls = await fill(rig, 30_000, 100)
    monkeypatch.setattr(host_index, "_READ_BYTES", 100)  # less than a line
    first = rig.stored()[0]
    for _ in range(2):
        for host, starts in (("a.example", OURS), ("::1", OTHERS[3:])):
            expected = {each for each in urls if each.startswith(tuple(f"{s}/" for s in starts))}
            assert host_index.archived_urls(rig.reader, host) == expected
        first.with_name(index_name(first.name)).unlink(missing_ok=True)
