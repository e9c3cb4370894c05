"""The client of the frontier: add, lease, clear, release, ack.

Every call but `lease` and `clear` is safe to repeat, and waits for Redis if it is away.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import math
import secrets
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from xxhash import xxh3_64_digest

from crawler_project.config import Config, Scope
from crawler_project.database import Database, DatabaseUnavailable, Tables
from crawler_project.errors import SetupError
from crawler_project.frontier import PACKAGE, packing
from crawler_project.frontier.clearances import CLEARANCE_SECONDS, Clearances
from crawler_project.frontier.disk.mover import Mover
from crawler_project.frontier.disk.reader import DiskReader
from crawler_project.frontier.disk.schema import join_database
from crawler_project.frontier.locator import Locator, full_url
from crawler_project.frontier.manifest import Manifest, join_crawl, update_manifest
from crawler_project.frontier.messages import (
    Ack,
    Clearance,
    Entry,
    Grant,
    PageLinks,
    Survey,
    UrlLease,
    UrlRecord,
    WaitingSeeds,
)
from crawler_project.frontier.rules import agreements, milliseconds, partition_rules, slot_delays
from crawler_project.items import Outcome
from crawler_project.parse.robots.file import RobotsFile
from crawler_project.policy.domains import SuffixList
from crawler_project.policy.urls import Url
from crawler_project.redis_io.batcher import Batcher
from crawler_project.redis_io.connection import RedisConnection
from crawler_project.redis_io.keys import CLOCKS, Keys
from crawler_project.redis_io.scripts import Script

MAX_LEASES_A_CALL = 32
_REFERRERS_KEPT = 10_000
_EARLY_MARGIN_SECONDS = 0.004  # a call that comes too early costs a whole round trip
# The hosts of one grant tend to answer together, so a release waits for others of its partition.
# A pause counts from the end of its request, so a host with a long one loses nothing by that.
_RELEASE_WAIT_SECONDS, _LONG_PAUSE_MS = 0.025, 500

_ACK = Script(PACKAGE, "ack")
_ADD = Script(PACKAGE, "add", "bulk")
_ADMIT = Script(PACKAGE, "admit", "bulk")
_CONFIGURE = Script(PACKAGE, "configure")
_FORGET_FILE = Script(PACKAGE, "forget_file")
_GIVE_UP = Script(PACKAGE, "give_up")
_HOLD = Script(PACKAGE, "hold")
_LEASE = Script(PACKAGE, "lease", "urgent")
_LOOK_UP = Script(PACKAGE, "look_up")
_MARK_PARTIAL = Script(PACKAGE, "mark_partial")
_NEXT_REQUEST = Script(PACKAGE, "next_request")
_READ_ROBOTS = Script(PACKAGE, "read_robots")
_RECHECK = Script(PACKAGE, "recheck")
_REFETCH_FILE = Script(PACKAGE, "refetch_file")
_REFUSE_SITES = Script(PACKAGE, "refuse_sites", "bulk")
_RELEASE = Script(PACKAGE, "release", "urgent")
_STORE_ROBOTS = Script(PACKAGE, "store_robots")
_SURVEY = Script(PACKAGE, "survey")


class RedisFrontier:
    def __init__(
        self,
        connection: RedisConnection,
        keys: Keys,
        config: Config,
        manifest: Manifest,
        database: Database | None = None,
    ) -> None:
        self.connection, self.keys, self.config, self.manifest = connection, keys, config, manifest
        self.partitions = range(manifest.partitions)
        suffixes = SuffixList(manifest.suffixes)
        self.locator = Locator(suffixes, manifest.partitions, manifest.politeness_key)
        # Called with a partition and the seconds until it has work, when a call has given it some.
        self.on_work: Callable[[int, float], None] = lambda partition, seconds: None
        # Awaited before entries are added, if there is a seed among them.
        self.on_seeds: Callable[[Sequence[Entry]], Awaitable[None]] | None = None
        # Called with each entry that was known already, or refused.
        self.on_not_admitted: Callable[[Entry], None] = lambda entry: None
        self.tables = self.disk = self.mover = None
        if database and manifest.database:
            self.tables = tables = Tables(database, manifest.database.prefix)
            self.disk = DiskReader(connection, keys, tables)
            self.mover = Mover(connection, keys, tables, self.locator, self._note_loaded)
        self.min_importance = 0.0  # new links below it are refused
        self._tags = [keys.partition(number) for number in self.partitions]
        self._lease_ms = milliseconds(config.lease_seconds)
        self._delay_ms = milliseconds(config.politeness_delay)
        self._slot_delays = slot_delays(config, self.locator)
        self._nonces = (f"{name}{n}." for name in [secrets.token_hex(5)] for n in itertools.count())
        self._seeded = manifest.seeded
        self._referrers: OrderedDict[bytes, str] = OrderedDict()
        self._clearances = Clearances(connection, keys, config, self.locator)
        self._releases = [
            Batcher(partial(self._release, n), _RELEASE_WAIT_SECONDS, MAX_LEASES_A_CALL)
            for n in self.partitions
        ]

    @classmethod
    async def join(
        cls,
        connection: RedisConnection,
        name: str,
        config: Config,
        *,
        scope: Scope | None = None,
        set_rules: bool = True,
        default_budgets: bool = True,
        database: Database | None = None,
    ) -> Self:
        """Join a crawl, making it if need be. With `set_rules`, it goes by `config` from now on."""
        keys = Keys(name)
        manifest = await join_crawl(connection, keys, config, scope)
        may_give = set_rules or not manifest.seeded
        manifest = await join_database(connection, keys, manifest, database, may_give=may_give)
        self = cls(connection, keys, config, manifest, database)
        rules = partition_rules(
            config, self.manifest.scope, len(self.partitions), default_budgets=default_budgets
        )
        rules["slot_delays"] = self._slot_delays or None
        rules |= agreements(config, self.locator)
        argument = {"rules": rules, "replace": set_rules, "id": secrets.token_bytes(8)}
        argument["has_database"] = self.tables is not None
        await self.everywhere(_CONFIGURE, argument, replicated=True)
        return self

    async def add(self, entries: Sequence[Entry], *, is_repeat: bool = False) -> list[str]:
        """For each entry "admitted", "known", or the name of the rule that refused it."""
        has_seed = any(entry.seed for entry in entries)
        if has_seed and self.on_seeds:
            await self.on_seeds(entries)
        if has_seed and not self._seeded:
            await update_manifest(self.connection, self.keys, seeded=1)
            self._seeded = True
        places = (self.locator.place(entry.address) for entry in entries)
        batches = list(packing.batches((place.partition, n) for n, place in enumerate(places)))
        fields = [packing.entry_fields(entry, self.locator) for entry in entries]
        calls = [(at, {"entries": [fields[n] for n in batch]}) for at, batch in batches]
        verdicts = [""] * len(entries)
        for (_, batch), answer in zip(batches, await self._admit(_ADD, calls), strict=True):
            for number, verdict in zip(batch, answer[b"verdicts"], strict=True):
                verdicts[number] = verdict.decode()
                if verdict != b"admitted" and not is_repeat:
                    self.on_not_admitted(entries[number])
        return verdicts

    async def admit(
        self, pages: Sequence[PageLinks], declined: set[bytes] | None = None
    ) -> Counter[str]:
        """Admit links. Returns how many were "admitted", and how many each rule refused.

        `declined` gets the keys of those that were refused within their page's domain.
        """
        groups = [group for page in pages for group in packing.link_groups(page, self.locator)]
        verdicts: Counter[str] = Counter()
        if self.manifest.scope in ("domain", "host") and not self.connection.clustered:
            groups = await self._refuse_other_sites(groups, verdicts)
        calls = [(at, {"links": batch}) for at, batch in packing.link_calls(groups)]
        for answer in await self._admit(_ADMIT, calls):
            verdicts["admitted"] += answer[b"admitted"]
            if declined is not None:
                declined.update(answer[b"declined"])
            for rule, links in dict(answer[b"refused"]).items():
                verdicts[rule.decode()] += links
        return verdicts

    async def lease(
        self,
        partition: int,
        count: int,
        *,
        due_by: float | None = None,
        may_discover: bool = True,
        lead_seconds: float = 0.0,
    ) -> Grant:
        """Lease up to `count` URLs of ready hosts. Raises Unavailable.

        With `lead_seconds`, hosts may have that much of their pause left: keep to `not_before`.
        """
        # Taken before the call, so the lease ends here no later than it does in Redis.
        asked_at, troubled_at = time.monotonic(), self.connection.troubled_at
        argument = {
            "count": min(count, MAX_LEASES_A_CALL),
            "nonce": next(self._nonces),
            "lease_ms": self._lease_ms,
            "due_by": due_by and milliseconds(due_by),
            "may_discover": may_discover,
            "lead_ms": int(lead_seconds * 1000),
        }
        if troubled_at and asked_at - troubled_at < 2 * self.config.lease_seconds:
            argument["outage_ago_ms"] = int((asked_at - troubled_at) * 1000)
        # Replicated, because a master that has been replaced would go on granting leases.
        answer = await self.connection.run(_LEASE, self._tags[partition], argument, replicated=True)
        deadline = asked_at + self.config.lease_seconds - 0.001
        self._note_moves(partition, answer)
        wait_ms = min(answer[b"wait_ms"], answer.get(b"move_ms") or math.inf)
        return Grant(
            [packing.read_lease(fields, partition, deadline) for fields in answer[b"leases"]],
            [full_url(*poisoned) for poisoned in answer[b"poisoned"]],
            self._seconds_to_ask(partition, wait_ms),
        )

    @property
    def clearance_seconds(self) -> float:
        """What a clearance takes at least. So much of a pause can pass while it is asked for."""
        round_trip = self.connection.round_trip_seconds(CLOCKS)
        return min(max(0.0, round_trip - _EARLY_MARGIN_SECONDS), CLEARANCE_SECONDS)

    async def clear(self, lease: UrlLease, address: str) -> Clearance:
        """Check blocks, and ask the clocks of all crawls for a start time. Raises Unavailable."""
        return await self._clearances.ask(lease, address)

    async def release(
        self,
        lease: UrlLease,
        *,
        response_seconds: float = 0.0,
        ended_at: float | None = None,
        failed: bool = False,
        no_such_host: bool = False,
        retry_after_seconds: float | None = None,
        outcome: Outcome | None = None,
        may_be_broken: bool = False,
        proxy: str = "",
        overloaded: bool = False,
        error: tuple[Outcome, int, str] | None = None,
    ) -> None:
        """The download has ended (at `ended_at`, on `time.monotonic()`): start the host's pause.

        `may_be_broken`: the failure may be the URL's own, and so say nothing of its host.
        `proxy`: the failure may be this proxy's.
        `overloaded`: the failure says that the host gets too much.
        `error`: the outcome, status and detail to show an operator.
        """
        argument: dict[str, Any] = {
            "token": lease.token,
            "host": lease.host,
            "delay_ms": self._slot_delays.get(lease.host, self._delay_ms),
            "response_ms": milliseconds(response_seconds),
        }
        if failed:
            argument |= {"failed": True, "gone": no_such_host}
            argument |= {"outcome": outcome and outcome.value, "broken": may_be_broken}
            argument |= {"attempts": lease.attempts, "overloaded": overloaded}
        if failed and proxy:
            argument["proxy"] = xxh3_64_digest(proxy.encode())
        if error:
            argument["error"] = [error[0].value, *error[1:]]
        if retry_after_seconds is not None:
            argument["retry_after_ms"] = milliseconds(retry_after_seconds)
        ended, clearances = ended_at or time.monotonic(), self._clearances
        if retry_after_seconds:
            clearances.report_wait(lease, ended, retry_after_seconds)
        is_urgent = failed or retry_after_seconds or lease.at_once
        if is_urgent or not ended_at or lease.pause_ms < _LONG_PAUSE_MS:
            [waits] = await self._release(lease.partition, [(argument, ended_at)])
        else:
            waits = await self._releases[lease.partition].call((argument, ended_at))
        clearances.report_end(lease, ended, response_seconds, *waits)
        if retry_after_seconds:
            await clearances.flush()

    async def slow_down(self, address: str) -> None:
        """Lower the rate of an IP address for a while."""
        self._clearances.slow_down(address)
        await self._clearances.flush()

    async def hold(self, leases: Iterable[UrlLease]) -> None:
        """Give released URLs another lease's time before they count as unacknowledged."""
        calls = (
            self.call(_HOLD, at, {"lease_ms": self._lease_ms, "tokens": tokens})
            for at, tokens in packing.batches((each.partition, each.token) for each in leases)
        )
        await asyncio.gather(*calls)

    async def ack(self, acks: Sequence[Ack]) -> set[bytes]:
        """End leases. Returns the tokens that had not expired."""
        accepted: set[bytes] = set()
        outage_at = (self.connection.troubled_at or float("-inf")) + self.config.lease_seconds

        async def send(partition: int, batch: list[Ack]) -> None:
            fields = [
                packing.ack_fields(a, after_outage=outage_at > a.lease.deadline) for a in batch
            ]
            answer = await self.change(_ACK, partition, {"acks": fields})
            tokens = (ack.lease.token for ack in batch)
            accepted.update(itertools.compress(tokens, answer[b"accepted"]))

        for ack in acks:
            self._clearances.give_back(ack.lease, asked=ack.asked)
        calls = (send(*call) for call in packing.batches((a.lease.partition, a) for a in acks))
        await asyncio.gather(self._clearances.flush(), *calls)
        return accepted

    async def store_robots(self, origin: Url, robots: RobotsFile | Outcome | None) -> WaitingSeeds:
        """Record an origin's rules; or why it must not be contacted; or None, for a failure."""
        place = self.locator.place(origin)
        argument: dict[str, Any] = {"host": place.host, "origin": place.origin}
        if isinstance(robots, Outcome):
            argument |= {"version": robots.value, "rules": "", "denial": robots.value}
        elif robots:
            argument |= {
                "version": xxh3_64_digest(robots.rules.encode()),
                "rules": robots.rules,
                "delay_ms": milliseconds(robots.crawl_delay_seconds),
                "no_sitemap": not robots.sitemaps,
            }
        answer = await self.change(_STORE_ROBOTS, place.partition, argument, replicated=True)
        if argument.get("delay_ms"):
            self._clearances.report_pause(origin, answer[b"partition_id"], answer[b"pause_ms"])
            await self._clearances.flush()
        urls = [full_url(place.host.encode(), short) for short in answer.get(b"seeds", ())]
        return WaitingSeeds(urls, b"bare" in answer)

    async def robots_rules(self, address: Url) -> tuple[bytes, str]:
        """The version and the rules that are stored for an address's origin."""
        place = self.locator.place(address)
        argument = {"host": place.host, "origin": place.origin}
        version, rules = await self.call(_READ_ROBOTS, place.partition, argument)
        return version or b"", (rules or b"").decode()

    async def next_request(self, address: Url) -> bytes | None:
        """The stored request that is first in the queue of an address's host."""
        place = self.locator.place(address)
        return await self.call(_NEXT_REQUEST, place.partition, place.host) or None

    async def look_up(self, reference: bytes) -> UrlRecord | None:
        partition, key = int.from_bytes(reference[:2]), reference[2:]
        found = await self.call(_LOOK_UP, partition, key)
        if isinstance(found, bool):
            row = self.disk and await self.disk.find(partition, key, in_outbox=found)
            return UrlRecord(row.url, *row.visit()) if row and row.record else None
        outcome = found.get(b"outcome", b"").decode() or None
        url = full_url(found[b"host"], found[b"short"])
        return UrlRecord(url, outcome, found.get(b"memory"), b"settled" in found)

    async def referrer_url(self, lease: UrlLease) -> str | None:
        """Remembered for a while, since the links of one page tend to be leased together."""
        reference = lease.referrer
        if lease.referrer_url or not reference:
            return lease.referrer_url
        url = self._referrers.pop(reference, None)
        if url is None and (record := await self.look_up(reference)):
            url = record.url
        if url:
            self._referrers[reference] = url
            if len(self._referrers) > _REFERRERS_KEPT:
                self._referrers.popitem(last=False)
        return url

    async def survey(
        self, partitions: Sequence[int] | None = None, *, due_by: float | None = None
    ) -> Survey:
        """Raises Unavailable."""
        partitions = partitions or self.partitions
        argument = {"due_by": due_by and milliseconds(due_by)}
        answers = await asyncio.gather(
            *(self.connection.run(_SURVEY, self._tags[n], argument) for n in partitions)
        )
        survey = dict(zip(partitions, answers, strict=True))
        for partition, answer in survey.items():
            if self.disk and answer[b"due_on_disk"]:
                answer[b"overdue"] += await self.disk.count_due(partition, answer[b"due_on_disk"])
        return packing.read_survey(survey)

    async def settle(self, partitions: Sequence[int] | None = None) -> None:
        """Move to the database what belongs there, and carry out orders. Raises Unavailable."""
        if self.mover:
            await asyncio.gather(*map(self.mover.settle, partitions or self.partitions))

    async def move_if_wanted(self) -> None:
        """For a process that runs no mover, and adds much. Workers do what it cannot."""
        if self.mover:
            with contextlib.suppress(DatabaseUnavailable):
                await self.mover.run_wanted()

    async def recheck_held_hosts(self) -> None:
        """Have hosts that a block or a budget stopped checked again."""

        async def recheck(partition: int) -> None:
            cursor = await self.call(_RECHECK, partition, "0")
            while cursor != b"0":
                cursor = await self.call(_RECHECK, partition, cursor)
            self.on_work(partition, 0)

        await asyncio.gather(*map(recheck, self.partitions))

    async def give_up_on_failing_hosts(self) -> int:
        """Stop waiting for hosts that are down, have no address or give no robots.txt.

        Until such a host would be tried again, its waiting URLs are leased at once, with a
        `denial`, up to the first whose origin can be asked. Returns the number of hosts that this
        call gave up.
        """

        async def give_up(partition: int) -> int:
            cursor, hosts = b"0", 0
            while True:
                answer = await self.change(_GIVE_UP, partition, cursor)
                cursor, hosts = answer[b"cursor"], hosts + int(answer[b"hosts"])
                if cursor == b"0":
                    return hosts

        return sum(await asyncio.gather(*map(give_up, self.partitions)))

    async def forget_file(self, file: str) -> None:
        """A spool file is stored, so its pages can no longer be lost."""
        await self.everywhere(_FORGET_FILE, file)

    async def refetch_file(self, file: str) -> int:
        """Queue the pages of a lost spool file again, and count them."""
        pages = 0
        for partition in self.partitions:
            while queued := await self.call(_REFETCH_FILE, partition, file, replicated=True):
                pages += queued
                self.on_work(partition, 0)
        return pages

    async def call(
        self, script: Script, partition: int, argument: Any, *, replicated: bool = False
    ) -> Any:
        tag = self._tags[partition]
        return await self.connection.run_with_retry(script, tag, argument, replicated=replicated)

    async def change(
        self, script: Script, partition: int, argument: Any, *, replicated: bool = False
    ) -> Any:
        """Call a script whose result says, as `wait_ms`, when the partition has work."""
        answer = await self.call(script, partition, argument, replicated=replicated)
        self.on_work(partition, self._seconds_to_ask(partition, answer[b"wait_ms"]))
        self._note_moves(partition, answer)
        return answer

    async def everywhere(
        self, script: Script, argument: Any, *, replicated: bool = False
    ) -> list[Any]:
        calls = (self.call(script, n, argument, replicated=replicated) for n in self.partitions)
        return await asyncio.gather(*calls)

    async def _release(
        self, partition: int, releases: list[tuple[dict[str, Any], float | None]]
    ) -> list[tuple[int, int]]:
        """Each comes with the end of its request. Returns its host's pause and back-off, in ms."""
        now = time.monotonic()
        for fields, ended_at in releases:
            fields["ago_ms"] = int((now - ended_at) * 1000) if ended_at else 0
        argument = {"lease_ms": self._lease_ms, "releases": [fields for fields, _ in releases]}
        return list((await self.change(_RELEASE, partition, argument, replicated=True))[b"waits"])

    def _note_moves(self, partition: int, answer: Mapping[bytes, Any]) -> None:
        if self.mover and answer.get(b"move_ms") == 0:
            self.mover.want(partition)
        elif b"move_ms" in answer and not self.mover:
            raise SetupError(
                f"The crawl '{self.keys.name}' has been given a database since this process "
                "joined it; start it again with the workers' FRONTIER_DB."
            )

    async def _note_loaded(self, partition: int, answer: Mapping[bytes, Any]) -> None:
        self.on_work(partition, self._seconds_to_ask(partition, answer[b"wait_ms"]))
        await self._mark_partial([answer])

    def _seconds_to_ask(self, partition: int, wait_ms: float) -> float:
        """Part of a wait passes while the answer comes here and the next call goes there."""
        travel = self.connection.round_trip_seconds(self._tags[partition]) - _EARLY_MARGIN_SECONDS
        return max(0.0, wait_ms / 1000 - max(0.0, travel))

    async def _refuse_other_sites(
        self, groups: list[packing.LinkGroup], verdicts: Counter[str]
    ) -> list[packing.LinkGroup]:
        """Returns the rest. Most links to other domains would need a call just to be refused."""
        kept = [group for group in groups if not group.is_foreign]
        foreign = [group for group in groups if group.is_foreign]
        for start in range(0, len(foreign), packing.LINKS_A_CALL):
            some, sites = foreign[start : start + packing.LINKS_A_CALL], list[str | int]()
            for _, place, members, _ in some:
                sites += (self._tags[place.partition], place.domain, place.hostname, len(members))
            refused = await self.call(_REFUSE_SITES, some[0].place.partition, sites)
            for group, is_refused in zip(some, refused, strict=True):
                if is_refused:
                    verdicts["out-of-scope"] += len(group.members)
                else:
                    kept.append(group)
        return kept

    async def _admit(self, script: Script, calls: list[tuple[int, dict[str, Any]]]) -> list[Any]:
        # Replicated, or a page's ack could survive on one shard while its links vanish on another.
        floor = {"min_importance": self.min_importance}
        answers = await asyncio.gather(
            *(self.change(script, at, argument | floor, replicated=True) for at, argument in calls)
        )
        await self._mark_partial(answers)
        return answers

    async def _mark_partial(self, answers: Iterable[Mapping[bytes, Any]]) -> None:
        cut = {page for answer in answers for page in answer.get(b"partial", ())}
        batches = packing.batches((int.from_bytes(page[:2]), page) for page in cut)
        marks = (self.call(_MARK_PARTIAL, at, pages, replicated=True) for at, pages in batches)
        await asyncio.gather(*marks)
