"""A real PostgreSQL and pgbouncer on loopback, which end with the process that started them."""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawler_project.testing.processes import Child, ServerProcess
from crawler_project.testing.small_disk import SmallDisk

if TYPE_CHECKING:
    import psycopg


_USER, _PASSWORD, _DATABASE = "crawler", "practice-password", "postgres"


class NotInstalled(RuntimeError):
    pass


def find_program(name: str) -> Path:
    """On PATH, or where Debian puts it."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    folders = [os.environ.get("PATH", ""), *debian, "/usr/sbin"]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found).resolve()
    raise NotInstalled(f"There is no {name} here; install the packages postgresql and pgbouncer.")


class _UnprivilegedServer(ServerProcess):
    """Neither server runs as root, so each gets a temporary folder that another user can reach."""

    def __init__(self) -> None:
        super().__init__()
        if os.geteuid() == 0:
            self._user = pwd.getpwnam("nobody")
            os.chown(self.folder, self._user.pw_uid, self._user.pw_gid)

    @property
    def url(self) -> str:
        return f"postgresql://{_USER}:{_PASSWORD}@127.0.0.1:{self.port}/{_DATABASE}"

    def client(self) -> psycopg.Connection[Any]:
        """A blocking connection that commits each statement."""
        import psycopg

        return psycopg.connect(self.url, autocommit=True, prepare_threshold=None)

    def _write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o644)
        return path


class PostgresServer(_UnprivilegedServer):
    """`settings` are such as "fsync=off". The data is kept until the `with` block ends.

    With `disk_bytes`, the data and its log lie on `disk`, which is that large.
    """

    def __init__(self, *settings: str, disk_bytes: int | None = None) -> None:
        self._binary = find_program("postgres")
        super().__init__()
        self._settings = settings
        self._disk_bytes = disk_bytes
        self.disk: SmallDisk | None = None
        self._waker: subprocess.Popen[bytes] | None = None

    def empty(self) -> None:
        """End all sessions and drop all tables."""
        with self.client() as client:
            client.execute(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"""
            )
            client.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")

    def pids(self) -> list[int]:
        """The server and its children, which each leave its process group."""
        if threads := list(Path(f"/proc/{self.pid}/task").glob("*/children")):
            children = threads[0].read_text()
        else:
            command = ["pgrep", "-P", str(self.pid)]
            children = subprocess.run(command, capture_output=True, text=True).stdout
        return [self.pid, *map(int, children.split())]

    def start(self) -> None:
        if self._disk_bytes and not self.disk:
            self.disk = SmallDisk(self.folder / "disk", self._disk_bytes, self._user)
        if not self._data.exists():
            self._make_data()
        super().start()

    def stop(self) -> None:
        self.thaw()
        self._end(signal.SIGINT)  # SIGTERM would wait for the clients to leave

    def kill(self) -> None:
        if self.running:
            self._signal_all(signal.SIGKILL)
        self.thaw()
        super().kill()

    def freeze(self) -> None:
        self.thaw()
        # Should we die, the children must wake to see that their server has gone.
        self._waker = subprocess.Popen(
            ["/bin/sh", "-c", 'read _; kill -s CONT "$@"', "sh"]
            + [str(pid) for pid in self._signal_all(signal.SIGSTOP)],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def thaw(self) -> None:
        if self._waker:
            self._waker.communicate()
            self._waker = None

    def close(self) -> None:
        self.thaw()
        self._end(signal.SIGQUIT)  # SIGKILL would leave its shared memory behind
        super().close()
        if self.disk:
            self.disk.close()

    @property
    def _data(self) -> Path:
        return (self.disk.path if self.disk else self.folder) / "data"

    def _signal_all(self, number: int) -> list[int]:
        os.kill(self.pid, signal.SIGSTOP)  # so that it neither starts nor reaps a child
        pids = self.pids()
        for pid in reversed(pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return pids

    def _make_data(self) -> None:
        command = [
            *(str(self._binary.with_name("initdb")), "-D", str(self._data), "--no-sync"),
            *("-U", _USER, f"--pwfile={self._write('password', _PASSWORD)}", "--auth=password"),
            *("--locale=C", "--encoding=UTF8"),
        ]
        log = self.folder / "server.log"
        if Child(command, stdout=log, cwd=self.folder, user=self._user).wait():
            raise RuntimeError(f"initdb failed:\n{self.log[-2000:]}")

    def _command(self) -> list[str]:
        settings = [
            *("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="),
            *("dynamic_shared_memory_type=mmap", *self._settings),
        ]
        return [str(self._binary), "-D", str(self._data), *(f"--{each}" for each in settings)]


class PgBouncer(_UnprivilegedServer):
    """Hands each transaction to the next of a few connections to `server`."""

    _ready_line = "process up"

    def __init__(self, server: PostgresServer, connections: int = 2) -> None:
        self._binary = find_program("pgbouncer")
        super().__init__()
        self._server, self._connections = server, connections

    def _command(self) -> list[str]:
        users = self._write("users.txt", f'"{_USER}" "{_PASSWORD}"\n')
        lines = [
            *("[databases]", f"{_DATABASE} = host=127.0.0.1 port={self._server.port}"),
            *("[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {self.port}"),
            *("unix_socket_dir =", "auth_type = plain", f"auth_file = {users}"),
            *("pool_mode = transaction", f"default_pool_size = {self._connections}"),
            *("server_round_robin = 1", "server_login_retry = 1", ""),
        ]
        return [str(self._binary), str(self._write("pgbouncer.ini", "\n".join(lines)))]


if __name__ == "__main__":
    try:
        find_program("postgres")
        find_program("pgbouncer")
    except NotInstalled as error:
        sys.exit(str(error))
