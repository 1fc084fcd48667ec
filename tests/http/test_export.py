import json

from click.testing import CliRunner

from recsys_cli.show import command
from recsys_stream import Recommender
from recsys_stream.standalone.source import LocalSource
from tests.support.serving import ids, served

LIST_ID = f"home.b.{'0' * 16}"
EVENTS = [
    {"item": "vim", "amount": 2.5, "platform": "mac", "time": "2024-01-03T10:00:00Z", "id": "e1"},
    {"item": "vim", "amount": 1, "platform": "mac", "time": "2024-01-16T10:00:00Z"},
    {"item": "vim", "amount": -0.5, "platform": "mac", "time": "2024-01-17"},
    {"item": "git", "rating": 4, "time": "2024-01-18"},
    {"item": "ed", "type": "dismiss", "time": "2024-01-19"},
    {"item": "tmux", "type": "impression", "recommendation": LIST_ID, "time": "2024-01-20"},
    {"type": "follow", "contact": "bo", "time": "2024-01-21"},
    {"type": "alias", "previous": "phone", "time": "2024-01-22"},
    {"user": "phone", "item": "zsh", "type": "view", "time": "2024-01-23"},
    {"type": "alias", "previous": "kiosk", "time": "2024-01-24"},
    {"user": "bo", "type": "alias", "previous": "kiosk", "time": "2024-01-25"},
    {"user": "kiosk", "item": "private", "time": "2024-01-26"},
    {"user": "cy", "item": "vim", "time": "2024-01-01"},
    {"user": "cy", "type": "forget", "time": "2024-01-27"},
]


def test_a_users_export_has_all_of_theirs_and_nothing_of_others():
    (recommender := Recommender()).update({"user": "ada"} | event for event in EVENTS)
    with served(LocalSource(recommender.engine)) as client:
        ada, cy, nobody = (client.get(f"/v1/users/{user}/export").json() for user in ("ada", "cy", "nobody"))
        arguments = ["--user", "ada", "--export", "--url", str(client.base_url)]
        table, shown = (CliRunner().invoke(command, arguments + more).stdout for more in ([], ["--json"]))
    assert ada == recommender.export("ada") == json.loads(shown) and "rating 4.0" in table
    assert ada["history"][0] == {
        "user": "ada",
        "type": "use",
        "item": "vim",
        "platform": "mac",
        "amount": 3.5,
        "first_time": "2024-01-03T10:00:00.000000Z",
        "time": "2024-01-16T10:00:00.000000Z",
        "weeks": ["2024-01-01", "2024-01-15"],
    }
    values = [
        [one[name] for name in ("user", "type", "item", "amount", "rating", "count") if name in one]
        for one in ada["history"]
    ]
    assert values[1:] == [
        ["ada", "use", "vim", -0.5],
        ["ada", "rate", "git", 4],
        ["ada", "dismiss", "ed"],
        ["ada", "impression", "tmux", 1],
        ["phone", "view", "zsh"],
    ]
    assert (ids(ada["contacts"], "contact"), ids(ada["aliases"], "previous")) == (["bo"], ["phone", "kiosk"])
    assert [(one["scenario"], one["variant"], one["count"]) for one in ada["variants"]] == [("home", "b", 1)]
    assert (ada["event_ids"], ids(ada["recommendations"], "platform")) == (1, ["all", "mac"])
    assert cy == nobody | {"user": "cy", "forgotten_until": "2024-01-27T00:00:00.000000Z"}
    assert not any(value for name, value in nobody.items() if name != "user")
