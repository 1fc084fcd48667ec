"""Outside records become checked batches of events."""
