"""The limit for freshness with our guarantee: an echo that commits its answers and its offsets in a transaction."""

import sys

from confluent_kafka import Producer

from benchmarks.speed.rivals.loop_clients import open_clients

kafka, _, name, prefix, _ = sys.argv[1:]
consumer, _ = open_clients(kafka, f"{name}-{prefix}usage-events")
options = {"bootstrap.servers": kafka, "transactional.id": name + prefix, "linger.ms": 0, "retry.backoff.ms": 1}
producer = Producer(options | {"log_level": 0})
producer.init_transactions()
producer.list_topics(topic := f"{name}-{prefix}recommendations", 10)
print("ready", flush=True)
while True:
    if first := consumer.poll(1):
        producer.begin_transaction()
        for message in (first, *consumer.consume(10_000, 0)):
            producer.produce(topic, b"{}", b"mac:" + message.key())
        offsets = [at for at in consumer.position(consumer.assignment()) if at.offset >= 0]
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()
