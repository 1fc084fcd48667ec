"""The limit for freshness: each event is answered at once with an empty list, and with no transaction."""

import sys

from benchmarks.speed.rivals.loop_clients import open_clients

kafka, _, name, prefix, _ = sys.argv[1:]
consumer, producer = open_clients(kafka, f"{name}-{prefix}usage-events")
print("ready", flush=True)
while True:
    if message := consumer.poll(1):
        producer.produce(f"{name}-{prefix}recommendations", b"{}", b"mac:" + message.key())
        producer.poll(0)
