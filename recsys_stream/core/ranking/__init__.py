"""A user's list: signals -> filter and boost -> best M -> pins and diversity. Enter by `ranker.py`."""
