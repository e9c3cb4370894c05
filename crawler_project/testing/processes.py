"""Child processes that cannot outlive the test that started them, and waiting for them."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Generous, because it only matters on a machine that is short of CPU.
PATIENCE_SECONDS = 60.0

_ports_handed_out: set[int] = set()


def free_port() -> int:
    """A TCP port that is free on 127.0.0.1 now, and that this process was not given before."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _ports_handed_out:
            if len(_ports_handed_out) > 1000:
                _ports_handed_out.clear()
            _ports_handed_out.add(port)
            return port


def wait_until(
    condition: Callable[[], T | None], what: str = "", seconds: float = PATIENCE_SECONDS
) -> T:
    """The first true value of `condition`; TimeoutError, naming `what`, if none comes."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} s for {what or condition}")
        time.sleep(0.02)
    return value


class Child:
    """A process in a group of its own, which is killed when this process ends in any way.

    A shell blocks on a pipe from us and kills the group if the pipe closes unannounced. Unlike
    Linux's parent-death signal, that is portable and does not depend on the starting thread.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        stdout: Path,
        stderr: Path | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        with stdout.open("ab") as out, (stderr or stdout).open("ab") as err:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        self.pid = self._process.pid
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", 'read _ || kill -s KILL -- "-$0"', str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def poll(self) -> int | None:
        """The exit status, or None while the process runs."""
        status = self._process.poll()
        if status is not None and self._tether.returncode is None:
            self._tether.communicate(b"\n")
        return status

    def wait(self, seconds: float = PATIENCE_SECONDS) -> int:
        """The exit status; subprocess.TimeoutExpired if the process is still running."""
        status = self._process.wait(seconds)
        self.poll()
        return status

    def signal(self, number: int) -> None:
        """Signal the whole group, as a terminal does."""
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.wait()
