"""The verdict on a run: is its result whole? One pure function of the run's counts.

A count is named `family/cause`. Whatever drops a request, a link or an item adds to a count, and
names that count's class in `_CLASSES`. A count that is not named there makes the run short.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from crawler_project.items import Outcome
from crawler_project.policy import shapes
from crawler_project.policy.outcomes import HOST_FAILURES, SUCCESSES

EXIT_SHORT = 3
# A large crawl always meets a few pages that are made to pass any limit. Addresses that a limit has
# cut off make a run short if it happened to more than one in this many of its delivered requests.
RARE_CUTS = 1000


class Class(StrEnum):
    DELIVERED = "delivered"
    SITE = "site"  # the site's answer, or its absence
    CHOICE = "choice"  # the user's choice, or a named guess
    SHORT = "short"


@dataclass(frozen=True, kw_only=True)
class Run:
    """What the verdict needs to know besides the counts."""

    is_ordinary: bool  # the spider's, which should get all that plain Scrapy would give it
    ignores_robots: bool = False  # the project sets ROBOTSTXT_OBEY = False
    has_ended: bool = True  # false after a stop: what waits is then for the same command
    has_closed_itself: bool = False  # by CloseSpider: what waits is not wanted
    is_temporary: bool = False  # its data is removed as it ends, so no run follows


@dataclass(frozen=True)
class Verdict:
    classes: Mapping[Class, Mapping[str, int]]  # each count of the run lies in exactly one
    lines: list[str]  # the summary's last
    is_short: bool
    changes: Mapping[str, int] = field(default_factory=dict)  # pages: new, changed and gone

    @property
    def finish_reason(self) -> str:
        return "incomplete" if self.is_short else "finished"

    @property
    def is_resumable(self) -> bool:
        """The run is short of requests that the same command goes on with."""
        return any(name.startswith("left/") for name in self.classes[Class.SHORT])

    @property
    def left(self) -> dict[str, int]:
        """The URLs that are still in the frontier, by the cause."""
        counts = (each for some in self.classes.values() for each in some.items())
        return {name.removeprefix("left/"): n for name, n in counts if name.startswith("left/")}

    @property
    def exit_status(self) -> int:
        return EXIT_SHORT if self.is_short else 0


# What each family counts.
_NOUNS = {
    "ended": "request",  # that was sent, by its last outcome
    "unsent": "request",  # that ended without being sent
    "left": "URL",  # that is still in the frontier, by the reason
    "refused": "link",  # by the rule
    "items": "item",
    "copied": "shared object",  # of which a callback had only a copy
    "cut": "page",  # that was read only in part, by the limit
    "spool": "page",  # that was acknowledged, and is not in the store
    "earlier": "page",  # of an earlier crawl, that this one could neither find nor withdraw
}
_CHANGES = ("new", "changed", "gone")
_LABELS = {
    Class.DELIVERED: "delivered",
    Class.SITE: "redirected, refused or failed by their sites",
    Class.CHOICE: "left out by a choice or a named guess",
    Class.SHORT: "missing",
}

_SITE_OUTCOMES = HOST_FAILURES | {
    Outcome.REDIRECTED,
    Outcome.BAD_REDIRECT,
    Outcome.GONE,
    Outcome.CLIENT_ERROR,
    Outcome.LOGIN_PAGE,
    Outcome.DECODE_ERROR,
    Outcome.UNREADABLE,
    Outcome.ROBOTS_DENIED,
}
_CHOSEN_OUTCOMES = {
    Outcome.DUPLICATE,
    Outcome.TOO_LARGE,
    Outcome.REDIRECT_LIMIT,
    Outcome.SKIPPED_TYPE,
    Outcome.ADDRESS_REFUSED,
    Outcome.TRAP_CLOSED,
    Outcome.EXCLUDED,
    Outcome.IGNORED,
}
# Why a host is not asked: the causes of `left`, and of a download that could borrow no turn.
_HOST_IS_DOWN = ("errors", "no-such-host", "robots-unavailable", "robots-redirect", "long-wait")
_HOST_IS_HELD = ("blocked", "host-budget", "trap-lowered", "domain-allowance", "crawl-budget")
_LINK_RULES = (
    *("out-of-scope", "allow", "deny", "offsite", "spider", "not-followed", "nofollow", "excluded"),
    *("host-full", "displaced", "host-depth", "domain-hosts", "new-domains", "trap-closed"),
    *("redirect-limit", "nested-sitemap", "requisite-nesting", "not-fetchable", "unsupported"),
    *(rule.name for rule in shapes.RULES),
)
# Each of these has cost whole pages or files, which real sites have too: see RARE_CUTS.
_CUT_ADDRESSES = ("cut/links", "cut/requisites", "cut/sitemap")
_CUT_LINKS = ("refused/too-many-links", "refused/too-many-requisites", "refused/link-bytes")


def _named(family: str, causes: Iterable[str], class_: Class) -> dict[str, Class]:
    return {f"{family}/{cause}": class_ for cause in causes}


_CLASSES = {
    **_named("ended", SUCCESSES, Class.DELIVERED),
    **_named("ended", _SITE_OUTCOMES, Class.SITE),
    **_named("ended", _CHOSEN_OUTCOMES, Class.CHOICE),
    **_named("unsent", [*_SITE_OUTCOMES, *_HOST_IS_DOWN], Class.SITE),
    **_named("unsent", [*_CHOSEN_OUTCOMES, *_HOST_IS_HELD], Class.CHOICE),
    **_named("left", [*_HOST_IS_DOWN, "locked-out-linked"], Class.SITE),
    **_named("left", [*_HOST_IS_HELD, "waiting"], Class.CHOICE),
    **_named("refused", _LINK_RULES, Class.CHOICE),
    **_named("cut", ["page", "nesting", "scripts"], Class.CHOICE),
    "cut/damaged-sitemap": Class.SITE,
    **_named("ended", [Outcome.RENDER_CUT, Outcome.UNRENDERED], Class.CHOICE),
    **_named("ended", [Outcome.RENDER_REFUSED], Class.SITE),
    "earlier/undecided": Class.SITE,
}
# Of an ordinary spider's unsent requests, those that plain Scrapy would have failed or dropped too.
_UNSENT_IN_SCRAPY_TOO: dict[str, Class] = {
    Outcome.NO_SUCH_HOST: Class.SITE,
    Outcome.DNS_FAILED: Class.SITE,
    Outcome.CONNECT_FAILED: Class.SITE,
    Outcome.TLS_ERROR: Class.SITE,
    Outcome.ROBOTS_DENIED: Class.SITE,
    Outcome.IGNORED: Class.CHOICE,
    Outcome.EXCLUDED: Class.CHOICE,
    Outcome.PROCESSING_ERROR: Class.CHOICE,
}
# What is said of these counts in any class. Unless the run is short, it is then "nearly whole".
_NOTED_WORDS = {
    "cut/links": "with links beyond the limits of a page, which were not followed",
    "cut/requisites": "with requisites beyond the limits of a page, which were not fetched",
    "cut/sitemap": "with sitemap or feed entries beyond the limits, which were not read",
    "cut/damaged-sitemap": "with sitemap or feed entries that cannot be read, for damage",
    "cut/page": "with more markup or text than is read; `scrapy frontier get` gives the body",
    "cut/nesting": "at the end of too long a chain of sitemaps or requisites, taken for a trap",
    "cut/scripts": "read without the text and links that scripts may add; RENDER=auto or "
    "always renders them",
    "ended/render-cut": "whose rendering was cut short; `scrapy frontier log` says why",
    "ended/render-refused": "rendered without a script or data that was refused or failed; "
    "`scrapy frontier log` names it",
    "ended/unrendered": "left at their last rendered version; set RENDER=auto to update them",
    "earlier/undecided": "of the earlier crawl neither found nor withdrawn, since their sites were "
    "not crawled to the end; the next run looks again",
}
# What to say of a count that makes the run short: by its name, or else by its family.
_SHORT_WORDS = {
    **dict.fromkeys(_CUT_LINKS, "beyond the limits of their pages ({cause})"),
    "earlier/unchecked": "or more of the earlier crawl not checked for withdrawal; see the log, "
    "and run the same command",
    "refused/redis-memory": "refused, since Redis was near its memory limit; give it more, and "
    "run the same command",
    "unsent/robots-denied": "forbidden by robots.txt, which is obeyed whatever ROBOTSTXT_OBEY "
    "says; name hosts of your own in ROBOTSTXT_EXEMPT_HOSTS",
    "unsent/address-refused": "not sent to a private address; allow its network with "
    "CRAWL_ALLOWED_NETWORKS",
    "unsent/poison": "given up, since five workers died on each; `scrapy frontier retry` queues "
    "them again",
    "unsent/unreadable-request": "stored in a form that this spider cannot read; mend it, and run "
    "`scrapy frontier retry`",
    "items/unreachable": "in no feed: they lie in the CRAWL_DIR of a worker that has gone. "
    "`scrapy frontier export --items` writes them there; a shared CRAWL_DIR prevents this",
    "spool/stranded": "only in the spool of a worker that has gone; start a worker on its machine, "
    "or run the same command after WARC_ORPHAN_SECONDS, which fetches them again",
    "items/no-feed": "in no feed, since their workers had none; run the job again, with a feed "
    "for every worker",
    "left/locked-out": "left on seeds' hosts that have locked us out (locked-out); renew the "
    "credentials and run it again, or run `scrapy frontier access --closed HOST`",
    "left/no-credentials": "left on hosts that need credentials; run it again with them, or run "
    "`scrapy frontier access --public HOST`",
    "unsent/no-credentials": "not sent to hosts whose credentials this worker lacks",
    "unsent/worker-gone": "lost with the worker that had to keep them in its memory; run the "
    "job again",
    "copied/changed": "changed only in a copy, since the worker that held the original is gone; "
    "run the job again",
    "refused/unsupported": "refused, though plain Scrapy would have followed them: ftp:, file: "
    "or s3: from a page, or an overlong URL; see the log",
    "ended/processing-error": "lost to an error in the crawler or the spider; see the log",
    "unsent/processing-error": "lost to an error in a middleware; see the log",
    "unsent": "never sent, since the host or its robots.txt could not be asked ({cause}); a host "
    "in ROBOTSTXT_EXEMPT_HOSTS does not wait for its robots.txt",
    "left": "left in the frontier ({cause}); the same command goes on with them, and "
    "CRAWL_RERUN=fresh starts over",
}


def judge_run(counts: Mapping[str, int], run: Run) -> Verdict:
    classes: dict[Class, dict[str, int]] = {each: {} for each in Class}
    for name, number in sorted(counts.items(), key=lambda each: -each[1]):
        if number > 0 and name.partition("/")[0] in _NOUNS:
            classes[class_of(name, run)][name] = number
    short, delivered = classes[Class.SHORT], sum(classes[Class.DELIVERED].values())
    if RARE_CUTS * sum(short.get(name, 0) for name in _CUT_ADDRESSES) <= delivered:
        rare = [name for name in (*_CUT_ADDRESSES, *_CUT_LINKS) if name in short]
        classes[Class.CHOICE] |= {name: short.pop(name) for name in rare}
    noted = {name: counts[name] for name in _NOTED_WORDS if counts.get(name, 0) > 0}
    lines = [_headline("short" if short else "nearly whole" if noted else "whole", classes, run)]
    for name, number in (short | noted).items():
        family, _, cause = name.partition("/")
        words = (_SHORT_WORDS | _NOTED_WORDS).get(name)
        words = words or _SHORT_WORDS.get(family, "missing ({cause})")
        lines.append(f"{_sums({name: number})} {words.format(cause=cause)}")
    changes = (
        {} if run.is_ordinary else {each: counts.get(f"change/{each}", 0) for each in _CHANGES}
    )
    return Verdict(classes, lines, is_short=bool(short) and run.has_ended, changes=changes)


def _headline(state: str, classes: Mapping[Class, Mapping[str, int]], run: Run) -> str:
    groups = {_LABELS[each]: some for each, some in classes.items()}
    if not run.has_ended:  # then the URLs that are left are only put off
        state, chosen = f"stopped, {state} so far", classes[Class.CHOICE]
        left = {name: n for name, n in chosen.items() if name.startswith("left/")}
        groups[_LABELS[Class.CHOICE]] = {name: n for name, n in chosen.items() if name not in left}
        groups["not fetched" if run.is_temporary else "waiting for the next run"] = left
    sums = [f"{_sums(some)} {label}" for label, some in groups.items() if some]
    return f"{state}: {'; '.join(sums) or 'nothing to do'}"


def class_of(name: str, run: Run) -> Class:
    family, _, cause = name.partition("/")
    if family == "left" and (run.has_closed_itself or not run.has_ended):
        return Class.CHOICE
    if run.is_ordinary:
        if family == "left" or (cause == Outcome.ROBOTS_DENIED and run.ignores_robots):
            return Class.SHORT
        if name == "refused/unsupported":
            return Class.SHORT
        if family == "unsent":
            return _UNSENT_IN_SCRAPY_TOO.get(cause, Class.SHORT)
        if name == "ended/processing-error":  # its own callback has raised, as it would in Scrapy
            return Class.CHOICE
    return _CLASSES.get(name, Class.SHORT)


def _sums(counts: Mapping[str, int]) -> str:
    sums: Counter[str] = Counter()
    for name, number in counts.items():
        sums[_NOUNS[name.partition("/")[0]]] += number
    return " and ".join(f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in sums.items())
