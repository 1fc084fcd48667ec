"""Writes event files, and shows batches as plain dicts."""

import csv
import json

from recsys_stream.core import TYPE_OF_KIND
from recsys_stream.core.batches import NONE, VALUE_SCALE
from recsys_stream.settings import EVENT_FIELDS


def write_csv(path, events):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, EVENT_FIELDS)
        writer.writeheader()
        writer.writerows(events)
    return path


def write_json_lines(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def events_of(batch):
    """`target` is the item or the contact, `value` the amount or the rating, and `time` in seconds."""
    rows = batch.rows
    return [
        {
            "user": batch.users[rows.user[row]],
            "target": [*batch.users, None][rows.contact[row]]
            if rows.item[row] == NONE
            else batch.items[rows.item[row]],
            "type": TYPE_OF_KIND[rows.kind[row]],
            "platform": batch.platforms[rows.platform[row]],
            "value": rows.value[row] / VALUE_SCALE,
            "time": rows.time_us[row] / 1e6,
        }
        for row in range(len(rows))
    ]
