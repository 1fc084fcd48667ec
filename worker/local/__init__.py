"""Real Kafka and Redis on loopback, with no Docker and no root: for `recsys-stream dev`, tests and benchmarks."""
