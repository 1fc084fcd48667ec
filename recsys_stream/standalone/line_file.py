"""A file of lines under a header, to which lines are added, and in which they can be wiped where they stand.

A wiped line is blank. Its first byte goes first, as a write of one byte cannot tear: that marks it as dead.
"""

import os
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from recsys_stream.durable import replacing, sync_folder_of

_DEAD = b"\t"
_LEAST_WASTE_BYTES = 1 << 20


class LineFile:
    """Lines are numbered from 0, after the header. Every change is on the disk when its call returns."""

    def __init__(self, path: Path) -> None:
        self._path, self._starts, self._wiped_bytes = path, array("q", [0]), 0

    def __len__(self) -> int:
        return len(self._starts) - 1

    @property
    def is_mostly_wiped(self) -> bool:
        return self._wiped_bytes > max(self._starts[-1] // 2, _LEAST_WASTE_BYTES)

    def open(self) -> Iterator[tuple[int, bytes]]:
        """Read all of it, before any other call. It mends what a crash has left half done."""
        half_wiped = []
        with self._path.open("rb") as file:
            self._starts, self._wiped_bytes = array("q", [len(file.readline())]), 0
            for number, line in enumerate(file):
                if not line.endswith(b"\n"):  # it was torn, so it was never confirmed
                    os.truncate(self._path, self._starts[-1])
                    break
                self._starts.append(self._starts[-1] + len(line))
                if not line.startswith(_DEAD):
                    yield number, line
                elif line.isspace():
                    self._wiped_bytes += len(line)
                else:
                    half_wiped.append(number)
        self.wipe(half_wiped)

    def read(self, numbers: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """Those of these lines that are not wiped."""
        with self._path.open("rb") as file:
            for number in numbers:
                file.seek(self._starts[number])
                if not (line := file.readline()).startswith(_DEAD):
                    yield number, line

    def append(self, lines: bytes) -> None:
        end = self._starts[-1]
        try:
            with self._path.open("r+b") as file:
                file.seek(end)
                file.write(lines)
                _sync(file)
        except OSError:
            os.truncate(self._path, end)  # or a restart would count what was refused
            raise
        self._starts.frombytes((end + 1 + np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))).tobytes())

    def wipe(self, numbers: list[int]) -> None:
        if not (spans := [(self._starts[number], self._starts[number + 1] - 1) for number in numbers]):
            return
        with self._path.open("r+b") as file:
            for is_whole in (False, True):
                for start, end in spans:
                    file.seek(start)
                    file.write(_DEAD.ljust(end - start) if is_whole else _DEAD)
                _sync(file)
        self._wiped_bytes += sum(end + 1 - start for start, end in spans)

    def replace(self, header: bytes, lines: Iterable[bytes]) -> None:
        """`open` is due."""
        with replacing(self._path, Path(f"{self._path}.new")) as file:
            file.write(header)
            file.writelines(lines)
        sync_folder_of(self._path)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
