"""Makes a spool file fit for the store: checks each record, cuts off a torn end, and indexes it.

A worker's own files and a dead worker's take the same path, so recovery is exercised all day.
"""

from __future__ import annotations

import contextlib
import logging
import os
from dataclasses import dataclass
from typing import IO, BinaryIO

from crawler_project.archive.catalog import Publication
from crawler_project.archive.cdxj import IndexBuilder
from crawler_project.archive.errors import DamagedRecord, TornRecord
from crawler_project.archive.feed_file import FeedBuilder
from crawler_project.archive.scan import whole_captures
from crawler_project.archive.spool import Spool

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sealed:
    publication: Publication  # its size is 0 if no whole capture was found
    index: IO[bytes]
    feed: IO[bytes]
    damaged: bool  # acknowledged pages may have been cut off

    def close(self) -> None:
        self.index.close()
        self.feed.close()


def seal(spool: Spool, file: str, warc: BinaryIO, synced_size: int = 0) -> Sealed:
    """Blocks. `warc` is the claimed spool file; its writer knows how much of it was synced."""
    with contextlib.ExitStack() as on_failure, spool.scratch() as runs:
        index_file = on_failure.enter_context(spool.scratch())
        feed_file = on_failure.enter_context(spool.scratch())
        index, feed = IndexBuilder(runs), FeedBuilder(feed_file)
        refers_to = set()
        size, damage = 0, ""
        try:
            for capture in whole_captures(warc.read, file):
                index.add(capture.version)
                feed.add(capture.version)
                refers_to.add(capture.version.body_position.file)
                size = capture.end
        except TornRecord as error:
            # The worker died while appending, so this capture was never acknowledged.
            logger.info("%s; the unfinished capture is dropped.", error)
        except DamagedRecord as error:
            damage = str(error)
        if not damage and size < synced_size:
            damage = f"{file} has lost what was synced after byte {size}"
        if damage:
            logger.error("%s; the rest is dropped, and its pages will be fetched again.", damage)
            spool.mark_damaged(file)
        if os.fstat(warc.fileno()).st_size > size:
            warc.truncate(size)
        os.fsync(warc.fileno())
        index.write_to(index_file)
        feed.flush()
        publication = Publication(
            file=file,
            size=size,
            entries=feed.entries,
            entries_to_last_original=feed.entries_to_last_original,
            blocks=tuple(feed.blocks),
            refers_to=frozenset(refers_to - {file}),
        )
        on_failure.pop_all()
    return Sealed(publication, index_file, feed_file, spool.is_damaged(file))
