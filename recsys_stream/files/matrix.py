"""Turns a matrix with items as rows and users as columns into one row for each use."""

import itertools

import numpy as np
import pyarrow as pa

from recsys_stream.core import Coded
from recsys_stream.errors import InputError
from recsys_stream.files.blocks import Block, Cells, coded, is_text, map_text
from recsys_stream.files.spellings import NumberReader

_FLAGS = {"true": "1", "false": "0"}


def melt(block: Block, numbers: NumberReader) -> Block:
    """A block of `user`, `item` and `amount` without the cells that are empty or 0. A broken row stays one row."""
    users = list(block.names[1:])
    if block.is_json or not users:
        raise InputError("--matrix needs a table with items in its first column, and a column for each user")
    values, codes = map_text(_joined([block.cells(place + 1) for place in range(len(users))]), _flag_as_number)
    codes = codes.reshape(len(users), len(block)).T
    by_row = Block((), block.cells, np.repeat(block.lines, len(users)), separator=block.separator)
    amounts = numbers.read(Coded(values, codes), by_row)
    assert isinstance(amounts, Coded)
    used = np.array([value not in (None, 0) for value in amounts.values], bool)[codes]
    used[list(block.broken), 0] = True
    rows, columns = np.nonzero(used)
    items = coded(block.cells(0))
    cells = [Coded(users, columns), Coded(items.values, items.codes[rows]), Coded(amounts.values, codes[rows, columns])]
    source = block.source
    return Block(
        ("user", "item", "amount"),
        cells.__getitem__,
        block.lines[rows],
        source and (lambda row: source(rows[row])),
        {int(np.searchsorted(rows, row)): rejection for row, rejection in block.broken.items()},
        block.separator,
    )


def _joined(columns: list[Cells]) -> Cells:
    arrays = [column for column in columns if isinstance(column, pa.Array)]
    if not arrays:
        return list(itertools.chain.from_iterable(columns))
    return pa.concat_arrays(arrays if all(map(is_text, arrays)) else [array.cast(pa.string()) for array in arrays])


def _flag_as_number(text: str) -> str:
    return _FLAGS.get(text.lower(), text)
