"""Reads what a deployment keeps in Kafka, and checks that it can be trusted."""
