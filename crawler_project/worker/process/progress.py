"""The progress line and the closing summary, as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from crawler_project.frontier.costs import Cause, Cost
from crawler_project.frontier.messages import Survey, counts_under
from crawler_project.parse.printable import printable
from crawler_project.policy.outcomes import SUCCESSES
from crawler_project.policy.run_verdict import Verdict

# Why a host's URLs are left for a later run.
PARKED_REASONS = {
    "errors": "backed off after errors",
    "no-such-host": "whose name does not resolve",
    "robots-unavailable": "whose robots.txt cannot be fetched",
    "robots-redirect": "whose robots.txt has moved to a host that does not answer",
    "long-wait": "asking for a wait of over 15 minutes",
    "locked-out": "with a lock-out",
    "locked-out-linked": "with a lock-out, that only links have led to",
    "no-credentials": "whose credentials no running worker has",
    "blocked": "blocked by an operator",
    "host-budget": "over the page budget of a host",
    "trap-lowered": "whose budget the trap rules lowered",
    "domain-allowance": "over the allowance of a domain that few link to",
    "crawl-budget": "beyond BUDGET_PAGES",
}
# For each cause: what is counted, what became of it, and the words before its `undo`.
_COST_WORDS: dict[Cause, tuple[str, str, str]] = {
    "closed": ("URL", "closed by the trap rules", "to fetch them, `reopen` the host, or for good:"),
    "lowered": ("URL", "beyond a budget that the trap rules lowered", "to fetch them:"),
    "duplicate": ("page", "not handed on, as duplicates", "to hand them on:"),
    "challenge": (
        "URL",
        "answered with a bot challenge",
        "ask the site for access, or sign requests (CRAWL_SIGNING_KEY); if mistaken:",
    ),
    "purpose": ("page", "not handed on, as they refuse CRAWL_PURPOSE", "for another use, change"),
    "nofollow": ("link", "marked nofollow", "to follow them:"),
    "javascript": ("page", "in need of JavaScript", "to render them:"),
    "render": ("page", "rendered only in part", "for the causes:"),
    "unmatched": ("page", "where PAGE_CONTENT matches nothing", "their text is a guess; check it:"),
    "cut-short": ("page", "parsed only in part", "the archive has the bodies:"),
}
_COSTS_SHOWN = 3  # for each cause
_REMOVED = "the crawl's data; set CRAWL_DIR to keep it, for a resume and for `scrapy frontier`"


def duration(seconds: float) -> str:
    whole = round(seconds)
    if whole < 60:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min {whole % 60} s"
    if whole < 48 * 3600:
        return f"{whole // 3600} h {whole % 3600 // 60} min"
    return f"{whole // 86_400:,} days"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda each: -each[1])
    return ", ".join(f"{number:,} {name}" for name, number in ranked)


def refused_links(survey: Survey, totals: Mapping[str, int]) -> dict[str, int]:
    """By rule, whether Redis refused them or a worker did before."""
    refused = Counter(survey.under("refused")) + Counter(counts_under(totals, "refused"))
    return dict(refused.most_common())


def outcome_rows(
    outcomes: Mapping[str, int], guessed: Mapping[str, int], requisites: Mapping[str, int]
) -> dict[str, list[str]]:
    """Attempts at requisites, and at sitemaps that we only guessed, stand apart from the rest."""
    rest, besides = Counter(outcomes) - Counter(guessed) - Counter(requisites), []
    if guessed:
        tries, found = sum(guessed.values()), sum(guessed.get(each, 0) for each in SUCCESSES)
        besides.append(f"{counted(tries, 'attempt')} at /sitemap.xml, {found:,} with success")
    if requisites:
        besides.append(f"{listed(requisites)} (requisites)")
    return {"Outcomes": [listed(rest)] if rest else [], "Besides": besides}


def cost_lines(costs: Sequence[Cost]) -> list[str]:
    """The highest costs of each cause, and under them what undoes them."""
    lines: list[str] = []
    for cause, (noun, fate, advice) in _COST_WORDS.items():
        cures: dict[str, list[Cost]] = {}
        for cost in [each for each in costs if each.cause == cause][:_COSTS_SHOWN]:
            cures.setdefault(cost.undo, []).append(cost)
        for undo, some in cures.items():
            lines += [f"{counted(c.pages, noun)} {fate}: {c.where}" for c in some]
            lines.append(f"  {advice} {undo}")
    return list(map(printable, lines))


def progress_line(
    survey: Survey,
    pages: int,
    pages_per_second: float,
    *,
    starved: bool,
    trouble: str,
    seeds: int | None,
) -> str:
    """Of the run, over all workers. `seeds`: how many are loaded, while more are to come."""
    waiting = survey.waiting + survey.revisit_backlog
    to_go = waiting - sum(survey.under("parked-urls").values())
    parts = [counted(pages, "page"), f"{pages_per_second:,.1f}/s", f"{waiting:,} waiting"]
    if seeds is not None:
        parts.append(f"{counted(seeds, 'seed')} loaded so far")
    elif to_go > 0 and pages_per_second > 0:
        seconds = max(to_go / pages_per_second, survey.longest_queue_seconds)
        parts.append(f"{duration(seconds)} left or more")
    if trouble:
        parts.append(f"waiting: {trouble}")
    elif survey.paused:
        parts.append("paused by an operator")
    elif survey.quiet_seconds:
        parts.append(f"Redis changed, so hosts rest for {duration(survey.quiet_seconds)}")
    elif starved and survey.limiting_host:
        host = printable(survey.limiting_host)
        parts.append(f"limited by politeness to {host} (DOWNLOAD_SLOTS, if it agrees to more)")
    elif starved and to_go > 0:
        hosts = max(1, survey.resting_hosts + survey.ready_hosts)
        parts.append(f"limited by politeness ({counted(hosts, 'host')})")
    return ", ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Summary:
    crawl: str
    finished: bool
    verdict: Verdict | None  # None if Redis did not answer
    seconds: float
    pages: int  # that this worker got
    # These three are the whole crawl's, as `status` has them. Without Redis, this worker's.
    outcomes: Mapping[str, int]
    refused: Mapping[str, int]
    costs: Sequence[Cost]
    failed_seeds: Sequence[str] = ()
    locked_hosts: Sequence[str] = ()
    gone: Mapping[str, str] = field(default_factory=dict)  # some of the run's, with their reasons
    survey: Survey | None  # None if Redis did not answer
    is_temporary: bool  # its CRAWL_DIR is removed as it ends
    archive: str | None  # None if there is none, or none that stays
    stored_files: int
    stored_bytes: int
    unstored_files: int  # in some worker's spool

    def text(self) -> str:
        rate = self.pages / max(self.seconds, 0.001)
        end = "finished" if self.finished else "stopped"
        end = "is incomplete" if self.verdict and self.verdict.is_short else end
        lines = [
            f"Crawl '{self.crawl}' {end}: "
            f"{counted(self.pages, 'page')} in {duration(self.seconds)} ({rate:,.1f} a second)."
        ]
        if self.survey and sum(self.outcomes.get(each, 0) for each in SUCCESSES) != self.pages:
            lines[0] += " The whole crawl, over all runs and workers:"
        apart = [
            self.survey.under(each) if self.survey else {} for each in ("guessed", "requisite")
        ]
        needed = self.survey.under("subrequest") if self.survey else {}
        changes = self.verdict.changes if self.verdict else {}
        changed = ", ".join(f"{number:,} {name}" for name, number in changes.items())
        rows = {
            **outcome_rows(self.outcomes, *apart),
            "Needed": [f"{listed(needed)} (scripts, data and the like)"] if needed else [],
            "Refused": [f"{listed(self.refused)} (links)"] if self.refused else [],
            "Withheld": cost_lines(self.costs),
            "Seeds": list(self.failed_seeds),
            "Left": self._left(),
            "Archive": self._archive(),
            "Removed": [_REMOVED] if self.is_temporary else [],
            "This run": [changed] if changed else [],
            "Gone": self._gone(changes.get("gone", 0)),
            "Verdict": self.verdict.lines if self.verdict else [],
        }
        for label, texts in rows.items():
            lines += [f"  {'' if n else label:<9} {text}" for n, text in enumerate(texts)]
        return "\n".join(lines)

    def _gone(self, pages: int) -> list[str]:
        lines = [printable(f"{url} ({reason})") for url, reason in self.gone.items()]
        if lines and (more := pages - len(lines)) > 0:
            lines.append(f"and {more:,} more, which `scrapy frontier export` lists")
        return lines

    def _left(self) -> list[str]:
        survey = self.survey
        if survey is None:
            return ["unknown: Redis does not answer"]
        hosts, urls = survey.under("parked-hosts"), survey.under("parked-urls")
        left = [
            f"{counted(number, 'URL')} on {counted(hosts[cause], 'host')} "
            + PARKED_REASONS.get(cause, cause)
            for cause, number in urls.items()
        ]
        if self.locked_hosts:
            left.append(f"locked-out: {', '.join(self.locked_hosts)}")
        # As the verdict has counted them, since other workers may still be at work.
        if waiting := (self.verdict or survey).left.get("waiting"):
            has_ended = self.finished or self.is_temporary
            then = " when the run ended" if has_ended else "; run the same command to go on"
            left.insert(0, f"{counted(waiting, 'URL')} waiting{then}")
        if due := survey.revisit_backlog - survey.counts.get("due", 0):
            left.append(f"{counted(due, 'revisit')} that came due during this run")
        return left or ["nothing"]

    def _archive(self) -> list[str]:
        if self.archive is None:
            return []
        size = f"{counted(self.stored_files, 'new file')}, {self.stored_bytes / 1e6:,.1f} MB"
        lines = [f"{self.archive} ({size})"]
        if self.unstored_files:
            lines.append(f"{counted(self.unstored_files, 'more file')} in workers' spools")
        return lines
