"""The HTTP API with no Kafka behind it: one engine in this process, and a journal of the events it accepts."""
