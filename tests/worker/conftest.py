import pytest

from worker.local.kafka import KafkaServer
from worker.local.redis import RedisServer


@pytest.fixture
def own_redis(tmp_path):
    """For tests that do harm to it."""
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def own_kafka(tmp_path):
    """For tests that do harm to it, or look at its disk."""
    server = KafkaServer(tmp_path / "kafka").start()
    yield server
    server.kill()
