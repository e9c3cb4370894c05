"""What a URL's own words say: that it logs in, or out."""

from __future__ import annotations

import re
from urllib.parse import unquote

# As WordPress, MediaWiki, Joomla, WooCommerce, PrestaShop and Spring spell it.
_PREFIX = r"wp-|(?:user|do|customer|my)[_.-]?|j_spring_security_"


def _naming(words: str) -> re.Pattern[str]:
    """A whole path segment, parameter name or value: `/logout.php`, but not `/how-to-logout`."""
    return re.compile(rf"[/?&=:;](?:{_PREFIX})?(?:{words})(?:\.[a-z]{{2,6}})?(?:\Z|[/?&=;])", re.I)


_OUT = _naming(
    r"log[_-]?(?:out|off)|sign[_-]?(?:out|off)|end[_-]?session|abmelden|d[eé]connexion"
    r"|cerrar[_-]?sesi[oó]n|uitloggen"
)
LOGIN_WORDS = re.compile(
    r"log[_-]?(?:in|on)|sign[_-]?(?:in|on)|sessions?/new|anmelden|connexion|inloggen", re.I
)
_IN = _naming(LOGIN_WORDS.pattern)


def logs_out(url: str) -> bool:
    return bool(_OUT.search(_after_host(url)))


def logs_in(url: str) -> bool:
    return bool(_IN.search(_after_host(url)))


def _after_host(url: str) -> str:
    return "/" + unquote(url.split("/", 3)[-1])
