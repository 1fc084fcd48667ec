"""The HTTP API and the page: one set of handlers for workers, read replicas, `serve` and `demo`."""
