"""Prints every user's list, now and as it changes: `python examples/consumer.py [HOST:PORT [TOPIC]]`."""

import asyncio
import json
import sys

from aiokafka import AIOKafkaConsumer


async def main(kafka="127.0.0.1:9092", topic="recommendations"):
    # Without read_committed, lists from a worker's aborted transaction would show too.
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(topic, bootstrap_servers=kafka, **options) as consumer:
        async for record in consumer:
            items = [pick["item"] for pick in json.loads(record.value)["items"]] if record.value else "deleted"
            print(record.key.decode(), items, flush=True)


asyncio.run(main(*sys.argv[1:]))
