"""The limit for a Python consumer: fetch and decode, and nothing else."""

import json
import sys
import time

import orjson
import uvloop
from aiokafka import AIOKafkaConsumer


async def main(kafka, topic, events):
    async with AIOKafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest") as consumer:
        await consumer.getone()
        started, count = time.perf_counter(), 1
        while count < int(events):
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    orjson.loads(record.value)
                count += len(records)
        print(json.dumps({"rate": count / (time.perf_counter() - started)}))


uvloop.run(main(*sys.argv[1:]))
