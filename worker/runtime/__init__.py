"""Runs rounds against Kafka and Redis: restoring, taking shards over, committing."""
