import json

from recsys_stream.simulation.tracker import Tracker
from tests.support.workers import Deployment


def test_the_catalog_history_and_feed_reach_kafka(kafka, redis_url, tmp_path):
    with Deployment(kafka, redis_url, tmp_path) as deployment:
        result = deployment.run("simulate", "--users=50", "--rate=100", "--seconds=0.5")
        items, events = (
            [(key.decode(), json.loads(value)) for key, value in deployment.records(topic)]
            for topic in ("items", "usage-events")
        )
    tracker = Tracker(50, seed=0)
    history = list(tracker.history())
    assert items == [(entry["item"], entry) for entry in tracker.catalog()]
    assert all((event["user"], event) in events for event in history)
    assert len(history) < len(events) <= len(history) + 50
    assert result.stdout == f"Sent {len(events):,} simulated events to {deployment.topic('usage-events')}.\n"
