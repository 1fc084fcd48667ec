"""What the shop says about its items, indexed for rules and for likeness. Enter by `state.py`."""
