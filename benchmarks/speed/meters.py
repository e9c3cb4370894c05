"""Readings of other processes."""

import os
from pathlib import Path

import redis

from crawler_project.testing import wait_until


def cpu_seconds(pid: int) -> float:
    """User and system time, of all threads and of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def runnable_seconds(pid: int) -> float:
    """The time for which the main thread ran or waited for a core."""
    running, waiting, _ = Path(f"/proc/{pid}/schedstat").read_text().split()
    return (int(running) + int(waiting)) / 1e9


def megabytes(pid: int, *, peak: bool = False) -> float:
    """Resident memory."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / 1e6


def redis_bytes(client: redis.Redis) -> int:
    """What Redis has allocated, less its clients' buffers and the scripts' texts."""
    wait_until(lambda: not client.info("memory")["lazyfree_pending_objects"])
    memory = client.info("memory")
    buffers = sum(int(each["tot-mem"]) for each in client.client_list())
    return memory["used_memory"] - buffers - memory["used_memory_scripts"]
