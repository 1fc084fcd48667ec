"""Use with no platform says what goes together on every platform, so its neighbors count there too."""

from collections.abc import Iterator
from typing import Any

from recsys_stream.core.arrays import step
from recsys_stream.core.ranking.evidence import Tally
from recsys_stream.core.ranking.history import History
from recsys_stream.core.ranking.reasons import Credits
from recsys_stream.core.ranking.signal import Part
from recsys_stream.core.ranking.signals.neighbors import Neighbors
from recsys_stream.core.ranking.subjects import Subjects

_gather_neighbors, _credit_neighbors = Neighbors.gather, Neighbors.give_credit


@step
def _gather(inputs: Any, subjects: Subjects, position: int, history: History, tally: Tally) -> float:
    return float(_gather_neighbors(inputs, subjects, position, history, tally)) if inputs.scale else 0.0


@step
def _give_credit(inputs: Any, item: int, total: int, history: History, credits: Credits) -> int:
    return int(_credit_neighbors(inputs, item, total, history, credits)) if inputs.scale else 0


class NoPlatform(Neighbors):
    gather, give_credit, joins_first = _gather, _give_credit, True

    def prepare(self) -> Any:
        if self.scene.of_all is None or self.scene.of_all is self.model or not self.settings.is_fully_learned:
            return super().prepare()._replace(scale=0.0)
        self.model = self.scene.of_all
        return super().prepare()

    def explain(self, history: History, item: int, total: int, scale: float) -> Iterator[Part]:
        for part in super().explain(history, item, total, scale) if self.inputs.scale else ():
            yield {"kind": "no-platform"} | {name: part[name] for name in part if name not in ("similarity", "usage")}
