"""Takes a score apart."""

import itertools

import numpy as np

from recsys_stream.core.batches import UNIT
from recsys_stream.core.ranking.pipeline import Pipeline
from recsys_stream.core.ranking.signal import Part
from recsys_stream.core.ranking.subjects import Subjects


def explain(pipeline: Pipeline, subject: Subjects, item: int | None, boost: float) -> Part:
    """`score`, and the `neighbors` and `adjustments` that add up to it."""
    if item is None:
        return {"score": 0.0, "neighbors": [], "adjustments": []}
    (raw, parts), ((factor,), (trend,)) = (
        pipeline.parts(subject, item),
        np.array(pipeline.factors(np.array([item]))).tolist(),
    )
    if trend != 1:
        parts.append({"kind": "trend", "factor": trend, "contribution": raw * (trend - 1)})
    if factor != 1:
        parts.append({"kind": "commercial" if factor else "hidden", "contribution": raw * trend * (factor - 1)})
    if boost != 1:
        parts.append({"kind": "boost", "factor": boost, "contribution": raw * trend * factor * (boost - 1)})

    # Rounding the running total, and not each part, makes the rounded parts add up to the rounded score.
    score = round(raw * (factor * trend) * boost)
    totals = [0, *map(round, itertools.accumulate(part["contribution"] for part in parts[:-1])), score]
    for part, (before, after) in zip(parts, itertools.pairwise(totals), strict=False):
        part["contribution"] = (after - before) / UNIT
    neighbors, adjustments = [part for part in parts if "kind" not in part], [part for part in parts if "kind" in part]
    return {"score": score / UNIT, "neighbors": neighbors, "adjustments": adjustments}
