"""Containers and helpers for kernels. They know nothing of recommending."""

from recsys_stream.core.arrays.best import Best, new_best, offer, sort_best
from recsys_stream.core.arrays.kernel import Array, kernel, pinned, shared, step
from recsys_stream.core.arrays.numbering import Numbering
from recsys_stream.core.arrays.ragged import Lists, Ragged, entries, prefetch, prefetch_array, resized, zero
from recsys_stream.core.arrays.runs import distinct, end_of_run, last_of_each, runs
from recsys_stream.core.arrays.sets import Sets
from recsys_stream.core.arrays.texts import Texts
from recsys_stream.core.arrays.threads import in_chunks
from recsys_stream.core.arrays.vocabulary import NewIds, Vocabulary
