import json

import pytest
from confluent_kafka.admin import ConfigResource, NewPartitions

from tests.support.streams import mixed_events
from tests.support.waiting import free_port
from tests.support.workers import Deployment


def refusal(deployment, *command, expect=1, **settings):
    done = deployment.run(*(command or ["worker"]), expect=expect, http_port=0, **settings)
    (line,) = [line for line in done.stderr.splitlines() if not line[:4].isdecimal()]
    return line


def test_a_state_topic_that_is_not_compacted(deployment):
    deployment.create_topic("profiles", 4, cleanup_policy="delete")
    assert "set cleanup.policy=compact" in refusal(deployment)


def test_a_changed_shard_count_or_a_newer_format(deployment):
    assert deployment.start().ready().stop() == 0
    assert "has 4 shards; leave out --shards" in refusal(deployment, expect=2, shards=6)

    deployment.produce([{"version": 2, "key": "forgotten:1"}], "baskets", key="key")
    assert "format version 2" in refusal(deployment)

    topic = deployment.topic("baskets")
    deployment.admin.create_partitions([NewPartitions(topic, 5)])[topic].result()
    assert f"{topic} has 5 partitions, but this deployment has 4 shards" in refusal(deployment)


@pytest.mark.parametrize("command", ["worker", "status", "verify", "follow", "dead-letters", "serve"])
def test_a_wrong_address_or_name_fails_with_one_line(deployment, command):
    assert "nothing listens there; check --kafka" in refusal(deployment, command, kafka=f"127.0.0.1:{free_port()}")
    if command == "worker":
        assert "--redis must be a URL" in refusal(deployment, redis="localhost", expect=2)
        assert "--kafka must be HOST:PORT" in refusal(deployment, kafka="kafka://x", expect=2)
    else:
        assert "check --name" in refusal(deployment, command)


def test_verify_times_out_with_the_reason(deployment):
    assert deployment.start().ready().stop() == 0
    deployment.produce([{"user": "ada", "item": "vim"}])
    assert "not settled after" in (line := refusal(deployment, "verify", "--timeout", 1)) and "1 records of" in line
    assert json.loads(deployment.run("status", "--json").stdout)["topics"][0]["lag"] == 1


def test_two_deployments_share_kafka_and_redis(deployment, kafka, redis_url, tmp_path):
    with Deployment(kafka, redis_url, tmp_path, name=f"{deployment.name}x") as other:
        workers = deployment.start(), other.start(method="cosine-sum")
        for worker, target, seed in zip(workers, (deployment, other), (1, 2), strict=True):
            worker.ready()
            target.produce(mixed_events(seed))
        deployment.assert_equals_batch(mixed_events(1))
        other.assert_equals_batch(mixed_events(2), method="cosine-sum")
    resource = ConfigResource("topic", deployment.topic("recommendations"))
    assert deployment.admin.describe_configs([resource])[resource].result()["cleanup.policy"].value == "compact"


def test_an_outage_at_the_moment_of_joining_the_group(deployment):
    worker = deployment.start(fault="blip").ready()
    assert "struck" in worker.log and "Traceback" not in worker.log and worker.stop() == 0
