"""One real Kafka and one real Redis for the whole run. Tests keep apart by using names of their own."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.support.brokers import spare_the_jvm_its_optimizer
from tests.support.containers import docker_answers, kafka_container, redis_container
from tests.support.forking import Forked
from tests.support.workers import Deployment
from worker.local.kafka import KafkaServer
from worker.local.redis import RedisServer

spare_the_jvm_its_optimizer()
Deployment.spawn = Forked


def pytest_configure(config: pytest.Config) -> None:
    """Compile the kernels once, or each of the parallel processes would."""
    if getattr(config.option, "numprocesses", 0):
        subprocess.run([sys.executable, "-m", "recsys_stream.warmup"], check=True)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The broker, as HOST:PORT."""
    if docker_answers():
        with kafka_container() as address:
            yield address
    else:
        server = KafkaServer(tmp_path_factory.mktemp("kafka")).start()
        yield server.address
        server.kill()


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    if docker_answers():
        with redis_container() as url:
            yield url
    else:
        with RedisServer(tmp_path_factory.mktemp("redis")) as server:
            yield server.url


@pytest.fixture
def deployment(kafka, redis_url, tmp_path):
    with Deployment(kafka, redis_url, tmp_path) as deployment:
        yield deployment
    deployment.delete_topics()


@pytest.fixture
def public_data() -> Path:
    """The public data sets are not part of the repository. docs/quality.md gives their sources."""
    if not (folder := os.environ.get("RECSYS_TEST_DATA")):
        pytest.skip("set RECSYS_TEST_DATA to the folder with the public data sets")
    return Path(folder)
