"""Does a long pass over rows or lists a few milliseconds at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from recsys_stream.core import Array
from worker.round.boundary import RoundOutbox
from worker.round.publisher import Publisher

_SLICE_S = 0.003  # HTTP requests wait for at most one slice


class Task(NamedTuple):
    """Some rows of one kind, or `lists`, and what publishes them."""

    kind: str
    numbers: Array
    publish: Callable[[Array, RoundOutbox], None]


@dataclass
class Pass:
    """`tasks` gives None after a slice of other work. `changed_at` is when the oldest change came that it takes up."""

    tasks: Iterator[Task | None]
    changed_at: float
    began_at: float
    task: Task | None = None
    cost_s: float = 0.0


class Slicer:
    """It learns from each slice's cost how large the next of its kind may be."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher, self._sizes = publisher, defaultdict[str, int](lambda: 16)
        self._last: Pass | None = None
        self._full_kind: str | None = None  # of the last slice, if it was full

    def do_slice(self, of: Pass, budget_bytes: int, outbox: RoundOutbox) -> bool:
        """Returns False if the pass is at its end."""
        self._last, self._full_kind = of, None
        if not (of.task and len(of.task.numbers)):
            try:
                of.task = next(of.tasks)
            except StopIteration:
                return False
        if task := of.task:
            size = min(self._sizes[task.kind], self._publisher.fitting(task.kind, budget_bytes))
            task.publish(task.numbers[:size], outbox)
            of.task = task._replace(numbers=task.numbers[size:])
            self._full_kind = task.kind if len(task.numbers) >= self._sizes[task.kind] else None
        return True

    def note_cost(self, seconds: float) -> None:
        if self._last:
            self._last.cost_s += seconds
        if kind := self._full_kind:
            size = self._sizes[kind]
            self._sizes[kind] = int(min(max(size * _SLICE_S / max(seconds, 1e-6), 8), 2 * size, 512))
