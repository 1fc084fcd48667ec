import subprocess
import sys

import psutil
import pytest
import redis

from recsys_stream.errors import InputError, ServiceError
from tests.support.containers import kafka_variables
from tests.support.waiting import wait_until
from worker.local.child import Child
from worker.local.kafka import KafkaServer
from worker.local.redis import RedisServer

REDIS_OWNER = """
import pathlib, sys
from worker.local.redis import RedisServer
server = RedisServer(pathlib.Path(sys.argv[1])).start()
print(server.pid, flush=True)
input()
"""


def test_redis_keeps_data_over_a_restart_and_loses_it_in_a_crash(tmp_path):
    server = RedisServer(tmp_path / "with spaces é", arguments=["--requirepass", "secret"])
    with server, redis.from_url(server.url, password="secret") as client:
        client.set("saved", 1)
        server.stop()
        server.start()
        client.set("unsaved", 1)
        server.kill()
        server.start()
        assert client.keys() == [b"saved"]
    assert server.pid is None


def test_redis_is_installed_when_it_is_not_on_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with RedisServer(tmp_path) as server, redis.from_url(server.url) as client:
        assert "programs" in client.info()["executable"]


def test_taken_port_is_refused(tmp_path):
    with RedisServer(tmp_path / "first") as first, pytest.raises(InputError, match=f"port {first.port} for Kafka"):
        KafkaServer(tmp_path / "second", first.port).start()


def test_failed_start_gives_the_servers_reason(tmp_path):
    server = RedisServer(tmp_path / "redis", config="no-such-option 1")
    with pytest.raises(ServiceError, match=r"Redis has stopped: .*server\.log") as failure:
        server.start()
    assert server.log.read_text().splitlines()[-1][:300] in str(failure.value)  # each release has its own words
    with pytest.raises(ServiceError, match=r"Kafka .*num\.partitions"):
        KafkaServer(tmp_path / "kafka", properties={"num.partitions": "many"}).start()


def test_the_kafka_container_has_the_fetched_brokers_properties(tmp_path):
    server = KafkaServer(tmp_path).start()
    server.kill()
    fetched = dict(line.split("=", 1) for line in (tmp_path / "server.properties").read_text().splitlines())
    variables = kafka_variables(server.port)
    contained = {name.removeprefix("KAFKA_").lower().replace("_", "."): value for name, value in variables.items()}
    assert {name for name, _ in fetched.items() ^ contained.items()} == {
        "listeners",
        "controller.quorum.voters",
        "log.dirs",
    }


def test_server_ends_when_its_parent_is_killed(tmp_path):
    command = [sys.executable, "-c", REDIS_OWNER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_ended():
        try:
            return server.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, timeout_s=10, what="Redis to end")


def test_child_that_ignores_sigterm_is_killed(tmp_path):
    log = tmp_path / "log"
    child = Child(["/bin/sh", "-c", "trap '' TERM; echo deaf; exec sleep 60"], log)
    wait_until(log.read_text, what="the trap")
    assert child.stop(timeout_s=0.1) == -9
