"""Writes all of an engine's results to a folder."""

import os
import tempfile
from pathlib import Path
from typing import Self

from recsys_stream.core import ALL_RECORDS, Engine
from recsys_stream.errors import InputError
from recsys_stream.files.rejects import say
lazy from recsys_stream.files.result_tables import write_table


class ResultFolder:
    """Earlier results are replaced only once all new ones are written, to `staged`."""

    def __init__(self, out: Path, format: str) -> None:
        self._out, self._format = out, format
        self.paths = {kind: out / f"{kind}.{format}" for kind in ALL_RECORDS}

    def __enter__(self) -> Self:
        try:
            self._out.mkdir(parents=True, exist_ok=True)
            self._scratch = tempfile.TemporaryDirectory(prefix=".staged-", dir=self._out)
        except OSError as error:
            raise InputError(f"--out {self._out} cannot be written: {error.strerror}") from None
        self.staged = Path(self._scratch.name)
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def write(self, engine: Engine) -> None:
        for kind, path in self.paths.items():
            _write(engine, kind, self._format, self.staged / path.name)
        for path in self.paths.values():
            os.replace(self.staged / path.name, path)
        say(f"wrote {', '.join(map(str, self.paths.values()))}")


def _write(engine: Engine, kind: str, format: str, path: Path) -> None:
    with path.open("wb") as output:
        if format == "jsonl":
            output.writelines(lines.text[: lines.ends[-1]].data for lines in ALL_RECORDS[kind](engine))
            return
        titles = {entry["item"]: entry["title"] for entry in engine.catalog.entries() if entry.get("title")}
        write_table(output, format, kind, ALL_RECORDS[kind](engine), titles)
