"""implicit in a nonstop loop: read what has come, refit, write the neighbors, and publish the lists that changed."""

import itertools
import sys

import numpy as np
import orjson
import redis
from scipy import sparse

from benchmarks.speed.rivals.implicit_batch import N, fit_matrix, list_record, neighbor_records
from benchmarks.speed.rivals.loop_clients import open_clients

kafka, redis_url, name, prefix, history_file = sys.argv[1:]
consumer, producer = open_clients(kafka, f"{name}-{prefix}usage-events")
history, store = np.load(history_file), redis.Redis.from_url(redis_url)
matrix = sparse.csr_matrix((np.ones(len(history)), history.T))
item_ids, published = [f"app-{item}" for item in range(matrix.shape[1])], np.full((matrix.shape[0], N), -2)

for cycle in itertools.count():
    if events := [orjson.loads(message.value()) for message in consumer.consume(1_000_000, 0.01)]:
        pairs = np.array([(int(event["user"][5:]), int(event["item"][4:])) for event in events])
        matrix += sparse.csr_matrix((np.ones(len(pairs)), pairs.T), matrix.shape)
        matrix.data[:] = 1
    model = fit_matrix(matrix)
    records = neighbor_records(model, item_ids, matrix.getnnz(axis=0).tolist())
    store.mset({f"{name}:{prefix}neighbors:mac:{item}": record for item, record in zip(item_ids, records, strict=True)})
    items, scores = model.recommend(np.arange(matrix.shape[0]), matrix, N=N)
    for user in np.flatnonzero((items != published).any(axis=1)).tolist():
        record = list_record(f"user-{user}", items[user].tolist(), scores[user].tolist(), item_ids)
        producer.produce(f"{name}-{prefix}recommendations", record, f"mac:user-{user}")
    producer.flush()
    published = items
    if not cycle:
        print("ready", flush=True)
