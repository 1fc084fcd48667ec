"""Compares the quality of the lists with that of `implicit` and EASE, on public data sets."""
