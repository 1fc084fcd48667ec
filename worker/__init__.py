"""The Faust worker, and all else that needs Kafka or Redis."""
