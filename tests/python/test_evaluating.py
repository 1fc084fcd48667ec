import json

import pandas as pd
import pytest
from click.testing import CliRunner

import recsys_stream
from recsys_cli import load_commands
from recsys_stream import InputError, Recommender
from tests.support.streams import mixed_events

EVENTS = [event for event in mixed_events(1, platforms=("all",), span_s=10**6) if event["type"] == "use"]
TABLE = pd.DataFrame(EVENTS)[["user", "item", "amount", "time"]]


def printed(command, tmp_path, *flags):
    TABLE.to_parquet(tmp_path / "events")
    arguments = map(str, [command, tmp_path / "events", "--json", *flags])
    return json.loads(CliRunner().invoke(load_commands(), list(arguments), catch_exceptions=False).stdout)


def without_timings(result):
    if isinstance(result, dict):
        return {name: without_timings(part) for name, part in result.items() if "seconds" not in name}
    return list(map(without_timings, result)) if isinstance(result, list | tuple) else result


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ([], {}),
        (["--split", "last-item", "--method", "cosine-sum"], {"split": "last-item", "method": "cosine-sum"}),
        (["--streaming", "--same-time", "together"], {"streaming": True, "same_time": "together"}),
    ],
)
def test_evaluate_gives_what_the_command_prints(tmp_path, flags, keywords):
    result = recsys_stream.evaluate(TABLE, **keywords)
    assert without_timings(result) == without_timings(printed("evaluate", tmp_path, *flags))


def test_tune_gives_what_the_command_prints_and_its_settings_fit_a_recommender(tmp_path):
    result, out = recsys_stream.tune(TABLE, method="cosine-sum", metric="recall"), str(tmp_path / "tuned.toml")
    assert result | {"out": out} == printed("tune", tmp_path, "--method=cosine-sum", "--metric=recall", "--out", out)
    assert Recommender(**result["settings"]).engine.settings.k == result["settings"]["k"]


def test_a_test_table_a_catalog_and_bad_rows():
    train, test, hidden = TABLE[:800], TABLE[800:], pd.DataFrame({"item": TABLE["item"].unique()[:30], "hidden": True})
    plain = without_timings(recsys_stream.evaluate(train, test=test, method="learned"))
    assert plain["split"] == "given"
    assert without_timings(recsys_stream.evaluate(train, test=test, method="learned", catalog=hidden)) != plain
    holed = pd.concat([train, train[:1].assign(user=None)])
    with pytest.raises(InputError, match="event 800: user is missing"):
        recsys_stream.evaluate(holed, test=test)
    assert without_timings(recsys_stream.evaluate(holed, test=test, method="learned", skip_bad=True)) == plain
