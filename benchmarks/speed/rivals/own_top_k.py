"""Our side of the comparison with Pathway, in a process of its own so that its memory can be read."""

import json
import sys
import time

import numpy as np

from benchmarks.speed.memory import peak_mb
from recsys_stream import Recommender

pairs, recommender = np.load(sys.argv[1]).tolist(), Recommender(method="cosine-sum")
for batch in [pairs[:-5000], *(pairs[first:][:1000] for first in range(-5000, 0, 1000))]:
    recommender.update({"user": user, "item": item} for user, item in batch)
    recommender.engine.items.settle()
    if len(batch) > 1000:
        started = time.perf_counter()
figures = {"batch_s": (time.perf_counter() - started) / 5, "peak_mb": peak_mb()}
total = sum(entry["similarity"] for item in {item for _, item in pairs} for entry in recommender.neighbors(item))
print(json.dumps(figures | {"similarity_sum": total}))
