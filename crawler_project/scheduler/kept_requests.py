"""Requests that stay in their worker's memory while the frontier holds their place in the queue.

A request is *pinned* to its worker if it cannot be stored exactly, or shares a mutable object.
Any other that carries a mutable object is kept only for a while, and any worker may take it.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter, OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from scrapy import Request, Spider

from crawler_project.frontier.messages import Entry, UrlLease
from crawler_project.scheduler import stored_values
from crawler_project.scheduler.intake import START, Source
from crawler_project.scheduler.mutable_objects import mutable_objects
from crawler_project.scheduler.stored_requests import Pin, pack_partly, pack_request, with_pin
from crawler_project.scheduler.stored_values import Unstorable
from crawler_project.values import changed
from crawler_project.worker.fetch.fetch import Fetch
from crawler_project.worker.process.worker import Worker

logger = logging.getLogger(__name__)

# Only a callback's later requests show what its first one shares, so that waits for them.
_BATCH_SECONDS, _BATCH_REQUESTS = 0.25, 1024
_UNPINNED_KEPT = 4096
_FINISHED_KEPT = 256  # in case an ack is not accepted, and the request is leased again
_Place = tuple[bytes | None, bytes | None]  # a request's key and payload in the frontier


@dataclass(eq=False, slots=True)
class _Kept:
    request: Request
    objects: Sequence[Any]  # its mutable ones
    copies: Sequence[Any] = ()  # those that stand in for objects which a lost worker shared
    is_start: bool = False
    is_pinned: bool = False
    payload: bytes = b""
    made_at: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class _Batch:
    timer: asyncio.TimerHandle
    entries: dict[bytes | None, tuple[Entry, _Kept]] = field(default_factory=dict)


class KeptRequests:
    def __init__(self, spider: Spider, worker: Worker) -> None:
        self._spider, self._worker = spider, worker
        self._batches: dict[bytes, _Batch] = {}  # by the token of their parent's lease
        self._pinned: dict[_Place, _Kept] = {}
        self._unpinned: OrderedDict[_Place, _Kept] = OrderedDict()
        self._finished: OrderedDict[_Place, _Kept] = OrderedDict()
        self._in_hand: dict[bytes, tuple[_Kept, bytes | None]] = {}  # with a picture of its copies
        self._starts: dict[bytes | None, Request] = {}  # pinned ones, which every worker makes
        self._carriers: Counter[int] = Counter()  # how many kept requests carry an object
        self._has_warned = False
        worker.frontier.on_not_admitted = self._forget

    @property
    def has_unsent(self) -> bool:
        return bool(self._batches)

    @property
    def has_unsent_start(self) -> bool:
        return b"" in self._batches

    # On the way to the frontier.

    def add(self, request: Request, entry: Entry, source: Source | None) -> None:
        """Give the entry its payload, and send it before its parent is acknowledged."""
        parent = source.parent.token if source and source.parent else b""
        send = source.entries.extend if source and source.entries is not None else None
        if entry.kind == "request":
            batch = self._batches.get(parent)
            if batch and entry.key in batch.entries:
                return  # a duplicate, with which the first shares nothing
            kept = self._count(_Kept(request, mutable_objects(request)))
            kept.is_start = source is not None and source.identity == START
            if (batch or kept.objects) and not send:
                self._add_to_batch(parent, entry, kept)
                return
            entry = changed(entry, payload=self._seal(entry.key, kept, parent))
        (send or self._worker.add)([entry])

    def pack_retry(self, lease: UrlLease, request: Request) -> bytes:
        kept = self._count(_Kept(request, mutable_objects(request)))
        return self._seal(lease.key, kept, lease.token)

    def send_all(self) -> None:
        for parent in list(self._batches):
            self._send(parent)

    def _add_to_batch(self, parent: bytes, entry: Entry, kept: _Kept) -> None:
        if parent not in self._batches:
            timer = asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._send, parent)
            self._batches[parent] = _Batch(timer)
        entries = self._batches[parent].entries
        entries[entry.key] = entry, kept
        if len(entries) >= _BATCH_REQUESTS:
            self._send(parent)

    def _send(self, parent: bytes) -> None:
        if batch := self._batches.pop(parent, None):
            batch.timer.cancel()
            self._worker.add(
                [
                    changed(entry, payload=self._seal(key, kept, parent))
                    for key, (entry, kept) in batch.entries.items()
                ]
            )

    def _seal(self, key: bytes | None, kept: _Kept, parent: bytes) -> bytes:
        request, problem = kept.request, ""
        try:
            kept.payload = pack_request(request, self._spider)
        except Unstorable as error:
            kept.payload, problem = pack_partly(request, self._spider), str(error)
        shared = self._shared_by(kept, parent) if kept.objects else []
        if problem or shared:
            kept.is_pinned = True
            kept.payload = with_pin(kept.payload, Pin(self._worker.handover.name, problem, shared))
            if kept.is_start:
                self._starts.setdefault(key, request)
        if kept.is_pinned or kept.objects:
            self._keep((key, kept.payload), kept)
        return kept.payload

    def _shared_by(self, kept: _Kept, parent: bytes) -> list[int]:
        """Positions among its mutable objects. What a parent only hands on is not shared."""
        inherited, copies = set(), set()
        if parent in self._in_hand:
            before = self._in_hand[parent][0]
            inherited, copies = set(map(id, before.objects)), set(map(id, before.copies))
        kept.copies = [each for each in kept.objects if id(each) in copies]
        lasting = copies | set(map(id, vars(self._spider).values()))
        return [
            position
            for position, each in enumerate(map(id, mutable_objects(kept.request)))
            if each in lasting or self._carriers[each] - (each in inherited) > 1
        ]

    def _keep(self, place: _Place, kept: _Kept) -> None:
        if (self._pinned if kept.is_pinned else self._unpinned).setdefault(place, kept) is not kept:
            self._uncount(kept)
        if len(self._unpinned) > _UNPINNED_KEPT:
            self._uncount(self._unpinned.popitem(last=False)[1])

    def _forget(self, entry: Entry) -> None:
        """The frontier knew the request. After an outage, that may be from this very entry."""
        troubled_at = self._worker.frontier.connection.troubled_at or 0
        place = entry.key, entry.payload
        for store in (self._pinned, self._unpinned):
            kept = store.get(place)
            if kept and kept.payload is entry.payload and troubled_at < kept.made_at:
                self._uncount(store.pop(place))

    # On the way back.

    def take(self, lease: UrlLease) -> Request | None:
        """The request with the very objects that it was given, if this worker has it."""
        place = lease.key, lease.payload
        kept = self._pinned.pop(place, None) or self._unpinned.pop(place, None)
        if kept is None and place in self._finished:
            kept = self._count(self._finished[place])
        if kept is None:
            return None
        self._starts.pop(lease.key, None)
        self._in_hand[lease.token] = kept, _picture(kept.copies)
        self._remember(place, kept)
        return kept.request.copy()  # middlewares change it, and it may yet go back to its queue

    def take_start(self, lease: UrlLease) -> Request | None:
        """This worker's own make of a start request that was pinned to another."""
        request = self._starts.get(lease.key)
        return request and request.copy()

    def watch_copies(self, lease: UrlLease, request: Request, pin: Pin) -> None:
        """The request's shared objects are only copies, so a change to one is lost."""
        objects = mutable_objects(request)
        copies = [each for position, each in enumerate(objects) if position in pin.shared]
        self._in_hand[lease.token] = self._count(_Kept(request, objects, copies)), _picture(copies)

    def finish(self, fetch: Fetch) -> None:
        """The engine is done with the request and its callback."""
        lease = fetch.lease
        self._send(lease.token)
        if lease.token not in self._in_hand:
            return
        kept, picture = self._in_hand.pop(lease.token)
        if picture != _picture(kept.copies):
            self._report_changed_copy(kept.request)
        if fetch.results.requeued and kept.payload:
            self._keep((lease.key, lease.payload), kept)
        else:
            self._uncount(kept)
            self._remember((lease.key, lease.payload), kept)

    def _remember(self, place: _Place, kept: _Kept) -> None:
        if kept.is_pinned:
            self._finished[place] = kept
            self._finished.move_to_end(place)
            if len(self._finished) > _FINISHED_KEPT:
                self._finished.popitem(last=False)

    def _report_changed_copy(self, request: Request) -> None:
        self._worker.acks.tally("copied/changed")
        if not self._has_warned:
            logger.warning(
                "The callback of %s changed an object in its meta or cb_kwargs that other requests "
                "share. The worker that held it is gone, so each has only a copy, and items that "
                "are put together from several pages may be missing.",
                request,
            )
        self._has_warned = True

    def _count(self, kept: _Kept) -> _Kept:
        for each in kept.objects:
            self._carriers[id(each)] += 1
        return kept

    def _uncount(self, kept: _Kept) -> None:
        for each in map(id, kept.objects):
            self._carriers[each] -= 1
            if not self._carriers[each]:
                del self._carriers[each]


def _picture(objects: Sequence[Any]) -> bytes | None:
    try:
        return stored_values.pack({"objects": list(objects)}) if objects else None
    except Unstorable:
        return None
