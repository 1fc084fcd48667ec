import json

import pytest
from click.testing import CliRunner

from recsys_cli.show import command
from recsys_stream.errors import InputError, ServiceError
from tests.support.serving import CATALOG, ids, served, small_events, small_recommender, small_source


def show(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def files(tmp_path):
    events = small_events(in_turn=True)
    return [write_lines(tmp_path / "events.jsonl", events), "--items", write_lines(tmp_path / "items.jsonl", CATALOG)]


@pytest.mark.parametrize(
    ("question", "first_row"),
    [
        ("--user ada", "1 tmux"),
        ("--user ada --category graphics --free-only", "1 GIMP (gimp)"),
        ("--item gimp -n 2 --offset 1", "2 krita"),
        ("--user ada --similar", "1 bo"),
        ("--user ed --item tmux", "The list is empty."),
        ("--user ada --item sublime", "1 Vim (vim)"),
        ("--item vim --by sequence", "1 Git (git)"),
        ("--user ada --seen only", "(used before)"),
        ("--session vim --session gimp -n 1", "next after GIMP"),
        ("--user ada --session gimp --category graphics", "next after GIMP"),
        ("--trending --days 2 --free-only", "1 Vim (vim) 5"),
    ],
)
def test_files_and_a_server_give_the_same_answer(files, question, first_row):
    with served(small_source(in_turn=True), http_token="sesame") as client:
        remote = ["--url", client.base_url, "--http-token", "sesame", *question.split()]
        assert show(*remote, "--json") == show(*files, *question.split(), "--json")
        assert first_row in " ".join(show(*remote).split())


def test_json_is_the_record(files):
    record = json.loads(show(*files, "--user", "ada", "-n", 3, "--json"))
    assert ids(record["items"]) == ids(small_recommender(in_turn=True).recommend("ada", 3))


@pytest.mark.parametrize("user", ["[/bold]\x1b[2J/x", ".."])
def test_outside_text_is_neither_markup_nor_an_escape(user):
    with served(small_source()) as client:
        client.post("/v1/events", json={"user": user, "item": "[red]:smile:\x9b"})
        client.post("/v1/events", json=[{"user": user, "item": "vim"}, {"user": "bo", "item": "[red]:smile:\x9b"}])
        shown = show("--url", client.base_url, "--user", user, "--similar")
    assert "[red]:smile:\\x9b" in shown
    assert f"Users like {repr(user)[1:-1]}" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "say what to show"),
        ("--item vim --similar", "say what to show"),
        ("--user ada --similar --free-only", "--free-only does not apply to similar users"),
        ("--user ada --days 3", "--days does not apply"),
        ("--user=", "--user is missing"),
        ("--user ada --url ftp://x", "--url must be"),
    ],
)
def test_wrong_calls(arguments, cause):
    with pytest.raises(InputError, match=cause):
        show(*arguments.split())


def test_a_missing_token_or_server_is_named():
    with served(small_source(), http_token="sesame") as client, pytest.raises(InputError, match="--http-token"):
        show("--url", client.base_url, "--user", "ada")
    with pytest.raises(ServiceError, match="nothing answers"):
        show("--url", client.base_url, "--user", "ada")
