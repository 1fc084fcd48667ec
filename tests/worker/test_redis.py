"""Redis behind a moving address, shared with others, or not there yet."""

import itertools
import time

import pytest
import redis

from tests.support.moving_redis import MovingRedis
from tests.support.streams import mixed_events
from tests.support.waiting import wait_until
from tests.support.workers import Deployment

EVENTS = mixed_events(91, count=600)


def test_a_failover_behind_one_address_with_no_input_to_show_it(kafka, tmp_path):
    with MovingRedis(tmp_path) as store, Deployment(kafka, store.url, tmp_path) as deployment:
        deployment.start().ready()
        deployment.produce(EVENTS)
        deployment.verify()
        store.fail_over()
        deployment.redis = redis.Redis.from_url(store.url)
        wait_until(lambda: deployment.stored("neighbors") == deployment.published("neighbors"), what="the refill")
        deployment.assert_equals_batch(EVENTS)


@pytest.mark.parametrize("policy", ["volatile-lru", "allkeys-lfu"])
def test_only_the_eviction_of_our_own_keys_starts_a_refill(kafka, own_redis, tmp_path, policy):
    with Deployment(kafka, own_redis.url, tmp_path) as deployment:
        worker, client, numbers = deployment.start().ready(), deployment.redis, itertools.count()
        deployment.produce(EVENTS)
        deployment.verify()
        ours = client.keys()
        client.config_set("lfu-log-factor", 0, "maxmemory-samples", 64, "maxmemory-policy", policy)
        for _ in range(100):  # so that they are the last to go
            client.mget(ours)

        def fill_with_others_keys():
            for number in itertools.islice(numbers, 3000):
                client.set(f"other:{number}", "x" * 4000, ex=3600)

        client.config_set("maxmemory", client.info()["used_memory"] + (8 << 20))
        fill_with_others_keys()
        assert client.info()["evicted_keys"] > 0 and client.exists(*ours) == len(ours)
        time.sleep(12)  # past the next check
        assert "refilled" not in worker.log

        if policy.startswith("allkeys"):
            client.delete(next(key for key in ours if b":neighbors:" in key))  # as an eviction would
            fill_with_others_keys()
            wait_until(lambda: "evicts our keys" in worker.log)
            client.config_set("maxmemory", 0)
            deployment.assert_equals_batch(EVENTS)


def test_a_worker_starts_while_redis_is_down(kafka, own_redis, tmp_path):
    own_redis.stop()
    with Deployment(kafka, own_redis.url, tmp_path) as deployment:
        worker = deployment.start().ready()
        deployment.produce(EVENTS)
        wait_until(lambda: deployment.published("recommendations"), what="output")
        assert "cannot reach Redis; check --redis" in worker.log
        own_redis.start()
        deployment.assert_equals_batch(EVENTS)
