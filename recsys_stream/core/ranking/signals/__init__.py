"""Step 1: the signals. To add one, write its file and list it here; up to eight fit.

A pick's `source` is the signal with the largest claim, or else the first that speaks for it. Neighbors stay first:
they reach the most items, and the cut prunes by them.
"""

from typing import Any

from recsys_stream.core.arrays import step
from recsys_stream.core.ranking.evidence import Evidence, Tally
from recsys_stream.core.ranking.history import History
from recsys_stream.core.ranking.reasons import Credits
from recsys_stream.core.ranking.signal import Signal
from recsys_stream.core.ranking.signals.contacts import Contacts
from recsys_stream.core.ranking.signals.content import Content
from recsys_stream.core.ranking.signals.habit import Habit
from recsys_stream.core.ranking.signals.neighbors import Neighbors
from recsys_stream.core.ranking.signals.no_platform import NoPlatform
from recsys_stream.core.ranking.signals.sequence import Sequence
from recsys_stream.core.ranking.signals.similar_users import SimilarUsers
from recsys_stream.core.ranking.subjects import Subjects

SIGNALS: tuple[type[Signal], ...] = (Neighbors, NoPlatform, Sequence, Habit, Content, Contacts, SimilarUsers)


def _chain(signal: int) -> tuple[Any, Any]:
    """A kernel cannot loop over functions, so each signal's steps call those of the next."""
    gather, give_credit, is_last = SIGNALS[signal].gather, SIGNALS[signal].give_credit, signal == len(SIGNALS) - 1
    gather_rest, credit_rest = (None, None) if is_last else _chain(signal + 1)

    @step
    def gather_all(
        inputs: Any, lanes: Any, subjects: Subjects, position: int, history: History, evidence: Evidence
    ) -> None:
        """`lanes` has the sums that each signal adds to."""
        tally = Tally(evidence.sums[lanes[signal]], evidence.blocks, 1 << lanes[signal])
        evidence.scales[signal] = gather(inputs[signal], subjects, position, history, tally)
        if gather_rest is not None:
            gather_rest(inputs, lanes, subjects, position, history, evidence)

    @step
    def credit_all(inputs: Any, item: int, history: History, evidence: Evidence, credits: Credits) -> Any:
        """Returns the largest claim from this signal on, and whose it is."""
        total = evidence.sums[signal, item]
        claim = max(give_credit(inputs[signal], item, total, history, credits), int(total > 0))
        claim *= evidence.scales[signal] > 0
        if credit_rest is not None:
            other_claim, other = credit_rest(inputs, item, history, evidence, credits)
            if other_claim > claim:
                return other_claim, other
        return claim, signal

    return gather_all, credit_all


gather_all, credit_all = _chain(0)
