"""rtrec's SLIM as its README sets it up: a bulk fit, then partial fits, each with lists for the users in it."""

import json
import sys
import time

import numpy as np
import pandas as pd
from rtrec.models import SLIM
from rtrec.recommender import Recommender

if __name__ == "__main__":
    pairs, batches = np.load(sys.argv[1]), int(sys.argv[2])
    events = pd.DataFrame({"user": pairs[:, 0], "item": pairs[:, 1], "tstamp": time.time(), "rating": 1.0})
    recommender, first = (
        Recommender(SLIM(min_value=0, max_value=15, nn_feature_selection=50)),
        len(events) - 1000 * batches,
    )
    recommender.bulk_fit(events[:first], parallel=True)
    seconds = []
    for start in range(first, len(events), 1000):
        batch, started = events[start : start + 1000], time.perf_counter()
        recommender.fit(batch, update_interaction=True, parallel=True)
        recommender.recommend_batch(batch["user"].unique().tolist(), top_k=10)
        seconds.append(time.perf_counter() - started)
    lists = recommender.recommend_batch(list(range(2000)), top_k=10)
    named = {f"user-{user}": [f"app-{item}" for item in items] for user, items in enumerate(lists)}
    print(json.dumps({"batch_s": seconds, "lists": named}))
