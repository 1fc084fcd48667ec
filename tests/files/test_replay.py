import csv
import gzip
import subprocess
import sys

import pyarrow.parquet as parquet
import pytest
from click.testing import CliRunner

from recsys_cli.replay import command
from recsys_stream import Recommender
from recsys_stream.core import ALL_RECORDS, Answers, Query
from recsys_stream.errors import InputError
from recsys_stream.files.catalog import read_catalog
from recsys_stream.files.load import load_engine
from recsys_stream.files.rejects import RejectLog
from recsys_stream.files.settings import FileSettings, Loading
from recsys_stream.settings import FieldSettings, ModelSettings, ResourceSettings
from tests.support.event_files import read_json_lines, write_csv, write_json_lines
from tests.support.streams import START, by_key, mixed_events, results_of

KINDS = ("neighbors", "next", "recommendations")


@pytest.fixture
def replay(tmp_path):
    def replay(*arguments):
        done = CliRunner().invoke(command, [*map(str, arguments), "--out", tmp_path / "out"], catch_exceptions=False)
        assert (done.exit_code, done.stdout) == (0, ""), done.output
        return done.stderr

    return replay


def written(tmp_path):
    return tuple(by_key(read_json_lines(tmp_path / "out" / f"{kind}.jsonl")) for kind in KINDS)


