"""A cluster of three brokers, and the harm that can be done to one."""

import os
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from confluent_kafka.admin import AdminClient

from tests.support.proxy import Proxy
from tests.support.waiting import free_port, wait_until
from worker.local.kafka import KafkaServer, new_cluster_id

PROPERTIES = {
    # These decide how long the loss of a broker takes: two of Kafka's defaults, and the one that docs/kafka.md advises.
    "broker.heartbeat.interval.ms": "2000",
    "broker.session.timeout.ms": "9000",
    "request.timeout.ms": "15000",
    "offsets.topic.replication.factor": "3",
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "transaction.state.log.num.partitions": "3",
    "leader.imbalance.check.interval.seconds": "10",
    "log.index.size.max.bytes": "65536",
    "log.segment.delete.delay.ms": "1000",
    "inter.broker.listener.name": "BROKERS",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,BROKERS:PLAINTEXT,CONTROLLER:PLAINTEXT",
}


def spare_the_jvm_its_optimizer():
    """In a short life on few cores it costs more than it gains."""
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


class Brokers(ExitStack):
    """Each is also a controller. `servers` are by node id, and clients reach each through its one of `proxies`."""

    def __init__(self, folder):
        super().__init__()
        nodes, cluster_id = (1, 2, 3), new_cluster_id()
        controllers = {node: free_port() for node in nodes}
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in controllers.items())
        self.servers, self.proxies = {}, {}
        for node in nodes:
            port, between = free_port(), free_port()
            self.proxies[node] = proxy = self.enter_context(Proxy(port))
            properties = PROPERTIES | {"node.id": str(node), "controller.quorum.voters": voters}
            properties["advertised.listeners"] = f"PLAINTEXT://{proxy.address},BROKERS://127.0.0.1:{between}"
            listeners = {"CONTROLLER": controllers[node], "BROKERS": between}
            self.servers[node] = KafkaServer(
                folder / f"kafka-{node}", port, properties=properties, listeners=listeners, cluster_id=cluster_id
            )
            self.callback(self.servers[node].kill)
        self.address = ",".join(proxy.address for proxy in self.proxies.values())

    def __enter__(self):
        spare_the_jvm_its_optimizer()
        with ThreadPoolExecutor() as pool:  # none is ready without another
            list(pool.map(KafkaServer.start, self.servers.values()))
        self.wait_until_whole()
        return self

    def freeze(self, node):
        os.kill(self.servers[node].pid, signal.SIGSTOP)

    def kill(self, node):
        self.servers[node].kill()

    def revive(self, node):
        server = self.servers[node]
        os.kill(server.pid, signal.SIGCONT) if server.pid else server.start()
        self.wait_until_whole()

    def wait_until_whole(self):
        """By every broker's account, since one that has just woken still believes that it never left."""

        def is_whole(server):
            cluster = AdminClient({"bootstrap.servers": server.address, "log_level": 0}).list_topics(timeout=30)
            partitions = [partition for topic in cluster.topics.values() for partition in topic.partitions.values()]
            return len(cluster.brokers) == 3 and all(len(p.isrs) == len(p.replicas) for p in partitions)

        wait_until(lambda: all(map(is_whole, self.servers.values())), 120, "all replicas to be in sync", 0.5)


def limit_writes(address, client_id, bytes_per_s):
    """Set a producer quota, or with None lift it. No Python client has the request, AlterClientQuotas."""

    def text(value):
        return struct.pack(">h", len(value)) + value.encode()

    one = struct.pack(">i", 1)
    change = text("producer_byte_rate") + struct.pack(">d?", bytes_per_s or 0, bytes_per_s is None)
    request = struct.pack(">hhi", 49, 0, 1) + text("tests")
    request += one + one + text("client-id") + text(client_id) + one + change + b"\0"
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), 30) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        *_, error_code = struct.unpack(">iiiih", connection.makefile("rb").read(18))
    assert error_code == 0
