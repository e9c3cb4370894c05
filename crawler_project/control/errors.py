"""How an operation declines. Each message is one line, fit for a terminal or an HTTP answer."""

from __future__ import annotations

from redis.exceptions import ResponseError

from crawler_project.errors import SetupError


class BadInput(SetupError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class NotFound(SetupError):
    """The host, URL or page is not in this crawl."""


class NoCrawl(NotFound):
    """Redis holds no crawl of this name."""


def redis_trouble(error: Exception) -> str:
    cause = " ".join(str(error).split()).rstrip(".")
    if not isinstance(error, ResponseError):
        return f"Redis does not answer ({cause}); try again when it is back."
    if "VANISHED" in cause:
        return "The crawl is being created or removed just now; try again."
    return f"Redis refused the call ({cause})."
