"""Which files an export must read to be whole, whether or not they are there."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from crawler_project.archive.catalog import NOBODY
from crawler_project.archive.errors import DamagedRecord
from crawler_project.archive.retention import last_expired, mark_name
from crawler_project.archive.saved_crawl import read_saved_crawl
from crawler_project.archive.scan import METADATA_START, members
from crawler_project.archive.settings import WARC_SUFFIX, ArchiveSettings, feed_name
from crawler_project.archive.spool import Spool
from crawler_project.control.export.batches import reader_of
from crawler_project.control.export.pool import map_in_order
from crawler_project.control.export.progress import ExportProgress, Lack
from crawler_project.control.session import CrawlHandle
from crawler_project.errors import NotInArchive
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.worker.process.progress import counted

_POLL_SECONDS = 0.25
_UPLOAD_SECONDS = 30.0
_REFERENCE = re.compile(rb"\r\n(?:previous|original): ([\w.-]+) ")


@dataclass(frozen=True)
class Listing:
    """What the catalog says. Without Redis, it is empty."""

    sizes: Mapping[str, int] = field(default_factory=dict)  # of the published files
    unsealed: Mapping[str, str] = field(default_factory=dict)  # the others, with their workers
    last_expired: str = ""


@dataclass(frozen=True)
class Holdings:
    files: list[str]  # oldest first. Reading one that is missing tells what the export lacks
    spooled: frozenset[str]  # these may grow, and end inside a capture
    last_expired: str  # retention explains that a file up to this name is missing


async def read_listing(crawl: CrawlHandle, say: Callable[[str], None]) -> Listing:
    """Waits for the files that live workers on other machines are writing at this moment."""
    settings, unsealed = crawl.archive_settings, await crawl.catalog.unsealed()
    awaited = unsealed.keys() - _spooled(settings)
    deadline, has_said = time.monotonic() + settings.max_seconds + _UPLOAD_SECONDS, False
    while awaited and time.monotonic() < deadline:
        alive = {member.name for member in await crawl.registry.members() if member.alive}
        now = await crawl.catalog.unsealed()
        unsealed = {file: now[file] for file in unsealed if file in now}
        if awaited := {file for file in awaited if unsealed.get(file) in alive}:
            if not has_said:
                say(f"Waiting for other machines to store {counted(len(awaited), 'file')}.")
            has_said = True
            await asyncio.sleep(_POLL_SECONDS)
    sizes, expired = await crawl.catalog.published()
    return Listing(sizes, unsealed, expired)


def find_holdings(
    settings: ArchiveSettings, listing: Listing, progress: ExportProgress, *, with_spool: bool
) -> Holdings:
    """`listing` must be older than this call, or it names files that were stored meanwhile."""
    store, prefix = reader_of(settings).store, settings.file_prefix
    # In this order, a file that moves is found, and one that retention deletes is excused.
    spooled = _spooled(settings) if with_spool else frozenset()
    names = set(store.names(f"{prefix}-"))
    mark = last_expired(store, prefix)
    expired = max(mark, listing.last_expired) or _expired_by_age(settings)

    present = {name for name in names if settings.owns(name)} | spooled
    # A reset takes files from the catalog, so they stay. What has replaced their pages may not.
    if outdated := {f for f in present - spooled if f <= mark and f not in listing.sizes}:
        progress.say(
            f"Past the retention, and left out: {counted(len(outdated), 'file')}. To read them, "
            f"export a copy of the store without {mark_name(prefix)}."
        )
        present -= outdated
    unlisted = sorted(present - listing.sizes.keys() - listing.unsealed.keys())
    referred = map_in_order(partial(_referred_to, settings), progress.through("Checking", unlisted))
    # Retention deletes a WARC file after its indexes, so an index alone shows a loss.
    implied = {name.partition(".")[0] + WARC_SUFFIX for name in names}
    with contextlib.closing(referred):
        for files in referred:
            implied |= files
    wanted = {file for file in implied if settings.owns(file) and file > expired}
    wanted |= {file for file, size in listing.sizes.items() if size and file > mark}

    for file, worker in sorted(listing.unsealed.items()):
        if worker == NOBODY:
            progress.add(0, [Lack(f"{file} is lost or damaged; the next run fetches its pages.")])
        elif file not in present and file not in listing.sizes:
            progress.add(0, [Lack(f"{file} is not stored yet; it is in the spool of {worker}.")])
            wanted.discard(file)
    for file in sorted(present & listing.sizes.keys() - spooled):
        # A feed file shows which pages a cut has cost.
        if feed_name(file) not in names and _is_cut(settings, file, listing.sizes[file]):
            progress.add(
                0, [Lack(f"{file} is shorter than the {listing.sizes[file]:,} bytes stored.")]
            )
    return Holdings(sorted(present | wanted), spooled, expired)


def _spooled(settings: ArchiveSettings) -> frozenset[str]:
    spool = Spool(settings)
    return frozenset(spool.files() if spool.folder.is_dir() else ())


def _expired_by_age(settings: ArchiveSettings) -> str:
    """For a store whose files were removed by a release that left no mark."""
    description = read_saved_crawl(reader_of(settings).store, settings).description or {}
    days = settings.retention_days or description.get("settings", {}).get("WARC_RETENTION_DAYS")
    return settings.new_file_name(max(0, time.time() - days * DAY_SECONDS)) if days else ""


def _referred_to(settings: ArchiveSettings, file: str) -> set[str]:
    """The files with the earlier versions and the bodies of this one's captures."""
    found: set[bytes] = set()
    with (
        contextlib.suppress(NotInArchive, DamagedRecord),  # reading its pages reports that
        contextlib.closing(reader_of(settings).open(file)) as stream,
    ):
        for member in members(stream.read, file):
            if member.data.startswith(METADATA_START):
                found.update(_REFERENCE.findall(member.data))
    return {name.decode() for name in found}


def _is_cut(settings: ArchiveSettings, file: str, size: int) -> bool:
    with (
        contextlib.suppress(NotInArchive),
        contextlib.closing(reader_of(settings).open(file, max(0, size - 1), 1)) as stream,
    ):
        return size > 0 and not stream.read(1)
    return False
