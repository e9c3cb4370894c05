"""Several workers on this machine, started again when they crash."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from types import FrameType

from pydispatch import dispatcher
from scrapy.cmdline import execute

from crawler_project.policy.run_verdict import EXIT_SHORT
from crawler_project.scheduler.exits import worker_failed
from crawler_project.scheduler.jobs import STARTED_AT_VARIABLE

_POLL_SECONDS = 0.05
_FIRST_WAIT_SECONDS, _MAX_WAIT_SECONDS = 1.0, 30.0
_STABLE_SECONDS = 30.0  # a worker that lasted this long had started well
_MAX_FAILED_STARTS = 5
# A worker's exit status: unlike a failed start, it shows that the settings work.
_FAILED_AFTER_START = 75
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def work() -> None:
    """A worker's process: `scrapy`, stopped as by Ctrl-C when the supervisor's pipe closes."""

    def stop_at_end_of_input() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    failed = threading.Event()
    dispatcher.connect(lambda: failed.set(), worker_failed, weak=False)
    try:
        execute(["scrapy", *sys.argv[1:]])
    except SystemExit:
        if failed.is_set():
            sys.exit(_FAILED_AFTER_START)
        raise


@dataclass
class _Slot:
    number: int
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    start_at: float = 0.0
    early_exits: int = 0  # in a row
    failed_starts: int = 0  # those of them with an error status, not a signal
    status: int | None = None  # of its last process

    @property
    def has_ended(self) -> bool:
        """It saw the end of the run, whole or short."""
        return self.status in (0, EXIT_SHORT)


class Supervisor:
    def __init__(self, command: list[str], workers: int) -> None:
        self._command = command
        # A worker that is started again belongs to the same run, and never begins another.
        self._environment = os.environ | {STARTED_AT_VARIABLE: str(time.monotonic())}
        self._slots = [_Slot(number) for number in range(1, workers + 1)]
        self._stops_asked = 0
        self._has_worked = False
        self.restarts = 0

    def run(self) -> int:
        """Return when all workers have finished or been stopped, or none can start."""
        usual = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
        for number, handler in usual.items():
            if number != signal.SIGHUP or handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._on_signal)
        try:
            while not self._stops_asked:
                for slot in self._slots:
                    self._poll(slot)
                if all(slot.has_ended for slot in self._slots):
                    return max(slot.status or 0 for slot in self._slots)
                if self._none_can_run():
                    _log("No worker can run; mend what they report.")
                    return 1
                time.sleep(_POLL_SECONDS)
            return self._stop()
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._stops_asked += 1

    def _poll(self, slot: _Slot) -> None:
        now = time.monotonic()
        if slot.process is None:
            if not slot.has_ended and now >= slot.start_at and not self._awaits_others(slot):
                self._start(slot)
            return
        is_stable = _is_stable(slot)
        self._has_worked |= is_stable
        if (status := slot.process.poll()) is None:
            return
        _close_pipe(slot.process)
        slot.process, slot.status = None, status
        self._has_worked |= status <= 0 or status in (EXIT_SHORT, _FAILED_AFTER_START)
        if slot.has_ended:
            return
        slot.early_exits = 0 if is_stable else slot.early_exits + 1
        slot.failed_starts = 0 if is_stable or status < 0 else slot.failed_starts + 1
        wait_seconds = min(
            _FIRST_WAIT_SECONDS * 2 ** min(max(slot.early_exits - 1, 0), 10), _MAX_WAIT_SECONDS
        )
        slot.start_at = now + wait_seconds
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        then = "" if self._awaits_others(slot) else f"; it starts again in {wait_seconds:g} s"
        _log(f"Worker {slot.number} {how}{then}.")

    def _start(self, slot: _Slot) -> None:
        # In a session of its own: a terminal's Ctrl-C and ours would be two, which force a stop.
        # Its output goes to standard error, which leaves standard output to --json.
        slot.process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=self._environment,
            start_new_session=True,
        )
        self.restarts += slot.status is not None
        slot.started_at, slot.status = time.monotonic(), None
        _log(f"Worker {slot.number} has process id {slot.process.pid}.")

    def _has_given_up(self, slot: _Slot) -> bool:
        """Settings that never worked are not tried twice; an outage gets some time to pass."""
        return slot.failed_starts >= (_MAX_FAILED_STARTS if self._has_worked else 1)

    def _awaits_others(self, slot: _Slot) -> bool:
        """It tries again only once another worker shows that the crawl can run."""
        return self._has_given_up(slot) and not any(map(_is_stable, self._slots))

    def _none_can_run(self) -> bool:
        return all(
            slot.process is None and (slot.has_ended or self._has_given_up(slot))
            for slot in self._slots
        )

    def _stop(self) -> int:
        processes = [slot.process for slot in self._slots if slot.process]
        _log("Stopping the workers. Press Ctrl-C again to kill them.")
        for process in processes:
            _close_pipe(process)
        while any(process.poll() is None for process in processes):
            if self._stops_asked > 1:
                for process in processes:
                    process.kill()
            time.sleep(_POLL_SECONDS)
        # One that was still starting has no handler yet, and holds nothing.
        return int(any(process.returncode not in (0, -signal.SIGTERM) for process in processes))


def _is_stable(slot: _Slot) -> bool:
    return slot.process is not None and time.monotonic() - slot.started_at > _STABLE_SECONDS


def _close_pipe(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()


def _log(line: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print(line, file=sys.stderr, flush=True)
