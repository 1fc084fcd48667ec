"""Writes the two result formats as JSON, straight from the arrays.

A sweep writes millions of entries. Building Python objects for a JSON library would cost more than ranking them.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from recsys_stream.core.arrays import Array, Lists, Vocabulary, entries, kernel, pinned, step
from recsys_stream.core.batches import UNIT
from recsys_stream.core.events.list_ids import HASH_DIGITS
from recsys_stream.core.items.rows import ITEM, SIMILARITY, WEIGHT, ItemRows
from recsys_stream.core.ranking.plans import Plan
from recsys_stream.core.ranking.reasons import REASONS
from recsys_stream.core.ranking.rerank import BECAUSE, COLUMNS, PICK, SCORE, SOURCE, SOURCES, TopLists

RECORD_VERSION = 1


def _text(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


_ITEM, _USER, _USERS = _text('{"item":'), _text('{"user":'), _text(',"users":')
_NEIGHBORS, _SIMILARITY, _WEIGHT = _text(',"neighbors":['), _text(',"similarity":'), _text(',"weight":')
_ITEMS, _SCORE, _BECAUSE = _text('","items":['), _text(',"score":'), _text(',"because":[')
_END = _text(f'],"version":{RECORD_VERSION}}}\n')
_SOURCE_TEXTS = [f'],"source":"{source}"}}' for source in SOURCES]
_SOURCES, _SOURCE_ENDS = _text("".join(_SOURCE_TEXTS)), np.cumsum([0, *map(len, _SOURCE_TEXTS)])
_HEX = _text("0123456789abcdef")
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_COMMA, _CLOSE, _MINUS, _POINT, _ZERO = b",}-.0"
_SCORE_KEY = int.from_bytes(b'"score":')


class Lines(NamedTuple):
    """JSON Lines: record `i` is `text[ends[i] : ends[i + 1]]`, with its newline."""

    text: Array
    ends: Array

    def records(self, positions: Array | slice = slice(None)) -> list[bytes]:
        """The chosen records, without their newlines."""
        text, starts, ends = self.text.data, self.ends[:-1][positions].tolist(), self.ends[1:][positions].tolist()
        return [text[start : end - 1].tobytes() for start, end in zip(starts, ends, strict=True)]

    @classmethod
    def of(cls, records: list[bytes]) -> Lines:
        text = np.frombuffer(bytearray(b"\n").join([*records, b""]), np.uint8)
        return cls(text, np.cumsum([0, *(len(record) + 1 for record in records)]))

    def fingerprints(self) -> Array:
        """A hash of each list of recommendations that leaves out its scores. Never 0."""
        hashes = np.empty(len(self.ends) - 1, np.uint64)
        _fingerprint(self.text, self.ends, hashes)
        return hashes


def platform_text(platform: str) -> Array:
    return np.frombuffer(bytearray(b',"platform":' + msgspec.json.encode(platform)), np.uint8)


def _heading(platform: str, plan: Plan) -> Array:
    """A list's fields after `user`, up to the hash in its `id`."""
    fields = msgspec.json.encode({"platform": platform, **plan.labels, "id": f"{plan.arm}."})
    return np.frombuffer(bytearray(b"," + fields[1:-2]), np.uint8)


def neighbor_lines(rows: ItemRows, items: Array, names: Vocabulary, platform: Array, weights: bool) -> Lines:
    quoted, table = names.quoted(), rows.table
    room = (int(table.size[items].sum()) + 2 * len(items)) * (names.longest_quoted + 80)
    text, ends = np.empty(room, np.uint8), np.zeros(len(items) + 1, np.int64)
    _write_neighbors(table, rows.users, items, quoted, platform, weights, text, ends)
    return Lines(text[: ends[-1]], ends)


def list_lines(lists: TopLists, users: Vocabulary, items: Vocabulary, platform: str, plan: Plan) -> Lines:
    quoted_users, quoted_items, heading = users.quoted(), items.quoted(), _heading(platform, plan)
    room = (
        users.longest_quoted
        + len(heading)
        + 100
        + lists.picks.shape[1] * ((1 + REASONS) * (items.longest_quoted + 1) + 90)
    )
    text, ends = np.empty(room * len(lists.users), np.uint8), np.zeros(len(lists.users) + 1, np.int64)
    return Lines(text[: _write_lists(lists, quoted_users, quoted_items, heading, text, ends)], ends)


def list_id(picks: Array, items: Vocabulary, plan: Plan) -> str:
    """As `list_lines` would write it."""
    return f"{plan.arm}.{_hash_list(picks, items.quoted()):016x}"


