"""Measures the engine on past events, and searches for its best settings."""
