"""Keeps Redis equal to the result topics."""
