"""The usual batch job: pandas reads, implicit fits cosine kNN, and neighbors and lists are written out."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
from implicit.nearest_neighbours import CosineRecommender
from implicit.utils import ParameterWarning
from scipy import sparse

K, N = 64, 10
warnings.simplefilter("ignore", ParameterWarning)  # it warns of a conversion of its own


def fit_matrix(matrix):
    model = CosineRecommender(K=K + 1)  # it counts the item itself
    model.fit(matrix, show_progress=False)
    return model


def fit(events):
    (users, user_ids), (items, item_ids) = pd.factorize(events["user"]), pd.factorize(events["item"])
    matrix = sparse.csr_matrix((np.ones(len(users)), (users, items)))
    return fit_matrix(matrix), matrix, np.asarray(user_ids), list(item_ids)


def neighbor_records(model, item_ids, users):
    table = model.similarity
    for item, item_id in enumerate(item_ids):
        span = slice(table.indptr[item], table.indptr[item + 1])
        order = np.argsort(-table.data[span])
        row = zip(table.indices[span][order].tolist(), table.data[span][order].tolist(), strict=True)
        listed = [{"item": item_ids[other], "similarity": similarity} for other, similarity in row if other != item]
        yield orjson.dumps({"item": item_id, "users": users[item], "neighbors": listed[:K]})


def list_record(user_id, items, scores, item_ids):
    picks = [{"item": item_ids[item], "score": score} for item, score in zip(items, scores, strict=True) if item >= 0]
    return orjson.dumps({"user": user_id, "items": picks})


def main(source, out):
    model, matrix, user_ids, item_ids = fit(pd.read_csv(source, engine="pyarrow"))
    items, scores = model.recommend(np.arange(len(user_ids)), matrix, N=N)
    lists = (
        list_record(*row, item_ids) for row in zip(user_ids.tolist(), items.tolist(), scores.tolist(), strict=True)
    )
    Path(out).mkdir(exist_ok=True)
    neighbors = neighbor_records(model, item_ids, matrix.getnnz(axis=0).tolist())
    for name, records in (("neighbors", neighbors), ("recommendations", lists)):
        with Path(out, f"{name}.jsonl").open("wb") as file:
            file.writelines(record + b"\n" for record in records)


if __name__ == "__main__":
    started = time.perf_counter()
    main(*sys.argv[1:])
    print(orjson.dumps({"after_imports": time.perf_counter() - started}).decode())
