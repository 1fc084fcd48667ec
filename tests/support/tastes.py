"""Small histories in which there is something to find."""

import random


def uses(baskets, **fields):
    """From {"ada": "ab"}, one event for each letter."""
    return [{"user": user, "item": item, **fields} for user, items in baskets.items() for item in items]


def grouped_events(seed=0, users=120, groups=6, items=12, each=6):
    """Each user takes `each` of their own group's items. The events are shuffled, and 20 minutes apart."""
    rng = random.Random(seed)
    baskets = {f"u{u}": [f"g{u % groups}-{i}" for i in rng.sample(range(items), each)] for u in range(users)}
    events = uses(baskets)
    rng.shuffle(events)
    return [event | {"time": 1_700_000_000 + 1200 * place} for place, event in enumerate(events)]
