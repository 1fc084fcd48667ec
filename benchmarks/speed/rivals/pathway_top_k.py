"""Streaming co-occurrence, cosine and top K in Pathway, on both cores. With no license key it sends no telemetry."""

import json
import os
import sys
import threading
import time

import numpy as np

from benchmarks.speed.memory import peak_mb

os.environ["PATHWAY_THREADS"] = str(os.cpu_count())
import pathway as pw

pairs, batch_done, rows, moments = np.load(sys.argv[1]).tolist(), threading.Semaphore(0), {}, []


class Feed(pw.io.python.ConnectorSubject):
    def run(self):
        for batch in [pairs[:-5000], *(pairs[first:][:1000] for first in range(-5000, 0, 1000))]:
            for user, item in batch:
                self.next(user=user, item=item)
            self.commit()
            batch_done.acquire()
            moments.append(time.perf_counter())


def on_change(key, row, time, is_addition):
    if is_addition:
        rows[row["item"]] = row["best"]


used = pw.io.python.read(Feed(), schema=pw.schema_from_types(user=int, item=int), autocommit_duration_ms=None)
counts = used.groupby(pw.this.item).reduce(pw.this.item, users=pw.reducers.count())
together = used.join(used.copy(), pw.left.user == pw.right.user).select(item=pw.left.item, other=pw.right.item)
together = together.filter(pw.this.item != pw.this.other).groupby(pw.this.item, pw.this.other)
together = together.reduce(pw.this.item, pw.this.other, both=pw.reducers.count())
ranked = together.join(counts, pw.left.other == pw.right.item).select(
    pw.left.item, entry=pw.make_tuple(-pw.left.both / pw.right.users**0.5, pw.left.other)
)
best = ranked.groupby(pw.this.item).reduce(pw.this.item, entries=pw.reducers.sorted_tuple(pw.this.entry))
best = best.join(counts, pw.left.item == pw.right.item).select(
    pw.left.item,
    best=pw.apply_with_type(
        lambda entries, users: tuple((other, -value / users**0.5) for value, other in entries[:64]),
        tuple,
        pw.left.entries,
        pw.right.users,
    ),
)
pw.io.subscribe(best, on_change, on_time_end=lambda _: batch_done.release())
pw.run(monitoring_level=pw.MonitoringLevel.NONE)
total = sum(similarity for row in rows.values() for _, similarity in row)
print(json.dumps({"batch_s": (moments[-1] - moments[0]) / 5, "peak_mb": peak_mb(), "similarity_sum": total}))
