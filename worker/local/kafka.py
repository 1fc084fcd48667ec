"""A local Apache Kafka: one KRaft node that is both broker and controller."""

import base64
import json
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from worker.local.child import Child
from worker.local.downloads import LOCK_FILE, fetch_jars, find_java
from worker.local.server import HOST, Server, free_port

# What a lone broker needs, and short intervals so that compaction, retention and fencing show within seconds.
_PROPERTIES = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(32 * 2**20),
    "log.retention.check.interval.ms": "1000",
    "log.initial.task.delay.ms": "100",
}
# The serial collector has no background threads to compete with the workers on a small machine.
_JVM_OPTIONS = ("-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError")
_LOG_CONFIG = Path(__file__).with_name("log4j2.properties")
READY_LINE = "Kafka Server started"


def broker_properties(ports: Mapping[str, int], bind: str = HOST) -> dict[str, str]:
    """`ports` are by security protocol, and one is the `CONTROLLER`'s."""
    protocols = {name: name for name in ports} | {"CONTROLLER": "PLAINTEXT"}
    return _PROPERTIES | {
        "listeners": ",".join(f"{name}://{bind}:{port}" for name, port in ports.items()),
        "advertised.listeners": ",".join(f"{name}://{HOST}:{ports[name]}" for name in ports if name != "CONTROLLER"),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        # A static quorum is not stored with the data, so the controller's port may differ between runs.
        "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
    }


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


@dataclass(eq=False, kw_only=True)
class KafkaServer(Server):
    """Kafka on loopback, with a plaintext listener at `address`.

    `properties` add to or replace the broker's. `listeners` adds ports by security protocol (`{"SASL_SSL": 19093}`).
    `format_arguments` go to `kafka-storage format` at first start (`["--add-scram", "SCRAM-SHA-256=[name=...]"]`).
    The nodes of one cluster share a `cluster_id`. `lock_file` chooses the release, and `plugins` join its jars.
    """

    name = "Kafka"
    properties: Mapping[str, str] = field(default_factory=dict)
    listeners: Mapping[str, int] = field(default_factory=dict)
    format_arguments: Sequence[str] = ()
    cluster_id: str = field(default_factory=new_cluster_id)
    lock_file: Path = LOCK_FILE
    plugins: Sequence[Path] = ()

    @property
    def topics_dir(self) -> Path:
        return self.data_dir / "topics"

    def _prepare(self) -> list[str | Path]:
        java: list[str | Path] = [
            find_java(self.mirrors),
            *_JVM_OPTIONS,
            f"-Dlog4j2.configurationFile={_LOG_CONFIG.as_uri()}",
            *("-cp", os.pathsep.join(map(str, [*fetch_jars(self.mirrors, self.lock_file), *self.plugins]))),
        ]
        self._write_config(config_file := self.data_dir / "server.properties")
        if not (self.topics_dir / "meta.properties").exists():
            self._format_storage(java, config_file)
        return [*java, "kafka.Kafka", config_file]

    def _write_config(self, config_file: Path) -> None:
        ports = {"PLAINTEXT": self.port, "CONTROLLER": free_port(), **self.listeners}
        properties = broker_properties(ports) | {"log.dirs": str(self.topics_dir), **self.properties}
        # Java reads this file as Latin-1, with the same escapes as JSON.
        config_file.write_text("".join(f"{key}={json.dumps(value)[1:-1]}\n" for key, value in properties.items()))

    def _format_storage(self, java: list[str | Path], config_file: Path) -> None:
        tool = ["-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", f"--cluster-id={self.cluster_id}"]
        formatter = Child([*java, *tool, "--config", config_file, *self.format_arguments], self.log)
        try:
            if formatter.wait() != 0:
                raise self._failure("could not format its storage")
        finally:
            formatter.kill()

    def _is_ready(self) -> bool:
        # The port opens earlier, while requests still fail.
        return READY_LINE.encode() in self.log.read_bytes()
