"""Finds a Redis server to run."""

import shutil

from crawler_project.errors import SetupError


def find_redis_binary() -> str:
    """The path of redis-server or valkey-server."""
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    if found is None:
        raise SetupError("No Redis server is installed: install redis-server 7+, or set REDIS_URL.")
    return found
