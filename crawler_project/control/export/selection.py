"""Which captures of the archive an export writes as pages."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from crawler_project.archive.errors import DamagedRecord, TornRecord
from crawler_project.archive.feed import PageFilter
from crawler_project.archive.feed_file import FeedFileEntry, stored_entries
from crawler_project.archive.reader import Reader
from crawler_project.archive.records import Version
from crawler_project.control.export.newest import Answer, answer_of, answers_in
from crawler_project.control.export.progress import ExportProgress, Lack
from crawler_project.errors import ArchiveError, NotInArchive, StoreError
from crawler_project.items import Position
from crawler_project.parse.dates import iso_date
from crawler_project.policy.usage import refuses

_KEEP_LATEST = """
    INSERT INTO latest VALUES (?, ?, ?, ?, ?) ON CONFLICT (url) DO UPDATE
    SET (fetched, file, offset, live) = (?2, ?3, ?4, ?5) WHERE ?2 >= fetched
"""
# `listed` is the digest of the entry's own capture, and the rest describes the newest.
_NEWEST = "CREATE TABLE newest (url PRIMARY KEY, listed, rank, digest, file, offset, length)"
_KEEP_NEWEST = """
    INSERT INTO newest VALUES (?, NULL, ?, ?, ?, ?, ?) ON CONFLICT (url) DO UPDATE
    SET (rank, digest, file, offset, length) = (?2, ?3, ?4, ?5, ?6) WHERE ?2 > rank
"""
_KEEP_LISTED = """
    UPDATE newest SET listed = ?2 WHERE url = ?1
    AND EXISTS (SELECT 1 FROM latest WHERE url = ?1 AND file = ?3 AND offset = ?4)
"""
_OFFSETS = """
    SELECT latest.offset, digest IS NOT listed, newest.file, newest.offset, length
    FROM latest LEFT JOIN newest USING (url) WHERE latest.file = ? AND live
"""


@dataclass(frozen=True, kw_only=True)
class Selection:
    since: float = 0.0
    duplicates: bool = False
    latest: bool = False
    fields: tuple[str, ...] = ()
    host: str | None = None
    purpose: str | None = None  # pages that refuse it are left out

    def lists(self, version: Version) -> bool:
        """As the feed does. `latest` narrows this down, with `LatestPages`."""
        notes = version.notes
        is_listed = notes.is_listed and (self.duplicates or not notes.listed_as_copy_of)
        return is_listed and self.covers(version) and not refuses(notes.usage, self.purpose)

    def covers(self, version: Version) -> bool:
        """Is the capture of the chosen time and host, whether or not it is a page?"""
        return version.capture.captured_at >= self.since and self.is_on_host(version.url)

    def feed_entries(self, reader: Reader, file: str) -> list[FeedFileEntry] | None:
        """None without a whole feed file. It only saves time, and a copy may lack it."""
        try:
            return [
                entry
                for entry in stored_entries(reader.store, file)
                if (self.duplicates or not entry.duplicate_of) and self.is_on_host(entry.address)
            ]
        except StoreError:
            raise
        except ArchiveError:
            return None

    def is_on_host(self, url: str) -> bool:
        return self.host is None or PageFilter(self.host).matches(url)


class LatestPages:
    """The last entry of each address, unless that says it is gone. They are kept on disk."""

    def __init__(
        self,
        reader: Reader,
        files: Sequence[str],
        spooled: Container[str],
        selection: Selection,
        progress: ExportProgress,
    ) -> None:
        self._reader, self._selection = reader, selection
        self._numbers: dict[str, int] = {}
        self._db = sqlite3.connect("")  # a temporary file
        try:
            self._db.execute(
                "CREATE TABLE latest (url PRIMARY KEY, fetched, file, offset, live) WITHOUT ROWID"
            )
            self._db.execute(_NEWEST)
            for file in progress.through("Indexing", files):
                progress.add(0, self._add(file, file in spooled))
            self._db.execute("CREATE INDEX by_file ON latest (file, offset) WHERE live")
        except sqlite3.OperationalError as error:
            raise OSError(f"the temporary folder cannot be written ({error})") from None

    def offsets(self, file: str) -> dict[int, Position | None]:
        """Of the file's live entries, each with its page's newest capture if that differs."""
        rows = self._db.execute(_OFFSETS, (self._numbers[file],))
        return {offset: Position(*newest) if differs else None for offset, differs, *newest in rows}

    def is_live(self, url: str) -> bool | None:
        """None if no entry names it."""
        row = self._db.execute("SELECT live FROM latest WHERE url = ?", (url,)).fetchone()
        return bool(row[0]) if row else None

    def close(self) -> None:
        self._db.close()

    def _add(self, file: str, is_spooled: bool) -> Iterator[Lack]:
        """By the file's indexes. What they cannot tell is read from the file itself."""
        number = self._numbers[file] = len(self._numbers)
        entries = self._selection.feed_entries(self._reader, file)
        for entry in entries or ():
            facts = entry.address, entry.fetched, number, entry.record.offset
            self._db.execute(_KEEP_LATEST, (*facts, entry.change != "gone"))
        has_shells = False
        if entries is not None:
            with contextlib.suppress(NotInArchive):
                if self._note_index(file):
                    return
                has_shells = True
        try:
            for version, _ in self._reader.captures(file):
                capture, is_live = version.capture, version.notes.change != "gone"
                if entries is None and self._selection.lists(version):
                    facts = (
                        version.url,
                        iso_date(capture.captured_at),
                        number,
                        capture.position.offset,
                    )
                    self._db.execute(_KEEP_LATEST, (*facts, is_live))
                is_page = 200 <= version.status < 300 and version.notes.text_hash
                if is_page and capture.position.length:
                    self._note_answer(answer_of(version))
        except (NotInArchive, DamagedRecord) as error:
            if entries is None and not (is_spooled and isinstance(error, TornRecord)):
                yield Lack(f"{error}.")
            elif has_shells:
                yield Lack(f"{error}, so some pages are from earlier captures.")

    def _note_index(self, file: str) -> bool:
        """False, with nothing noted, if the file has rendered documents, which no index lists.

        Their shells and their scripts' requests, which it lists, would pass for newer captures.
        """
        self._db.execute("SAVEPOINT file")
        try:
            for answer in answers_in(self._reader, file):
                if answer.is_shell:
                    self._db.execute("ROLLBACK TO file")
                    return False
                self._note_answer(answer)
            return True
        finally:
            self._db.execute("RELEASE file")

    def _note_answer(self, answer: Answer) -> None:
        url, stamp, digest, at, _ = answer
        rank = f"{stamp} {at.file} {at.offset:020}"
        self._db.execute(_KEEP_NEWEST, (url, rank, digest, at.file, at.offset, at.length))
        self._db.execute(_KEEP_LISTED, (url, digest, self._numbers[at.file], at.offset))
