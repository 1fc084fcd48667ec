"""The textbook design: amounts, baskets, item counts and pair counts in Faust tables, updated for each event.

It gets the history for free, as arrays, and does less than a worker: plain cosine, no transactions, and only the
rows and lists of the item and user in a new pair.
"""

import sys
from collections import Counter, defaultdict

import numpy as np
import orjson
from redis.asyncio import Redis
from scipy import sparse

from benchmarks.speed.rivals.faust_runner import run_agent

kafka, topic, events, redis_url, history_file = sys.argv[1:]
history = np.load(history_file)
owns = sparse.csr_array((np.ones(len(history), np.int32), history.T))
old_pairs, users = (owns.T @ owns).tocsr(), owns.sum(axis=0)
partners, neighbors, new_pairs = defaultdict(Counter), {}, []


def top_k(item):
    together = old_pairs[[item]].toarray()[0]
    together[list(partners[item])] += np.fromiter(partners[item].values(), np.int32)
    similarity = together / np.sqrt(users[item] * np.maximum(users, 1))
    similarity[item] = 0
    best = np.argpartition(-similarity, 64)[:64]
    return best, similarity[best]


def make_handler(app):
    amounts, item_counts, pair_counts = (app.Table(name, default=int) for name in ("amounts", "items", "pairs"))
    baskets, redis, output = (
        app.Table("baskets"),
        Redis.from_url(redis_url),
        app.topic(f"{app.conf.id}-lists", internal=True),
    )

    neighbors.update((item, top_k(item)) for item in np.flatnonzero(users))

    async def handle(event):
        if not new_pairs:
            await output.maybe_declare()
        user, item = int(event["user"][5:]), int(event["item"][4:])
        amounts[f"{user}|{item}"] += event["amount"]
        basket = baskets.get(user) or owns.indices[owns.indptr[user] : owns.indptr[user + 1]].tolist()
        if item in basket:
            return
        for other in basket:
            for row, column in ((item, other), (other, item)):
                pair_counts[f"{row}|{column}"] += 1
                partners[row][column] += 1
        baskets[user] = basket = [*basket, item]
        item_counts[item] += 1
        users[item] += 1
        new_pairs.append((user, item))
        neighbors[item] = top_k(item)
        await redis.set(f"textbook:{item}", orjson.dumps(neighbors[item], option=orjson.OPT_SERIALIZE_NUMPY))
        scores = np.zeros(len(users))
        for owned in basket:
            scores[neighbors[owned][0]] += neighbors[owned][1]
        scores[basket] = 0
        await output.send(key=event["user"], value=np.argpartition(-scores, 10)[:10].tolist())

    return handle


def check():
    now = sparse.csr_array((np.ones(len(history) + len(new_pairs)), np.concatenate([history, new_pairs]).T))
    item = new_pairs[-1][1]
    best, similarity = neighbors[item]
    together = (now[:, [item]].T @ now).toarray()[0]
    assert np.allclose(similarity, together[best] / np.sqrt(together[item] * np.maximum(now.sum(axis=0)[best], 1)))


run_agent(kafka, topic, events, make_handler, check)