def list_items(picks: Array, item_ids: list[str]) -> list[dict[str, Any]]:
    """One user's picks as the objects that `list_lines` would write."""
    return [
        {
            "item": item_ids[item],
            "score": score / UNIT,
            "because": [item_ids[first], item_ids[second], item_ids[third]]
            if third >= 0
            else [item_ids[reason] for reason in (first, second) if reason >= 0],
            "source": SOURCES[source],
        }
        for item, score, source, first, second, third in picks.tolist()
    ]


@step
def _hash_of(picks: Array, items: Lists) -> Any:
    """FNV-1a, over the quoted ids."""
    state = _FNV_START
    for pick in picks:
        for byte in entries(items, pick[PICK]):
            state = (state ^ np.uint64(byte)) * _FNV_PRIME
    return state


@pinned
@kernel
def _hash_list(picks: Array, items: Lists) -> Any:
    return _hash_of(picks, items)


@step
def _put(text: Array, at: int, part: Array) -> int:
    target = text[at:]
    for place in range(len(part)):
        target[place] = part[place]
    return at + len(part)


@step
def _put_byte(text: Array, at: int, byte: int) -> int:
    text[np.uint64(at)] = byte
    return at + 1


@step
def _put_digits(text: Array, at: int, number: int, digits: int) -> int:
    rest = np.uint64(number)
    for place in range(digits):
        text[np.uint64(at + digits - 1 - place)] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + digits


@step
def _put_whole(text: Array, at: int, number: int) -> int:
    digits, bound = 1, 10
    while number >= bound:
        digits, bound = digits + 1, bound * 10
    return _put_digits(text, at, number, digits)


@step
def _put_millionths(text: Array, at: int, number: int) -> int:
    if number < 0:
        at = _put_byte(text, at, _MINUS)
    at = _put_byte(text, _put_whole(text, at, abs(number) // UNIT), _POINT)
    return _put_digits(text, at, abs(number) % UNIT, 6)


@kernel
def _write_neighbors(
    rows: Lists, users: Array, items: Array, quoted: Lists, platform: Array, weights: bool, text: Array, ends: Array
) -> None:
    for position in range(len(items)):
        item = items[position]
        at = _put(text, _put(text, _put(text, ends[position], _ITEM), entries(quoted, item)), platform)
        at = _put(text, _put_whole(text, _put(text, at, _USERS), users[item]), _NEIGHBORS)
        for entry in entries(rows, item):
            at = _put(text, _put(text, at, _ITEM), entries(quoted, entry[ITEM]))
            at = _put_millionths(text, _put(text, at, _SIMILARITY), entry[SIMILARITY])
            if weights:
                at = _put_millionths(text, _put(text, at, _WEIGHT), entry[WEIGHT])
            at = _put_byte(text, _put_byte(text, at, _CLOSE), _COMMA)
        ends[position + 1] = _put(text, at - (rows.size[item] > 0), _END)


@kernel
def _write_lists(lists: TopLists, users: Lists, items: Lists, heading: Array, text: Array, ends: Array) -> int:
    for position in range(len(lists.users)):
        at = _put(text, _put(text, ends[position], _USER), entries(users, lists.users[position]))
        at, digits = _put(text, at, heading), _hash_of(lists.picks[position, : lists.sizes[position]], items)
        for place in range(HASH_DIGITS):
            at = _put_byte(text, at, _HEX[digits >> np.uint64(4 * (HASH_DIGITS - 1 - place)) & np.uint64(15)])
        at = _put(text, at, _ITEMS)
        for pick in lists.picks[position, : lists.sizes[position]]:
            at = _put(text, _put(text, at, _ITEM), entries(items, pick[PICK]))
            at = _put(text, _put_millionths(text, _put(text, at, _SCORE), pick[SCORE]), _BECAUSE)
            for column in range(BECAUSE, COLUMNS):
                if pick[column] < 0:
                    break
                at = _put_byte(text, _put(text, at, entries(items, pick[column])), _COMMA)
            source = _SOURCES[_SOURCE_ENDS[pick[SOURCE]] : _SOURCE_ENDS[pick[SOURCE] + 1]]
            at = _put_byte(text, _put(text, at - (pick[BECAUSE] >= 0), source), _COMMA)
        ends[position + 1] = _put(text, at - (lists.sizes[position] > 0), _END)
    return int(ends[-1])


@kernel
def _fingerprint(text: Array, ends: Array, hashes: Array) -> None:
    """FNV-1a. Only the key can read `"score":`, as quotes in ids are escaped."""
    for position in range(len(hashes)):
        state, recent, in_score = _FNV_START, np.uint64(0), False
        for byte in text[ends[position] : ends[position + 1]]:
            in_score = (in_score or recent == np.uint64(_SCORE_KEY)) and _MINUS <= byte <= _ZERO + 9
            if not in_score:
                state = (state ^ np.uint64(byte)) * _FNV_PRIME
                recent = recent << np.uint64(8) | np.uint64(byte)
        hashes[position] = state | np.uint64(1)
