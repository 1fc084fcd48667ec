"""A streaming item-to-item recommender. Start with `Recommender`.

Throughout, `lazy` marks an import that is slow and not always needed: numba, Arrow, SciPy, HTTP clients.
"""

from recsys_stream.errors import InputError
lazy from recsys_stream.evaluation.tables import evaluate, tune
lazy from recsys_stream.recommender import Recommender

__all__ = ["InputError", "Recommender", "evaluate", "tune"]
