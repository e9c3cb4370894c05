"""Is a page that is refused gone, or have we been locked out of its host? See docs/logins.md."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from crawler_project.policy.login_urls import logs_in
from crawler_project.policy.masking import password_inputs

LONG_STREAK = 10
_SHORT_STREAK = 3  # a session may expire at any time, so a host with credentials is tested sooner
_MAX_LOGIN_CHARACTERS = 1000
_BARE_CHARACTERS, _BARE_LINKS = 200, 5
_LOGIN_TITLE = re.compile(
    r"\b(?:log ?-?(?:in|on)|sign ?-?(?:in|on)|denied|unauthori[sz]ed|authenticat|anmeld|connexion"
    r"|inloggen|iniciar sesi|accedi|entrar\b|вход)|登录|ログイン|로그인",
    re.IGNORECASE,
)

# "count": towards the page's withdrawal. "spare": it does not count. "later": visit the page again
# after the host's others. "test": ask for a page that has opened, and judge anew. "withdraw": now.
# "lock-origin": this is a login, and the host whose redirect led to it has locked us out.
Judgement = Literal["count", "spare", "later", "test", "lock", "lock-origin", "withdraw"]


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """One answer that turned us away, or a redirect that may."""

    is_sure: bool  # a 401, a 403, a login page, or a redirect to another site's login
    names_login: bool  # a 401, a login page, or a redirect to a URL that says so
    goes_on: bool = False  # its redirect is followed, and may yet lead back
    has_credentials: bool = False
    has_witness: bool = False  # a page of the host that opened lately can be asked again
    would_withdraw: bool = False
    last_visit_at: float = 0.0
    is_first_attempt: bool = True


@dataclass(frozen=True, kw_only=True)
class HostRefusals:
    """What the frontier knows of the host, this refusal included."""

    pages: int  # that had been fetched before the refusals began
    refused: int  # of the pages that we have, those whose latest visit was refused
    streak: int  # different URLs refused since a page last opened
    streak_refused: int  # of those, the pages that we have
    opened_at: float = 0.0  # when a page last did, if that was since the refusals began
    is_sure: bool = False  # some refusal was
    has_seed: bool = False  # among the streak
    was_refused: bool = False  # this page, at its last visit
    is_testing: bool = False
    has_failed_test: bool = False
    is_drained: bool = False  # no other URL waits
    is_locked: bool = False
    is_closed: bool = False  # says an operator


def judge_refusal(refusal: Refusal, host: HostRefusals) -> Judgement:
    if host.is_closed:
        return "withdraw"
    if host.is_locked:
        return "lock"
    # The login page is fetched once, and that may be before most of the redirects to it.
    is_borne_out = host.is_sure or host.was_refused or host.streak >= LONG_STREAK
    if not (refusal.is_sure or (refusal.names_login and is_borne_out)):
        # A redirect alone locks nobody out. It withdraws, unless the host's others led to a login.
        return _for_page(refusal, host) if host.is_sure or refusal.names_login else "count"
    return _for_host(refusal, host) or _for_page(refusal, host)


def _for_host(refusal: Refusal, host: HostRefusals) -> Judgement | None:
    is_member = refusal.has_credentials
    is_most = 2 * host.refused > host.pages and host.refused >= (1 if is_member else 2)
    if is_most or host.has_failed_test:
        return "lock"
    is_over = host.is_drained and not refusal.goes_on
    is_long = host.streak >= LONG_STREAK
    if is_member and refusal.names_login and host.streak > host.pages and (is_long or is_over):
        return "lock"  # only what is public has ever opened
    is_suspect = is_long or (is_over and (is_member or (host.has_seed and host.streak > 1)))
    is_early = is_member and host.streak >= _SHORT_STREAK and host.pages >= LONG_STREAK
    if host.is_testing:
        return None
    if refusal.has_witness:
        return "test" if is_suspect or is_early else None
    has_lost_much = host.streak_refused >= LONG_STREAK
    has_lost_seed = host.has_seed and (is_member or host.streak_refused > 1)
    return "lock" if is_suspect and (has_lost_much or has_lost_seed) else None


def _for_page(refusal: Refusal, host: HostRefusals) -> Judgement:
    """A page is withdrawn once it is known that the host's others still open."""
    if not refusal.would_withdraw:
        return "count"
    if not host.was_refused:  # its last refusal was part of a lock-out that has ended
        return "spare"
    if host.opened_at > refusal.last_visit_at:
        return "count"
    if refusal.is_first_attempt and not host.is_drained:
        return "later"
    return "count" if host.refused == 1 else "spare"


def is_login_page(
    url: str, body: bytes, title: str, text: str, links: int, *, was_sent_here: bool
) -> bool:
    """Many real pages have a login box, so a password field alone proves nothing."""
    if len(text) > _MAX_LOGIN_CHARACTERS:
        return False
    if was_sent_here and logs_in(url):  # its form may be made by a script, or ask for a name first
        return True
    is_bare = len(text) <= _BARE_CHARACTERS and links <= _BARE_LINKS
    says_so = is_bare or logs_in(url) or _LOGIN_TITLE.search(f"{title}\n{text[:100]}")
    return bool(says_so and password_inputs(body))
