"""Spreads large jobs over the cores. Kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from recsys_stream.core.arrays.kernel import Array

_THREADS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 16)


def in_chunks[Result](work: Callable[[Array], Result], numbers: Array, chunk_size: int) -> Iterator[Result]:
    """`work` on each chunk, in order, with few results waiting. A single chunk runs in the calling thread."""
    chunks = [numbers[first : first + chunk_size] for first in range(0, len(numbers), chunk_size)]
    if len(chunks) < 2 or _THREADS == 1:
        yield from map(work, chunks)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        running: deque[Future[Result]] = deque()
        for chunk in chunks:
            running.append(pool.submit(work, chunk))
            if len(running) > 2 * _THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
