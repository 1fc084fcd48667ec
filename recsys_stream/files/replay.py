"""Runs the engine over files and writes its results to a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from recsys_stream.files.load import load_engine
from recsys_stream.files.misreads import check_something_is_used
from recsys_stream.files.rejects import RejectLog, refuse_to_overwrite
from recsys_stream.files.results import ResultFolder
from recsys_stream.files.settings import Loading

_REJECTED = "rejected.jsonl"


def replay(paths: Sequence[Path], out: Path, format: str, loading: Loading) -> None:
    files, folder = loading.files, ResultFolder(out, format)
    for path in (*folder.paths.values(), out / _REJECTED):
        refuse_to_overwrite(path, [*paths, files.items])
    with folder:
        with (staged := folder.staged / _REJECTED).open("wb") as rejected:
            engine = load_engine(paths, loading, None if files.rejected else RejectLog(rejected, out / _REJECTED))
        check_something_is_used(engine)
        folder.write(engine)
        if staged.stat().st_size:
            os.replace(staged, out / _REJECTED)
        elif not files.rejected:
            (out / _REJECTED).unlink(missing_ok=True)