def file(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def expected(events, as_of=None, **settings):
    recommender = Recommender(**settings)
    recommender.update(events)
    if as_of:
        recommender.advance(as_of)
    return results_of(recommender.engine)


def test_several_files_give_what_the_python_interface_gives(replay, tmp_path):
    events = mixed_events(1)
    first, second = write_csv(tmp_path / "a.csv", events[:700]), write_json_lines(tmp_path / "b.jsonl", events[700:])
    replay(first, second, "--id-field", "id")
    assert written(tmp_path) == expected(events)


@pytest.mark.parametrize("as_of", [None, START + 200])
def test_active_window(replay, tmp_path, as_of):
    events, days = mixed_events(2), 100 / 86_400
    replay(write_json_lines(tmp_path / "a", events), "--active-days", days, *(["--as-of", as_of] if as_of else []))
    assert written(tmp_path) == expected(events, as_of, active_days=days) != expected(events)


def test_gzip_on_stdin_applies_in_file_order(tmp_path):
    rows = "user,item,type\nada,vim,use\nada,vim,remove\nbo,vim,remove\nbo,vim,use\n"
    call = [sys.executable, "-m", "recsys_cli", "replay", "-", "--out", tmp_path / "out"]
    subprocess.run(call, input=gzip.compress(rows.encode()), check=True)
    assert list(written(tmp_path)[-1]) == [("all", "bo")]


def test_a_column_named_id_drops_no_distinct_event(replay, tmp_path):
    as_rows = [file(tmp_path, item, f"id,user,item\n1,ada,{item}\n") for item in ("vim", "git")]
    as_json = [write_json_lines(tmp_path / item, [{"id": 1, "user": "ada", "item": item}]) for item in ("a", "b")]
    replay(*as_rows, *as_json)
    assert {item for _, item in written(tmp_path)[0]} == {"vim", "git", "a", "b"}
    replay(*as_rows, "--id-field", "id")
    assert {item for _, item in written(tmp_path)[0]} == {"vim"}


def test_a_retry_in_json_lines_counts_once(replay, tmp_path):
    use = {"id": "e1", "user": "ada", "item": "vim"}
    others = [{"user": user, "item": item} for user, item in [("ada", "git"), ("bo", "git"), ("bo", "tmux")]]
    replay(write_json_lines(tmp_path / "a", [use] * 8 + others))
    assert written(tmp_path) == expected([use, *others]) != expected([use | {"id": None}] * 8 + others)


def test_catalog(tmp_path):
    text = 'ID,Name,Genres,Commercial,hidden\n007,"Vim, improved",a|b,yes,\n8.0,1984,"x, y",0,TRUE\n9,Bad,,maybe,\n'
    (entries,) = read_catalog(file(tmp_path, "items", text), FieldSettings(item_field="2"), FileSettings(), RejectLog())
    assert [tuple(entry.values()) for entry in entries.values()] == [
        ("007", "Vim, improved", ["a", "b"], True, None),
        ("8", "1984", ["x", "y"], False, True),
    ]


def test_tables_hold_the_same_results_and_no_formulas(replay, tmp_path):
    events = file(tmp_path, "a", "user,item\n@ada,=1+1\nbo,=1+1\nbo,007\n")
    catalog = write_json_lines(tmp_path / "items", [{"item": "007", "title": "-Bond", "categories": ["spy"]}])
    for format in ("jsonl", "csv", "parquet"):
        replay(events, "--items", catalog, "--format", format)
    neighbors, _, recommendations = written(tmp_path)
    score = recommendations["all", "@ada"]["items"][0]["score"]
    row = {"platform": "all", "user": "@ada", "rank": 1, "item": "007", "title": "-Bond", "score": score}
    row |= {"because": ["=1+1"], "source": "neighbors"}
    assert parquet.read_table(tmp_path / "out/recommendations.parquet").to_pylist() == [row]
    assert list(csv.DictReader((tmp_path / "out/recommendations.csv").read_text().splitlines())) == [
        row | {"user": "'@ada", "rank": "1", "title": "'-Bond", "score": str(score), "because": "'=1+1"}
    ]
    rows = parquet.read_table(tmp_path / "out/neighbors.parquet").to_pylist()
    assert [(row["item"], row["rank"], row["neighbor"], row["similarity"]) for row in rows] == [
        (item, 1, other, neighbors["all", item]["neighbors"][0]["similarity"])
        for item, other in [("007", "=1+1"), ("=1+1", "007")]
    ]


def test_a_failed_run_leaves_earlier_results_whole(replay, tmp_path, monkeypatch):
    def contents():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def full_disk(engine):
        raise OSError("No space left on device")

    replay(file(tmp_path, "a", "user,item\nada,vim\n,git\n"))
    before, other = contents(), file(tmp_path, "b", "user,item\nbo,git\n")
    assert before.keys() == {"neighbors.jsonl", "next.jsonl", "recommendations.jsonl", "rejected.jsonl"}
    with pytest.raises(InputError, match="no usable row"):
        replay(other, file(tmp_path, "c", "user,item\n"))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setitem(ALL_RECORDS, "recommendations", full_disk)
        replay(other)
    assert contents() == before
    replay(other)
    assert contents().keys() == {"neighbors.jsonl", "next.jsonl", "recommendations.jsonl"}


def test_the_r_tutorial(replay, tmp_path, public_data):
    matrix = public_data / "r-packages/user_packages.csv"
    replay(matrix, "--matrix", "--method", "euclidean-mean", "-k", 25)
    top_ten = "CircSpatial Daim gsarima hotspots migui MixSim NetIndices regress ResearchMethods RImageJ"
    assert " ".join(pick["item"] for pick in written(tmp_path)[-1]["all", "user1"]["items"]) == top_ten
    model = ModelSettings(method="euclidean-mean", k=25)
    engine = load_engine([matrix], Loading(model, FieldSettings(), FileSettings(matrix=True), ResourceSettings()))
    engine.items.settle()
    assert list(Answers(engine).scores("user1", ["abind", "aylmer"], Query())) == pytest.approx([0.96, 0.64])


@pytest.mark.parametrize(
    ("names", "catalog", "fields", "users", "items", "report"),
    [
        (
            ["online-retail/online-retail.csv.gz"],
            None,
            {"user_field": "CustomerID", "item_field": "StockCode"},
            4372,
            3684,
            "406,829 events, 135,080 rows rejected",
        ),
        (["ml-latest-small/ratings.csv.gz"], "ml-latest-small/movies.csv", {}, 610, 9724, "9,742 items"),
        (
            ["lastfm-2k/user_artists.dat.gz", "lastfm-2k/user_friends.dat"],
            "lastfm-2k/artists.dat.gz",
            {},
            1892,
            17632,
            "25,434 events",
        ),
        (["steam-200k/steam-200k.csv.gz"], None, {"user_field": "1", "item_field": "2"}, 12393, 5155, "200,000 events"),
    ],
    ids=["online-retail", "ml-latest-small", "lastfm-2k", "steam-200k"],
)
def test_public_data_loads_as_it_is(public_data, capsys, names, catalog, fields, users, items, report):
    paths, files = [public_data / name for name in names], FileSettings(items=catalog and public_data / catalog)
    engine = load_engine(paths, Loading(ModelSettings(), FieldSettings(**fields), files, ResourceSettings()))
    assert (len(engine.names.users), len(set(engine.users.profiles().item) - {-1})) == (users, items)
    assert report in capsys.readouterr().err
