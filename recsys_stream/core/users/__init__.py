"""A user's state: events fold into an exact profile, which is summed up as baskets. Enter by `state.py`."""
