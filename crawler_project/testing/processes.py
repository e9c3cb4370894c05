"""Child processes that cannot outlive the test that started them, and waiting for them."""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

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


class Closing:
    """Closes at the end of a `with` block."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Service(Closing):
    """Starts on entering a `with` block, and leaves nothing behind if that fails."""

    def start(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self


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
        user: pwd.struct_passwd | None = None,
    ) -> None:
        with stdout.open("ab") as out, (stderr or stdout).open("ab") as err:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=cwd,
                env=env,
                user=user.pw_uid if user else None,
                group=user.pw_gid if user else None,
                extra_groups=[] if user else None,
                start_new_session=True,
            )
        self.pid = self._process.pid
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", 'read _ || kill -s KILL -- "-$0"', str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def running(self) -> bool:
        return self.poll() is None

    def poll(self) -> int | None:
        """The exit status, or None while the process runs."""
        status = self._process.poll()
        if status is not None and self._watchdog.returncode is None:
            self._watchdog.communicate(b"\n")
        return status

    def wait(self, seconds: float = PATIENCE_SECONDS) -> int:
        """The exit status; subprocess.TimeoutExpired if the process is still running."""
        status = self._process.wait(seconds)
        self.poll()
        return status

    def signal(self, number: int) -> None:
        """Signal the whole group, as a terminal does."""
        if self.running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        """kill -9 the process and its group."""
        self.signal(signal.SIGKILL)
        self.wait()


class ServerProcess(Service):
    """After a stop it starts again on the same port. Without `folder`, it gets a temporary one."""

    _user: pwd.struct_passwd | None = None  # who runs the server, if we do not
    _ready_line = "ready to accept connections"

    def __init__(self, folder: Path | None = None) -> None:
        self._is_temporary = folder is None
        self.folder = Path(folder or tempfile.mkdtemp(prefix="practice-server-"))
        self.port = free_port()
        self._child: Child | None = None

    def _command(self) -> list[str]:
        raise NotImplementedError

    def _is_ready(self) -> bool:
        # The log, unlike a probe, needs no password and cannot come from another server.
        return self._ready_line in self.log.lower()

    def _choose_ports(self) -> None:
        self.port = free_port()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    @property
    def pid(self) -> int:
        if self._child is None:
            raise RuntimeError("The server has not been started")
        return self._child.pid

    @property
    def log(self) -> str:
        return (self.folder / "server.log").read_text(errors="replace")

    def start(self) -> None:
        """Return once the server answers."""
        if self.running:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        first_start = self._child is None
        for _ in range(20):
            log = self.folder / "server.log"
            log.write_bytes(b"")
            self._child = Child(self._command(), stdout=log, cwd=self.folder, user=self._user)
            wait_until(lambda: not self.running or self._is_ready(), "the server to answer")
            if self.running:
                return
            # Another process may take a free port before the server binds it.
            if "in use" not in self.log:
                break
            if first_start:
                self._choose_ports()
        raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log[-2000:]}")

    def stop(self) -> None:
        """A clean shutdown."""
        self._end(signal.SIGTERM)

    def _end(self, number: int) -> None:
        if self._child is not None:
            self._child.signal(signal.SIGCONT)
            self._child.signal(number)
            self._child.wait()

    def kill(self) -> None:
        """A crash."""
        if self._child is not None:
            self._child.kill()

    def freeze(self) -> None:
        """Keep connections open and answer nothing, until `thaw`."""
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def close(self) -> None:
        self.kill()
        if self._is_temporary:
            shutil.rmtree(self.folder, ignore_errors=True)
