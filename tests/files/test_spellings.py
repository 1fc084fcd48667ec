from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from recsys_stream.clock import ArrivalClock
from recsys_stream.errors import InputError
from recsys_stream.files.parser import parse_table
from recsys_stream.settings import FieldSettings, ModelSettings
from tests.support.event_files import events_of

MOMENT = datetime(2024, 1, 31, 13, 5, tzinfo=UTC)
MIDNIGHT = datetime(2024, 1, 31, tzinfo=UTC)


def column(name, *cells, separator=","):
    rows = [("user", "item", name), *(("ada", "vim", f'"{cell}"') for cell in cells)]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        *[
            (text, MOMENT)
            for text in (
                "2024-01-31T13:05:00Z",
                "2024-01-31 13:05",
                "2024-01-31T18:35:00+05:30",
                "2024-01-31 08:05:00 -0500",
                "2024-01-31 13:05:00.000000000 UTC",
                "2024/1/31 13:05",
                "31.01.2024 13:05",
                "1/31/2024 1:05 PM",
                "Jan 31, 2024, 1:05pm",
                "Wed, 31 Jan 2024 13:05:00 GMT",
                "20240131130500",
                "1706706300",
                "1706706300000",
                "1.7067063e9",
            )
        ],
        *[(text, MIDNIGHT) for text in ("2024-01-31", "20240131", "31-Jan-24", "31-01-2024", "1/31/2024 12:00 AM")],
    ],
)
def test_times(read, text, moment):
    assert read(column("time", text), "time") == [moment.timestamp()]
    assert read(column("time", "soon", text, "30.02.2024x"), "time") == [moment.timestamp()]


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(read):
    with pytest.raises(InputError, match=r"45322\.5 looks like a spreadsheet's day number"):
        read(column("date", "45322.5", "", "45323"))
    assert read(column("time", "1", "45323"), "time") == [1, 45323]


def test_day_and_month_are_never_guessed(read):
    february, january = datetime(2024, 2, 1, tzinfo=UTC).timestamp(), datetime(2024, 1, 2, tzinfo=UTC).timestamp()
    for cells in (["01/02/2024"], ["01/02/2024", "13/01/2024", "01/13/2024"], ["13/02/24"]):
        with pytest.raises(InputError, match=f"line 2: the date '{cells[0]}'.*--date-order"):
            read(column("date", *cells))
    assert read(column("date", "01/02/2024"), "time", date_order="dmy") == [february]
    assert read(column("date", "01/02/24", "13/02/24"), "time", date_order="mdy") == [january]
    assert read(column("date", "24/01/02"), "time", date_order="ymd") == [january]
    assert read(column("date", "01/02/2024", "31/01/2024"), "time")[0] == february


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1,200", "2.5"], ",", [1200, 2.5]),
        (["1,200", "2,5"], ",", [1.2, 2.5]),
        (["1.200", "3"], ",", [1.2, 3]),
        (["1.200", "12.345,75"], ";", [1200, 12345.75]),
        (["1.200", "2.5"], ";", [1.2, 2.5]),
        (["1\u00a0200,5", "1e3", "", "n/a"], ";", [1200.5, 1000, 1, 1]),
        (["2", "inf", "-1e13", "5 s", "#DIV/0!", "1,2,3"], ",", [2]),
    ],
)
def test_numbers(read, cells, separator, numbers):
    assert read(column("amount", *cells, separator=separator), "value") == numbers


@pytest.mark.parametrize(
    ("cell", "separator", "point", "comma"), [("1,200", ",", 1200, 1.2), ("1.200", ";", 1.2, 1200)]
)
def test_decimal_marks_are_never_guessed(read, cell, separator, point, comma):
    content = column("amount", "7", cell, separator=separator)
    with pytest.raises(InputError, match=r"line 3: .*--decimal"):
        read(content)
    assert read(content, "value", decimal="point") == [7, point]
    assert read(content, "value", decimal="comma") == [7, comma]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_tables(make):
    table = make(
        {
            "userId": [7.0, float("nan"), 8.0],
            "item": ["007", "vim", "1.0"],
            "amount": [None, 1, 3],
            "platform": ["Mac", None, None],
            "timestamp": [MOMENT, None, MIDNIGHT],
            "other": [[1], [], [2]],
        }
    )
    parsed, _ = parse_table(table, ModelSettings(), FieldSettings(), ArrivalClock())
    batch, rejected = parsed.batch, parsed.rejected
    assert [tuple(event.values()) for event in events_of(batch)] == [
        ("7", "007", "use", "mac", 1, MOMENT.timestamp()),
        ("8", "1.0", "use", "all", 3, MIDNIGHT.timestamp()),
    ]
    assert {row: rejection.reason for row, rejection in rejected.items()} == {1: "user (userId) is missing"}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"user": [7, "ada"], "item": pd.Categorical(["vim", "git"], ["x", "git", "vim"])}),
        pl.DataFrame({"user": ["7", "ada"], "item": ["vim", "git"]}, schema_overrides={"item": pl.Categorical}),
        pa.concat_tables([pa.table({"user": [u], "item": [i]}) for u, i in [("", ""), ("7", "vim"), ("ada", "git")]])[
            1:
        ],
    ],
)
def test_mixed_categorical_and_chunked_columns(table):
    batch = parse_table(table, ModelSettings(), FieldSettings(), ArrivalClock())[0].batch
    assert [(event["user"], event["target"]) for event in events_of(batch)] == [("7", "vim"), ("ada", "git")]
    assert not len(parse_table(table[:0], ModelSettings(), FieldSettings(), ArrivalClock())[0].batch)
