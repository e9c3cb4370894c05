"""The pages that a consumer of the whole feed would hold, from before some time."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator

from crawler_project.archive.feed_file import FeedFileEntry, stored_entries
from crawler_project.archive.journal import Row, read_journal_file
from crawler_project.errors import NotInArchive
from crawler_project.items import Position
from crawler_project.parse.dates import iso_date
from crawler_project.stores import Store

_KEEP_LAST = """
    INSERT INTO last VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (url) DO UPDATE
    SET (fetched, live, file, offset, length) = (?2, ?3, ?4, ?5, ?6) WHERE ?2 >= fetched
"""
_SOME_LIVE = """
    SELECT url, file, offset, length FROM last
    WHERE url > ? AND live AND fetched < ? ORDER BY url LIMIT 64
"""


def listed_pages(store: Store, file: str) -> Iterator[FeedFileEntry]:
    """A WARC file's feed entries, less its duplicates. Blocks, and raises an ArchiveError."""
    return (entry for entry in stored_entries(store, file) if not entry.duplicate_of)


def lapsed_row(entry: FeedFileEntry) -> Row:
    """What the journal keeps of an entry that expires."""
    return {"address": entry.address, "fetched": entry.fetched, "live": entry.change != "gone"}


class LivePages:
    """Of WARC `files` and the journal's `lapsed` files. A lapsed page has no record.

    Kept in a temporary file. Calls block, and raise an ArchiveError or sqlite3.Error.
    """

    def __init__(self, store: Store, files: list[str], lapsed: list[str], before: float) -> None:
        self._before, self._after = iso_date(before), ""
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute(
            "CREATE TABLE last (url PRIMARY KEY, fetched, live, file, offset, length) WITHOUT ROWID"
        )
        for name in lapsed:
            for row in read_journal_file(store, name).rows:
                self._add(row, None, None, None)
        for file in files:
            with contextlib.suppress(NotInArchive):  # it has expired meanwhile
                for entry in listed_pages(store, file):
                    self._add(lapsed_row(entry), file, entry.record.offset, entry.record.length)

    def next_batch(self) -> list[tuple[str, Position | None]]:
        """Each address with the record of its last entry. Empty at the end."""
        rows = self._db.execute(_SOME_LIVE, (self._after, self._before)).fetchall()
        self._after = rows[-1][0] if rows else self._after
        return [(url, place[0] and Position(*place)) for url, *place in rows]

    def record_of(self, url: str) -> Position | None:
        query = "SELECT file, offset, length FROM last WHERE url = ? AND file IS NOT NULL"
        row = self._db.execute(query, (url,)).fetchone()
        return Position(*row) if row else None

    def settle(self, url: str) -> None:
        """It has a newer entry, so it is lapsed no more."""
        self._db.execute("DELETE FROM last WHERE url = ? AND file IS NULL", (url,))

    def still_lapsed(self) -> list[Row]:
        query = "SELECT url, fetched FROM last WHERE live AND file IS NULL ORDER BY url"
        return [{"address": a, "fetched": at, "live": True} for a, at in self._db.execute(query)]

    def close(self) -> None:
        self._db.close()

    def _add(self, row: Row, *record: object) -> None:
        self._db.execute(_KEEP_LAST, (row["address"], row["fetched"], row["live"], *record))
