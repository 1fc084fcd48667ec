import json
import random
import tomllib

from pytest import approx

from tests.support.tastes import grouped_events


def test_the_file_gives_what_tune_measured(write, run, measure, tmp_path):
    path = write(grouped_events())
    tuned = json.loads(run("tune", path, "--json", "--metric", "recall", "-n", 3, "--platforms", "mac,web"))
    stored = tomllib.loads((tmp_path / "tuned.toml").read_text())
    assert stored == tuned["settings"]
    assert (stored["n"], stored["platforms"]) == (3, ["mac", "web"])
    assert not {"contact_weight", "dislike_weight", "usage_weight"} & stored.keys()  # nothing to choose them by
    assert measure(path, "-n", 3)["methods"]["learned"]["recall"] == approx(tuned["before"])
    assert measure(path, "--config", "tuned.toml")["methods"][stored["method"]]["recall"] == approx(tuned["after"])
    assert tuned["after"] > tuned["before"] > tuned["popularity"]


def test_finds_that_contacts_matter(write, run):
    """Pairs of friends share a random basket, so co-occurrence says little and the friend says all."""
    rng, events = random.Random(0), []
    for pair in range(150):
        items = rng.sample(range(30), 8)
        for user, friend in ((2 * pair, 2 * pair + 1), (2 * pair + 1, 2 * pair)):
            events += [{"user": user, "item": item} for item in items]
            events.append({"user": user, "type": "follow", "contact": friend})
    tuned = json.loads(run("tune", write(events), "--json", "--user-blend", 0, "--method", "cosine-mean", "-k", 29))
    assert tuned["settings"]["contact_weight"] >= 0.5
    assert tuned["after"] > 1.1 * tuned["before"]


def test_given_settings_stay(write, run):
    shown = run("tune", write(grouped_events()), "--method", "cosine-mean", "-k", 2)
    assert 'method = "cosine-mean"\nk = 2\n' in shown
    assert "ridge" not in shown


def test_overwrites_only_its_own_file(write, run):
    path = write(grouped_events())
    before = path.read_text()
    assert "not written by tune" in run("tune", path, "--out", path, code=2)
    assert path.read_text() == before
    assert "no folder" in run("tune", path, "--out", "missing/tuned.toml", code=2)
    assert run("tune", path) == run("tune", path)


def test_the_weights_of_time_are_chosen_only_where_there_are_times(write, run):
    events, weights = grouped_events(), {"sequence_weight", "recency_weight", "trend_weight"}
    assert weights <= json.loads(run("tune", write(events), "--json"))["settings"].keys()
    undated = [{"user": event["user"], "item": event["item"]} for event in events]
    assert not weights & json.loads(run("tune", write(undated), "--json"))["settings"].keys()
