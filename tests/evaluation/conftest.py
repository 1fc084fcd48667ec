import json
import sys

import pytest

from recsys_cli import main


@pytest.fixture
def write(tmp_path):
    """Saves events as JSON Lines, and returns the path."""

    def save(events, name="events.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(event) + "\n" for event in events))
        return tmp_path / name

    return save


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Calls the command line. Returns its stdout, or with `code` set, its last line on stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["recsys-stream", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return err.splitlines()[-1] if code else out

    return call


@pytest.fixture
def measure(run):
    return lambda *arguments: json.loads(run("evaluate", *arguments, "--json"))
