"""Real Redis and S3 servers on loopback, which end with the process that started them."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from crawler_project.redis_io.redis_binary import find_redis_binary
from crawler_project.testing.processes import ServerProcess, Service, free_port, wait_until

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

# With these, boto3 reads none of the user's files and asks no metadata service for keys.
OFFLINE_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "practice",
    "AWS_SECRET_ACCESS_KEY": "practice",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_SLOTS = 16384


def offline_environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """A copy without the proxies, accounts and servers that would lead a test off this machine."""
    kept = {
        name: value
        for name, value in inherited.items()
        if not name.startswith(("AWS_", "PG"))
        and not name.lower().endswith("_proxy")
        and name not in ("REDIS_URL", "FRONTIER_DB", "API_TOKEN")
    }
    # Scrapy's first cookie would make tldextract download the public suffix list.
    return OFFLINE_AWS | kept | {"TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""}


class RedisServer(ServerProcess):
    """`options` are command-line words, such as "--appendonly", "yes". By default it saves nothing.

    The binary is `binary`, else $TEST_REDIS_BINARY, else the one the crawler would embed.
    """

    def __init__(self, folder: Path, *options: str, binary: str | None = None) -> None:
        super().__init__(folder)
        self._options = options
        self._binary = binary or os.environ.get("TEST_REDIS_BINARY") or find_redis_binary()

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}/0"

    def client(self, **options: Any) -> redis.Redis:
        """A blocking client that reports a failure at once."""
        return redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), **options)

    def _command(self) -> list[str]:
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [self._binary, *address, "--save", "", *self._options]


class _ClusterNode(RedisServer):
    bus_port = 0

    def _choose_ports(self) -> None:
        self.port, self.bus_port = free_port(), free_port()

    def _command(self) -> list[str]:
        self.bus_port = self.bus_port or free_port()
        return [*super()._command(), "--cluster-port", str(self.bus_port)]


class RedisCluster(Service):
    """A cluster of `primaries` nodes that share the slots evenly, with `replicas` copies each."""

    def __init__(
        self,
        folder: Path,
        *options: str,
        primaries: int = 3,
        replicas: int = 0,
        node_timeout_seconds: float = 3.0,
    ) -> None:
        self._folder = Path(folder)
        self._primaries, self._replicas = primaries, replicas
        self._options = (
            *("--cluster-enabled", "yes"),
            *("--cluster-node-timeout", str(round(node_timeout_seconds * 1000))),
            *("--cluster-allow-replica-migration", "no"),
            *("--repl-diskless-sync-delay", "0"),
            # A replica that has never received a byte is left out of CLUSTER SLOTS.
            *("--repl-ping-replica-period", "1"),
            *options,
        )
        self.nodes: list[RedisServer] = []

    @property
    def url(self) -> str:
        """The address of a node that is running."""
        return self._running()[0].url

    def primaries(self) -> list[RedisServer]:
        """The running nodes that are primaries now."""
        return [node for node in self._running() if _replication(node)["role"] == "master"]

    def replicas(self) -> list[RedisServer]:
        return [node for node in self._running() if _replication(node)["role"] != "master"]

    def start(self) -> None:
        """Return once every node serves, and every replica is in step."""
        primaries = [self._start_node() for _ in range(self._primaries)]
        for number, node in enumerate(primaries):
            first, end = (_SLOTS * n // len(primaries) for n in (number, number + 1))
            _cluster(node, "ADDSLOTSRANGE", first, end - 1)
            _cluster(node, "SET-CONFIG-EPOCH", number + 1)
        pairs = [(self._start_node(), primary) for primary in primaries * self._replicas]
        self._introduce()
        for replica, primary in pairs:
            _cluster(replica, "REPLICATE", _cluster(primary, "MYID"))
        self.wait_until_whole()

    def wait_until_serving(self) -> None:
        """Wait until every running node sees all slots on running nodes, as after a failover."""

        def serves(node: RedisServer) -> bool:
            ports = {running.port for running in self._running()}
            return "cluster_state:ok" in _cluster(node, "INFO") and all(
                slots[2][1] in ports for slots in _cluster(node, "SLOTS")
            )

        self._wait_for_all(serves)

    def wait_until_whole(self) -> None:
        """Wait until every node is trusted by all, and every replica is in step."""

        def is_whole(node: RedisServer) -> bool:
            state = _replication(node)
            if "fail" in _cluster(node, "NODES") or state.get("master_link_status") == "down":
                return False
            return all(len(slots) == 3 + self._replicas for slots in _cluster(node, "SLOTS"))

        self._wait_for_all(is_whole)
        self.wait_until_serving()

    def owner(self, key: str) -> RedisServer:
        """The primary that holds a key."""
        slot = key_slot(key.encode())
        ranges = _cluster(self._running()[0], "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    def replica_of(self, primary: RedisServer) -> RedisServer:
        states = ((node, _replication(node)) for node in self._running())
        return next(node for node, state in states if state.get("master_port") == primary.port)

    @contextlib.contextmanager
    def copying_anew(self, primary: RedisServer) -> Iterator[None]:
        """Its replica falls too far behind to catch up, and waits for a full copy meanwhile."""
        replica = self.replica_of(primary)
        filler = next(key for n in range(1000) if self.owner(key := f"filler-{n}") is primary)
        with primary.client() as client:
            usual = client.config_get("repl-backlog-size", "repl-diskless-sync-delay")
            client.config_set("repl-backlog-size", 16384, "repl-diskless-sync-delay", 600)
            replica.freeze()
            client.client_kill_filter(_type="replica")
            for _ in range(20):
                client.set(filler, bytes(20_000), px=1)
            replica.thaw()
            wait_until(lambda: "wait_bgsave" in str(_replication(primary)), "a full copy")
            try:
                yield
            finally:
                if primary.running:
                    for name, value in usual.items():
                        client.config_set(name, value)

    def move_slot(
        self, key: str, target: RedisServer, halfway: Callable[[], object] = lambda: None
    ) -> None:
        """Move a key's slot as `redis-cli --cluster reshard` does, calling `halfway` meanwhile."""
        slot, source = key_slot(key.encode()), self.owner(key)
        source_name, target_name = _cluster(source, "MYID"), _cluster(target, "MYID")
        _cluster(target, "SETSLOT", slot, "IMPORTING", source_name)
        _cluster(source, "SETSLOT", slot, "MIGRATING", target_name)

        def move(count: int) -> int:
            with source.client(protocol=2) as client:
                ask: Callable[..., Any] = client.execute_command
                if keys := ask("CLUSTER", "GETKEYSINSLOT", slot, count):
                    ask("MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *keys)
                return len(keys)

        move(_cluster(source, "COUNTKEYSINSLOT", slot) // 2)
        halfway()
        while move(100):
            pass
        for node in (target, source):
            _cluster(node, "SETSLOT", slot, "NODE", target_name)

    def stop(self) -> None:
        for node in self.nodes:
            node.kill()

    close = stop

    def _running(self) -> list[RedisServer]:
        return [node for node in self.nodes if node.running]

    def _start_node(self) -> RedisServer:
        folder = self._folder / f"node-{len(self.nodes)}"
        node = _ClusterNode(folder, *self._options)
        self.nodes.append(node)
        node.start()
        return node

    def _introduce(self) -> None:
        # Meeting pair by pair is seconds quicker than waiting for gossip.
        nodes = [node for node in self._running() if isinstance(node, _ClusterNode)]
        for number, node in enumerate(nodes):
            for other in nodes[:number]:
                _cluster(node, "MEET", "127.0.0.1", other.port, other.bus_port)
        names = [_cluster(node, "MYID") for node in nodes]

        def knows_all(node: RedisServer) -> bool:
            table = _cluster(node, "NODES")
            return "handshake" not in table and all(name in table for name in names)

        self._wait_for_all(knows_all)

    def _wait_for_all(self, condition: Callable[[RedisServer], bool]) -> None:
        def holds() -> bool:
            try:
                return all(map(condition, self._running()))
            except redis.ConnectionError:  # a node is loading, or changing its role
                return False

        wait_until(holds, "the cluster to settle")


def _cluster(node: RedisServer, *words: str | int) -> Any:
    with node.client(decode_responses=True, protocol=2) as client:
        return client.execute_command("CLUSTER", *words)


def _replication(node: RedisServer) -> Any:
    with node.client() as client:
        return client.info("replication")


class S3Server(ServerProcess):
    """moto's S3 server. It accepts any keys, and keeps its objects in memory until it stops."""

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def settings(self) -> dict[str, str]:
        """The Scrapy settings that reach this server."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": OFFLINE_AWS["AWS_ACCESS_KEY_ID"],
            "AWS_SECRET_ACCESS_KEY": OFFLINE_AWS["AWS_SECRET_ACCESS_KEY"],
            "AWS_REGION_NAME": OFFLINE_AWS["AWS_DEFAULT_REGION"],
        }

    def client(self) -> S3Client:
        import boto3

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=OFFLINE_AWS["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=OFFLINE_AWS["AWS_SECRET_ACCESS_KEY"],
            region_name=OFFLINE_AWS["AWS_DEFAULT_REGION"],
        )

    def bucket(self, name: str) -> str:
        """Create the bucket, and return its name."""
        self.client().create_bucket(Bucket=name)
        return name

    def _command(self) -> list[str]:
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]

    def _is_ready(self) -> bool:
        return "Running on" in self.log and self._is_listening()

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class SeaweedServer(S3Server):
    """SeaweedFS, a real S3 server: it checks signatures, and keeps its objects on disk."""

    def __init__(self, folder: Path, binary: str = "weed") -> None:
        super().__init__(folder)
        self._binary = binary

    def _command(self) -> list[str]:
        keys = [f"{name}={value}" for name, value in OFFLINE_AWS.items()]
        ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        ports += [
            f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")
        ]
        return [
            *("env", *keys, self._binary, "-logtostderr", "server", "-s3", "-dir=."),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.port={self.port}", *ports),
            *("-s3.port.iceberg=0", "-master.telemetry=false"),
            *("-volume.max=32", "-master.volumeSizeLimitMB=256"),
        ]

    def _is_ready(self) -> bool:
        return self._is_listening()
