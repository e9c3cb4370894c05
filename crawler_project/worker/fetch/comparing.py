"""The compare stage: finds out whether a page copies another."""

from __future__ import annotations

import asyncio
import time

from crawler_project.dedupe.index import DuplicateIndex
from crawler_project.frontier.frontier import RedisFrontier
from crawler_project.frontier.messages import Entry, UrlLease, UrlRecord
from crawler_project.parse.page.fingerprints import MAX_DISTANCE, sketches_agree
from crawler_project.policy.urls import stored_address
from crawler_project.values import changed
from crawler_project.worker.fetch.archiving import Archiver
from crawler_project.worker.fetch.page_state import PageState
from crawler_project.worker.fetch.results import Compared, Content, Copy

_ACK_WAIT_SECONDS = 3.0
_LOOK_AGAIN_SECONDS = 0.05


class Comparer:
    def __init__(
        self, frontier: RedisFrontier, file_prefix: str, archiver: Archiver | None
    ) -> None:
        self._frontier, self._file_prefix = frontier, file_prefix
        self._archiver = archiver
        self._mode = frontier.config.dedupe_mode
        self._index = DuplicateIndex(frontier.connection, frontier.keys, frontier.tables)

    async def forget(self, lease: UrlLease, previous: PageState) -> None:
        """The URL no longer holds its text, so one of its copies becomes the original of that."""
        await self._unindex(lease, previous)
        if previous.indexed:
            await self._requeue_copies(lease)

    async def compare(
        self, lease: UrlLease, previous: PageState, digest: bytes, content: Content
    ) -> Compared:
        # A page that is not handed on must not be an original, or nobody would get its text.
        # Empty shells are alike only until their scripts have run.
        if content.noindex or content.needs_javascript or self._mode == "off":
            await self.forget(lease, previous)
            return Compared(indexed=False)
        content = changed(content, fingerprint=content.fingerprint.for_index)
        is_same_body = previous.body is not None and previous.body.digest == digest
        keeps_text = is_same_body or _is_near(previous, content)
        is_indexed = is_same_body and previous.index_simhash == content.fingerprint.simhash
        if self._mode == "exact":
            content = changed(content, fingerprint=changed(content.fingerprint, simhash=None))
            keeps_text = is_same_body
        canonical = await self._canonical_of(digest, content)
        if is_indexed and previous.indexed and not (canonical or previous.duplicate_of):
            return Compared(indexed=True)
        await self._unindex(lease, previous)
        if not canonical and (copy := await self._copy_of_outdated(previous, digest, content)):
            compared = Compared(indexed=False, copy=copy)
        elif canonical:
            compared = await self._confirm(lease, digest, content, canonical, "canonical")
        elif match := await self._index.claim(lease.reference, digest, content.fingerprint):
            kind = "exact" if match.exact else "near"
            compared = await self._confirm(lease, digest, content, match.page, kind)
        else:
            compared = Compared(indexed=True)
        if compared.copy:
            await self._index.add_copy(compared.copy.reference, lease.reference)
        is_new_copy = compared.copy and not previous.duplicate_of
        if previous.indexed and (is_new_copy or not keeps_text):
            await self._requeue_copies(lease)
        return compared

    async def _unindex(self, lease: UrlLease, previous: PageState) -> None:
        if previous.indexed and previous.body:
            await self._index.forget(lease.reference, previous.body.digest, previous.index_simhash)

    async def _canonical_of(self, digest: bytes, content: Content) -> bytes | None:
        """The page's declared canonical, if that holds the same content."""
        if content.canonical is None:
            return None
        reference = self._frontier.locator.reference(content.canonical)
        holds = await self._index.holds(reference, digest, content.fingerprint)
        return reference if holds else None

    async def _copy_of_outdated(
        self, previous: PageState, digest: bytes, content: Content
    ) -> Copy | None:
        """The index cannot tell whether a page still copies one that another extractor read."""
        reference, ours = previous.duplicate_of, content.fingerprint
        if not (reference and self._archiver and ours.simhash is not None):
            return None
        if (record := await self._frontier.look_up(reference)) is None:
            return None
        state = PageState.unpack(record.memory, self._file_prefix)
        if not (state.indexed and state.body and state.body.digest != digest):
            return None  # the index knows the same body under any extractor
        if (page := await self._archiver.read_again(state)) is None:
            return None
        theirs = page.fingerprint.for_index
        is_near = (
            theirs.simhash is not None
            and (ours.simhash ^ theirs.simhash).bit_count() <= MAX_DISTANCE
            and sketches_agree(ours.sketch, theirs.sketch, min(ours.words, theirs.words))
        )
        return Copy(reference, record.url, "near", None) if is_near else None

    async def _requeue_copies(self, lease: UrlLease) -> None:
        """This ends before the ack, and the list is cleared last, so a crash only repeats it."""
        if copies := await self._index.copies_of(lease.reference):
            records = await asyncio.gather(*map(self._frontier.look_up, copies))
            await self._requeue(lease, [record for record in records if record])
            await self._index.remove_copies(lease.reference, copies)

    async def _requeue(self, lease: UrlLease, records: list[UrlRecord]) -> None:
        if not records:
            return
        urls = (stored_address(record.url) for record in records)
        await self._frontier.add(
            [Entry(url, lease.importance, depth=lease.depth, again=True) for url in urls]
        )

    async def _confirm(
        self, lease: UrlLease, digest: bytes, content: Content, reference: bytes, kind: str
    ) -> Compared:
        """Check the index's word against the record of the page that it names."""
        indexed, record = kind != "canonical", await self._record_of(lease, reference)
        if record is None:  # a failover lost it; handing a copy on is the safe mistake
            return Compared(indexed)
        theirs = PageState.unpack(record.memory, self._file_prefix)
        is_same_body = theirs.body is not None and theirs.body.digest == digest
        # A worker that died left its claim, and the page has since turned out otherwise.
        holds_text = theirs.indexed and (is_same_body or _is_near(theirs, content))
        is_stale = record.settled and not holds_text
        is_alias = theirs.canonical == lease.key and kind != "canonical"
        if is_stale or is_alias:
            # An alias is taken back at its next visit. Queue it before, because a claim repeated
            # after a crash would not meet it, and after, in case that visit came too early.
            aliases = [record] if is_alias and not theirs.withheld else []
            await self._requeue(lease, aliases)
            await self._index.promote(lease.reference, reference, digest, content.fingerprint)
            await self._requeue(lease, aliases)
            return Compared(indexed=True)
        original = theirs.original(record.url) if is_same_body else None
        return Compared(indexed, Copy(reference, record.url, kind, original))

    async def _record_of(self, lease: UrlLease, reference: bytes) -> UrlRecord | None:
        """A page of this domain that is still in hand may yet name this one as its canonical."""
        give_up_at = time.monotonic() + _ACK_WAIT_SECONDS
        is_neighbour = int.from_bytes(reference[:2]) == lease.partition
        while True:
            record = await self._frontier.look_up(reference)
            is_in_hand = record and not record.settled and not record.memory
            if not (is_neighbour and is_in_hand) or time.monotonic() > give_up_at:
                return record
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)


def _is_near(state: PageState, content: Content) -> bool:
    ours, theirs = content.fingerprint.simhash, state.index_simhash
    return ours is not None and theirs is not None and (ours ^ theirs).bit_count() <= MAX_DISTANCE
