"""A forgotten user is gone, and stays gone."""

from contextlib import suppress

from tests.support.waiting import wait_until
from tests.support.workers import Deployment

NAMING_USERS = ("profiles", "baskets", "forwards", "recommendations")


def test_the_id_leaves_the_brokers_disk_with_no_further_input(own_kafka, redis_url, tmp_path):
    def topics_with_traces():
        found = set()
        for file in own_kafka.topics_dir.glob(f"{deployment.name}-*/*.log*"):
            with suppress(FileNotFoundError):
                if b"secret-" in file.read_bytes():
                    found.add(file.parent.name.removeprefix(f"{deployment.name}-").rpartition("-")[0])
        return found - {"usage-events"}

    with Deployment(own_kafka.address, redis_url, tmp_path) as deployment:
        deployment.create_topic("usage-events", 1)  # so that events are forwarded
        workers = [deployment.start(), deployment.start()]
        wait_until(lambda: all(worker.metric("recsys_shards") == 2 for worker in workers), 120, "two owners")
        users = [f"secret-{number}" for number in range(8)]
        deployment.produce([{"user": user, "item": item} for user in [*users, "bo"] for item in ("vim", user[-1])])
        deployment.produce([{"user": "bo", "type": "follow", "contact": users[0]}])
        deployment.settle()
        assert topics_with_traces() >= {"profiles", "baskets", "recommendations", "forwards"}
        deployment.produce([{"user": user, "type": "forget"} for user in users])
        deployment.settle()
        # Seconds in place of hours.
        deployment.alter_topics(*NAMING_USERS, segment_ms=2000, file_delete_delay_ms=100)
        deployment.alter_topics(
            "profiles", "baskets", "recommendations", max_compaction_lag_ms=3000, delete_retention_ms=1000
        )
        wait_until(lambda: not topics_with_traces(), 90, "the id to leave the disk", interval_s=0.5)
        deployment.verify()


def test_erasure_works_where_every_event_is_a_use(deployment):
    worker = deployment.start(type="use").ready()
    deployment.produce([{"user": user, "item": "vim", "type": "opened"} for user in ("ada", "bo", "cy")])
    deployment.settle()
    assert worker.request("/v1/users/ada", method="DELETE")[0] == 202
    deployment.produce([{"user": "bo", "type": "forget"}])
    assert "Equal" in deployment.verify()
    assert list(deployment.stored("recommendations")) == [("all", "cy")]


def test_an_old_file_without_times_brings_nobody_back(deployment, tmp_path):
    """One erasure has been applied, and the other is still waiting in the input."""
    worker = deployment.start().ready()
    deployment.produce([{"user": "ada", "type": "forget"}])
    deployment.settle()
    assert worker.stop() == 0
    deployment.produce([{"user": "bo", "type": "forget"}])
    rows = "ada,use,vim,\nbo,use,vim,\ncy,use,vim,\ncy,follow,,ada\nbo,forget,,\n"
    (old := tmp_path / "old.csv").write_text("user,type,item,contact\n" + rows)
    said = deployment.run("send", old).stderr
    deployment.start()
    deployment.verify()
    assert list(deployment.stored("recommendations")) == [("all", "cy")]
    assert "sent 2 events" in said and "3 rows of forgotten users left out" in said
