"""Splits CSV and its relatives into blocks, and knows the line of every row.

Arrow parses a piece of the file in which each line is one regular row. A piece with line breaks in cells, stray
quotes or rows of another length goes through the `csv` module, which is slower and tells where each row starts.
"""

import csv
import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from recsys_stream.core import Rejection
from recsys_stream.files.blocks import Block, plain_array
from recsys_stream.files.layout import Layout, single_separator

_MAX_ROW_LINES = 1000
_BLANK = ' \t"'


def delimited_blocks(pieces: Iterator[str], layout: Layout) -> Iterator[Block]:
    """`pieces` are whole lines, from the first after the header."""
    line, unfinished = layout.skipped_lines + 1, ""
    piece = next(pieces, "")
    while piece:
        following = next(pieces, "")
        text, separator = single_separator(unfinished + _without_header(piece, layout.header), layout.separator)
        if (block := _regular_block(text, separator, layout, line)) is not None:
            used, unfinished = len(block), ""
        else:
            lines = text.removesuffix("\n").split("\n")
            block, used = _irregular_block(lines, separator, layout, line, is_last=not following)
            unfinished = "".join(rest + "\n" for rest in lines[used:])
        yield block
        line, piece = line + used, following


def _without_header(piece: str, header: str | None) -> str:
    """Files that were joined repeat their header. It becomes a blank line."""
    if header and header in piece:
        return re.sub(f"(?m)^\ufeff?{re.escape(header)}$", "", piece)
    return piece


def _regular_block(text: str, separator: str, layout: Layout, first_line: int) -> Block | None:
    data = pa.py_buffer(text.encode())
    if separator == " " or ('"' in text and not _has_plain_quotes(data, separator)):
        return None
    places = [str(place) for place in range(len(layout.names))]
    try:
        table = arrow_csv.read_csv(
            data,
            arrow_csv.ReadOptions(column_names=places, block_size=data.size + 1, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = cache(lambda: text.split("\n"))
    return Block(
        layout.names,
        lambda place: plain_array(table.column(place)),
        np.arange(first_line, first_line + table.num_rows),
        _source(lambda row: lines()[row], separator, layout),
        separator=separator,
    )


def _has_plain_quotes(data: pa.Buffer, separator: str) -> bool:
    """Whether each cell that starts with a quote also ends with one, on the same line."""
    mark = rf"\x{ord(separator):02x}"
    cell = rf'("([^"\n]|"")*"| *([^" \n{mark}][^\n{mark}]*)?)'
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(np.array([0, data.size])), data])
    return bool(pc.match_substring_regex(whole, rf"^({cell}[\n{mark}])*$")[0].as_py())


def _irregular_block(
    lines: list[str], separator: str, layout: Layout, first_line: int, is_last: bool
) -> tuple[Block, int]:
    """The block, and how many lines it took. The rest start a row that goes on in the next piece."""
    width = len(layout.names)
    named = max((place + 1 for place, name in enumerate(layout.names) if name), default=width)
    columns: list[list[str]] = [[] for _ in range(width)]
    starts, broken = [0], {}
    for row, end in _rows(lines, separator, width, is_last):
        if len(row) != width:
            if len(row) < named or any(cell.strip() for cell in row[width:]):
                reason = f"the row has {len(row)} cells where the table has {width}"
                broken[len(starts) - 1], row = Rejection("cells", reason), []
            row = (row + [""] * width)[:width]
        for column, cell in zip(columns, row, strict=True):
            column.append(cell)
        starts.append(end)
    source = _source(lambda row: "\n".join(lines[starts[row] : starts[row + 1]]), separator, layout)
    numbers = first_line + np.array(starts[:-1], np.int64)
    return Block(layout.names, columns.__getitem__, numbers, source, broken, separator), starts[-1]


def _rows(lines: list[str], separator: str, width: int, is_last: bool) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of lines up to its end."""
    done = 0
    while done < len(lines):
        start = done
        rest = (lines[at].rstrip(" ") + "\n" for at in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                spanned, end = lines[done : start + reader.line_num], start + reader.line_num
                rows = [_split_with_stray_quotes(line, separator) for line in spanned] if len(spanned) > 1 else []
                if rows and all(len(own) == width for own in rows):  # two stray quotes, and whole rows between them
                    yield from zip(rows, range(done + 1, end + 1), strict=True)
                else:
                    yield row, end
                done = end
        except csv.Error:
            if not is_last and start + reader.line_num == len(lines) and len(lines) - done < _MAX_ROW_LINES:
                return
            # A quote that encloses no whole cell is part of the text, and must not swallow the rows below.
            done += 1
            yield _split_with_stray_quotes(lines[done - 1], separator), done


def _split_with_stray_quotes(line: str, separator: str) -> list[str]:
    mark = re.escape(separator)
    cells = re.findall(rf'(?: *"((?:[^"]|"")*)" *|([^{mark}]*)){mark}', line + separator)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]


def _source(written: Callable[[int], str], separator: str, layout: Layout) -> Callable[[int], str]:
    def source(row: int) -> str:
        text = written(row)
        return text.replace(separator, layout.separator) if text.strip(_BLANK + separator) else ""

    return source
