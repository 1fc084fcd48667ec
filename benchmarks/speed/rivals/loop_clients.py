"""Kafka clients for the rivals that run beside a steady feed."""

import confluent_kafka


def open_clients(kafka, topic):
    consumer = confluent_kafka.Consumer({"bootstrap.servers": kafka, "group.id": topic, "fetch.wait.max.ms": 100})
    consumer.assign([confluent_kafka.TopicPartition(topic, partition, 0) for partition in range(12)])
    options = {"linger.ms": 0, "queue.buffering.max.messages": 1_000_000}
    return consumer, confluent_kafka.Producer({"bootstrap.servers": kafka} | options)
