"""A worker's round, with no I/O and no clock: `owner.py` steps from fetches and a time to an outbox."""
