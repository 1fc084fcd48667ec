import json
import subprocess
import sys

import numpy as np
import pytest
import yaml
from jsonschema import Draft7Validator

from recsys_stream.core import FIXED_FIELDS, UNDATED_FIELD, EventReader
from recsys_stream.settings import EVENT_FIELDS, ModelSettings
from tests.support.streams import as_in_a_shop, mixed_events
from tests.support.workers import ROOT, Deployment
from worker.formats.catalog import PARTIAL_FIELD
from worker.settings import KafkaSettings
from worker.topics import Topics

CHANNELS = yaml.safe_load((ROOT / "docs/asyncapi.yaml").read_text())["channels"].values()
SCHEMAS = {
    channel["address"]: json.loads((ROOT / "docs" / channel["messages"]["record"]["payload"]["$ref"]).read_text())
    for channel in CHANNELS
}


def test_the_channels_and_input_fields_are_those_of_the_code():
    topics = Topics.of(KafkaSettings())
    assert SCHEMAS.keys() == {
        topics.events,
        topics.items,
        topics.recommendations,
        topics.neighbors,
        topics.next,
        topics.dead_letters,
    }
    assert SCHEMAS[topics.events]["properties"].keys() == {*EVENT_FIELDS, UNDATED_FIELD}
    assert SCHEMAS[topics.items]["properties"].keys() == {*FIXED_FIELDS, PARTIAL_FIELD}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"amount": -1},
        {"amount": 2e12},
        {"type": "hover"},
        {"type": "alias"},
        {"type": "impression"},
        {"user": ""},
        {"user": 1.5},
        {"time": []},
    ],
)
@pytest.mark.parametrize("without", [None, "user", "item", "rating", "contact", "previous", "recommendation"])
def test_the_event_schema_accepts_what_the_worker_accepts(change, without):
    events = [
        e | change for e in as_in_a_shop(mixed_events(1, count=100), 1) if "amount" not in change or e["type"] == "use"
    ]
    events = [{field: value for field, value in event.items() if field != without} for event in events]
    rejected = EventReader(ModelSettings()).read_dicts(events, np.full(len(events), 2 * 10**15)).rejected
    is_valid = Draft7Validator(SCHEMAS["usage-events"]).is_valid
    assert {row for row, event in enumerate(events) if not is_valid(event)} == rejected.keys()


def test_the_examples_run_and_what_a_worker_writes_fits_the_schemas(kafka, redis_url, tmp_path):
    with Deployment(kafka, redis_url, tmp_path) as deployment:
        deployment.start().ready()
        example = lambda name, topic: [sys.executable, ROOT / "examples" / name, kafka, deployment.topic(topic)]  # noqa: E731
        subprocess.run(example("tracker.py", "usage-events"), check=True)
        with subprocess.Popen(example("consumer.py", "recommendations"), stdout=subprocess.PIPE, text=True) as consumer:
            assert "mac:ada ['iterm']\n" in consumer.stdout
            consumer.kill()
        deployment.produce([*mixed_events(2), b"\xff", None, b"{}"])
        deployment.settle()
        for topic in ("recommendations", "recsys-neighbors", "recsys-next", "recsys-dead-letters"):
            records = [json.loads(value) for _, value in deployment.records(topic.removeprefix("recsys-")) if value]
            assert records[0].keys() == SCHEMAS[topic]["properties"].keys() - {"scenario", "variant"}
            for record in records:
                Draft7Validator(SCHEMAS[topic]).validate(record)
