"""An item's state: baskets move the counts, which decide its neighbors and what comes next. Enter by `state.py`."""
