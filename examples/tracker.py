"""Sends a few usage events: `python examples/tracker.py [HOST:PORT [TOPIC]]`."""

import asyncio
import json
import sys
import time
import uuid

from aiokafka import AIOKafkaProducer

SESSIONS = [("ada", "textmate", 1200), ("bo", "textmate", 300), ("bo", "iterm", 2400)]


async def main(kafka="127.0.0.1:9092", topic="usage-events"):
    async with AIOKafkaProducer(bootstrap_servers=kafka, enable_idempotence=True) as producer:
        for user, item, seconds in SESSIONS:
            event = {"user": user, "item": item, "amount": seconds, "platform": "mac", "time": time.time()}
            event["id"] = str(uuid.uuid4())  # so that sending it again counts once
            await producer.send_and_wait(topic, json.dumps(event).encode(), key=user.encode())


asyncio.run(main(*sys.argv[1:]))
