"""Kafka as it is in production: several brokers, a provider's rules, an old release."""

import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.brokers import Brokers
from tests.support.outage import watch_loss
from tests.support.streams import mixed_events
from tests.support.workers import ROOT, Deployment
from worker.local.downloads import fetch_jars, find_program
from worker.local.kafka import KafkaServer
from worker.local.settings import MirrorSettings

EVENTS = mixed_events(81, count=600)
OLDEST_KAFKA = ROOT / "tests/support/oldest-kafka-jars.lock"


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with Brokers(tmp_path_factory.mktemp("brokers")) as brokers:
        yield brokers


def test_topics_are_replicated_by_default(brokers, redis_url, tmp_path):
    def replicas(deployment):
        topics = deployment.admin.list_topics(timeout=10).topics
        return {len(topics[name].partitions[0].replicas) for name in topics if name.startswith(deployment.name)}

    (catalog := tmp_path / "items.csv").write_text("item\nvim\n")
    safe, single = (Deployment(brokers.address, redis_url, tmp_path, shards=1) for _ in range(2))
    safe.run("send", "--items", catalog)
    assert replicas(safe) == {3} and safe.topic_config("profiles")["min.insync.replicas"] == "2"
    assert safe.status()["warnings"] == []
    single.run("send", "--items", catalog, replication_factor=1)
    assert replicas(single) == {1} and "fewer than 3 brokers hold" in single.status()["warnings"][0]
    topics = [name for name in single.admin.list_topics(timeout=10).topics if name.startswith(single.name)]
    [deleted.result() for deleted in single.admin.delete_topics(topics).values()]


@pytest.mark.parametrize("loss", ["freeze", "kill"])
def test_losing_the_groups_coordinator_costs_no_error(brokers, redis_url, tmp_path, loss):
    with Deployment(brokers.address, redis_url, tmp_path, session_timeout_s=None) as deployment:
        workers = [worker.ready() for worker in [deployment.start(), deployment.start()]]
        deployment.produce(EVENTS)
        deployment.settle()
        node = deployment.admin.describe_consumer_groups([deployment.name])[deployment.name].result().coordinator.id
        try:
            posted, _ = watch_loss(workers, lambda: getattr(brokers, loss)(node))
            assert "Equal" in deployment.verify()
        finally:
            brokers.revive(node)
        deployment.assert_equals_batch(EVENTS + posted)


def test_a_bootstrap_address_that_stays_silent(deployment):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        addresses = ",".join([f"127.0.0.1:{silent.getsockname()[1]}"] * 9 + [deployment.kafka])
        deployment.start(kafka=addresses).ready()
        deployment.produce(EVENTS)
        assert "Equal" in deployment.run("verify", kafka=addresses).stdout


def test_a_managed_kafka_that_refuses_topic_settings(redis_url, tmp_path):
    (clients,) = [jar for jar in fetch_jars(MirrorSettings.from_environment()) if "kafka-clients" in jar.name]
    source = Path(__file__).with_name("ManagedPolicy.java")
    compile_it = [find_program("javac", "openjdk 25.*"), "--release", "17", "-cp", clients, "-d", tmp_path, source]
    subprocess.run(compile_it, check=True)
    policy = {"create.topic.policy.class.name": "ManagedPolicy"}
    broker = KafkaServer(tmp_path / "kafka", properties=policy, plugins=[tmp_path]).start()
    try:
        with Deployment(broker.address, redis_url, tmp_path) as deployment:
            worker = deployment.start().ready()
            deployment.produce(EVENTS)
            deployment.assert_equals_batch(EVENTS)
            assert deployment.topic_config("profiles")["max.compaction.lag.ms"] == "21600000"
            assert "keeps the cluster's own min.cleanable.dirty.ratio, segment.bytes, segment.ms" in worker.log
            (warning,) = deployment.status()["warnings"]
            assert f"over 2 days in {deployment.topic('forwards')};" in warning
    finally:
        broker.kill()


def test_the_oldest_kafka_that_the_docs_name(redis_url, tmp_path):
    assert "kafka_2.13:3.3." in OLDEST_KAFKA.read_text() and "Kafka 3.3 or" in (ROOT / "README.md").read_text()
    broker = KafkaServer(tmp_path / "kafka", lock_file=OLDEST_KAFKA).start()
    try:
        with Deployment(broker.address, redis_url, tmp_path) as deployment:
            worker = deployment.start(fault="kill:offsets").ready()
            for first in range(0, len(EVENTS), 50):
                deployment.produce(EVENTS[first : first + 50])
            assert worker.process.wait(30) < 0
            deployment.start()
            deployment.start()
            assert "Equal" in deployment.assert_equals_batch(EVENTS)
    finally:
        broker.kill()
