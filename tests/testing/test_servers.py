import socket
import subprocess
import sys

import pytest
import redis

from crawler_project.testing.processes import wait_until
from crawler_project.testing.servers import RedisCluster, RedisServer


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_redis_comes_back_on_its_port_with_its_data(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as server:
        url = server.url
        server.client().set("kept", "yes")
        server.kill()
        with pytest.raises(redis.ConnectionError):
            server.client().ping()
        server.start()
        assert redis.Redis.from_url(url).get("kept") == b"yes"
    assert not server.running


def test_a_port_taken_in_the_meantime_is_replaced(tmp_path):
    server = RedisServer(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server.port = taken.getsockname()[1]
        with server:
            assert server.port != taken.getsockname()[1]
            assert server.client().ping()


def test_a_wrong_option_is_reported_with_the_log(tmp_path):
    with pytest.raises(RuntimeError, match="no-such-option"):
        RedisServer(tmp_path, "--no-such-option", "1").start()


def test_a_server_dies_with_a_parent_that_is_killed(tmp_path):
    program = (
        "import sys; from crawler_project.testing.servers import RedisServer\n"
        "server = RedisServer(sys.argv[1]); server.start(); print(server.port, flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        port = int(parent.stdout.readline())
        assert listening(port)
        parent.kill()
    wait_until(lambda: not listening(port), "the orphan to die")


def test_a_cluster_fails_over_to_a_replica(tmp_path):
    with RedisCluster(tmp_path, replicas=1, node_timeout_seconds=2) as cluster:
        assert (len(cluster.primaries()), len(cluster.replicas())) == (3, 3)
        with redis.RedisCluster.from_url(cluster.url) as client:
            for number in range(30):
                client.set(f"key-{number}", number)
        victim = cluster.primaries()[0]
        wait_until(lambda: sum(node.client().dbsize() for node in cluster.replicas()) == 30)
        victim.kill()
        cluster.wait_until_serving()
        assert sum(node.client().dbsize() for node in cluster.primaries()) == 30


def test_s3_keeps_objects(s3):
    bucket = s3.bucket("servers-test")
    s3.client().put_object(Bucket=bucket, Key="a", Body=b"body")
    assert s3.client().get_object(Bucket=bucket, Key="a")["Body"].read() == b"body"
