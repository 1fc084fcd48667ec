"""What the signals add up for one user, and how that becomes a score.

All sums are of whole numbers, so they do not depend on the order in which a process happened to learn things.
"""

from typing import Any, NamedTuple

import numpy as np

from recsys_stream.core.arrays import Array, step, zero

BLOCK_BITS = 6  # items are scanned and cleared in blocks, and only the blocks that hold evidence


class Evidence(NamedTuple):
    """Scratch space, which is all zero between two users.

    A signal's part in a score is `sums[signal, item] * scales[signal]`, in millionths. `blocks` has a bit for each
    signal with a sum there.
    """

    sums: Array
    scales: Array
    blocks: Array


class Tally(NamedTuple):
    """One signal's share of the evidence."""

    sums: Array
    blocks: Array
    bit: int


def new_evidence(signals: int, items: int) -> Evidence:
    blocks = (items >> BLOCK_BITS) + 1
    return Evidence(np.zeros((signals, blocks << BLOCK_BITS), np.int64), np.zeros(signals), np.zeros(blocks, np.uint8))


@step
def add(tally: Tally, item: Any, amount: int) -> None:
    tally.sums[item] += amount
    tally.blocks[item >> BLOCK_BITS] |= tally.bit


@step
def flag_all_blocks(tally: Tally) -> None:
    """Quicker than `add`, for a signal that reaches most of them."""
    for block in range(len(tally.blocks)):
        tally.blocks[block] |= tally.bit


@step
def scale_of(evidence: Evidence, divisors: Any, signal: int, item: Any) -> float:
    """A signal may have a divisor for each item."""
    scale, by_item = evidence.scales[signal], divisors[signal]
    return float(scale / max(by_item[item], 1) if len(by_item) else scale)


@step
def raw_score(evidence: Evidence, divisors: Any, item: Any) -> float:
    """In millionths, before the item's factor."""
    score = 0.0
    for signal in range(len(divisors) - 1, -1, -1):
        if evidence.blocks[item >> BLOCK_BITS] >> signal & 1:
            score += evidence.sums[signal, item] * scale_of(evidence, divisors, signal, item)
    return score


@step
def clear_evidence(evidence: Evidence) -> None:
    end = 0
    while end < len(evidence.blocks):
        first, signals = end, evidence.blocks[end]
        while end < len(evidence.blocks) and evidence.blocks[end] == signals:
            evidence.blocks[end] = 0
            end += 1
        for signal in range(len(evidence.sums)):
            if signals >> signal & 1:
                zero(evidence.sums[signal][first << BLOCK_BITS : end << BLOCK_BITS])
