"""`scrapy frontier verify`: the frontier's invariants, and the captures that its records name."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from crawler_project.control.cli.text import show
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.session import CrawlHandle, Session
from crawler_project.control.verify_archive import ArchiveCheck
from crawler_project.frontier.operator.verify import Findings, PartitionCheck
from crawler_project.parse.printable import printable

RULES = {
    "partition-lost": "Redis does not have the partition",
    "unreadable": "a key holds what no release of this crawler wrote",
    "queue-length": "a host's queue does not have the length that the host counts",
    "host-unscheduled": "a host has URLs, and will never get a turn",
    "host-misplaced": "a host is scheduled twice, or while it is leased",
    "host-stuck": "a host waits for a lease that does not exist",
    "second-lease": "a URL is being fetched without holding its host",
    "no-deadline": "a lease can never expire",
    "no-job": "a deadline belongs to no lease",
    "no-record": "a leased or due URL has no record that says so",
    "no-source": "a waiting link has lost its depth and referrer",
    "queued-twice": "a URL is in a queue, and its record has it elsewhere",
    "in-both-tiers": "a URL is in Redis, and the database also has it as its own",
    "database-behind": "the database has lost URLs that Redis moved to it",
    "not-seen": "an admitted URL is not in the seen set",
    "url-dropped": "an admitted URL is not waiting or leased, and has no outcome",
    "revisit-dropped": "a URL's revisit is not in the calendar",
    "wrong-total": "a partition's counter differs from what it holds",
    "capture-missing": "a record points to a capture that the store does not have",
    "capture-damaged": "a capture does not match its checksum, its digest or its record",
    "feed-damaged": "a file's feed entries are missing or damaged",
}


@verb(
    option(
        "--no-archive",
        action="store_true",
        help="check the frontier alone, and read no stored file",
    )
)
async def verify_verb(session: Session, options: argparse.Namespace) -> int:
    findings = await verify(await session.crawl(), archive=not options.no_archive)
    show(options, {"ok": not findings.broken, **asdict(findings)}, describe(findings))
    return 1 if findings.broken else 0


async def verify(crawl: CrawlHandle, *, archive: bool = True) -> Findings:
    """Changes nothing, and is safe on a running crawl."""
    findings = Findings()
    files = ArchiveCheck(crawl, findings) if archive else None
    for partition in crawl.frontier.partitions:
        await PartitionCheck(crawl.frontier, partition, findings).run(
            files.check if files else None
        )
    if files:
        await files.check_feed()
    return findings


def describe(findings: Findings) -> str:
    checked = ", ".join(f"{count:,} {what}" for what, count in findings.checked.items())
    lines = [f"Checked {checked}."]
    lines += [f"Not checked: {count:,} {what}." for what, count in findings.skipped.items()]
    for rule, count in findings.broken.items():
        lines.append(f"{rule} ({count:,}): {RULES[rule]}")
        lines += [f"  {printable(example)}" for example in findings.examples[rule]]
    total = sum(findings.broken.values())
    return "\n".join([*lines, f"Problems: {total:,}." if total else "No problems."])
