"""Reads events and catalogs from files and tables, and writes results to files."""
