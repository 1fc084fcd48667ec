"""Reads the public data sets from the folder in RECSYS_TEST_DATA. docs/quality.md gives their sources."""

import gzip
import os
from pathlib import Path

import polars as pl

from recsys_stream.clock import ArrivalClock
from recsys_stream.core import EventRules, Names
from recsys_stream.errors import InputError
from recsys_stream.evaluation.history import History, Split
from recsys_stream.settings import FieldSettings, ModelSettings

RANDOM_SPLIT = ("steam-200k", "lastfm-2k", "online-retail", "ml-latest-small")
FIXED_SPLIT = {"gowalla": 20, "citeulike-a": 50}  # with the list length at which each is published
LAST_ITEM = ("ml-1m", "amazon-beauty", "amazon-beauty-dated", "yoochoose-100k")
VISITS = ("ml-latest-small", "online-retail", "online-retail-carts", "amazon-beauty-dated", "yoochoose-100k")
_SOME_MIDNIGHT_S = 1_600_041_600


def timed(name: str) -> pl.DataFrame:
    """Users, items and times in epoch seconds. A set that has only an order gets a second for each place in it."""
    if name == "ml-1m":
        return _by_place(_user_lines("ml-1m/ml-1m.txt.gz"))
    if name == "amazon-beauty":
        return _by_place(_user_lines("amazon-beauty/Beauty.txt.gz"))
    if name == "amazon-beauty-dated":
        days = _user_lines("amazon-beauty/Beauty_time_org_rank.txt.gz")["item"].cast(pl.Int64)
        return _user_lines("amazon-beauty/Beauty_item_org_rank.txt.gz").with_columns(time=days)
    if name == "yoochoose-100k":
        files = (f"yoochoose-100k/yoochoose-clicks-100k_{part}.txt.gz" for part in ("train_full", "test"))
        return pl.concat(_csv(file, separator="\t", new_columns=["user", "item", "time"]) for file in files)
    if name == "ml-latest-small":
        return events(name).select("user", "item", "time")
    lines = events("online-retail").select("user", "item", pl.col("time").str.to_datetime().dt.epoch("s"))
    if name == "online-retail-carts":  # as if each invoice's lines were put into a cart one by one
        return lines.with_columns(time=pl.col("time") + pl.int_range(pl.len()).over("user", "time") / 100)
    return lines


def _by_place(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(time=_SOME_MIDNIGHT_S + pl.int_range(pl.len()).over("user"))


def events(name: str) -> pl.DataFrame:
    """The set with all that it has of amounts, ratings and times."""
    if name == "steam-200k":
        columns = ["user", "item", "action", "amount", "unused"]
        table = _csv("steam-200k/steam-200k.csv.gz", has_header=False, new_columns=columns)
        return table.filter(action="play").select("user", "item", "amount")
    if name == "lastfm-2k":
        return _csv("lastfm-2k/user_artists.dat.gz", separator="\t", new_columns=["user", "item", "amount"])
    if name == "online-retail":
        table = _csv("online-retail/online-retail.csv.gz", schema_overrides={"InvoiceNo": str, "StockCode": str})
        sales = table.filter(pl.col("CustomerID").is_not_null(), ~pl.col("InvoiceNo").str.starts_with("C"))
        return sales.select(user="CustomerID", item="StockCode", amount="Quantity", time="InvoiceDate")
    return _csv("ml-latest-small/ratings.csv.gz", new_columns=["user", "item", "rating", "time"])


def pairs(name: str) -> pl.DataFrame:
    """The set as 0/1 data, in its order: the first event of each pair. Every rating counts as a use."""
    return (
        events(name).drop("amount", "rating", strict=False).unique(["user", "item"], keep="first", maintain_order=True)
    )


def catalog(name: str) -> dict[str, dict]:
    """By item: the text that the set has. Items that nobody in it uses are listed too."""
    if name == "online-retail":
        lines = _csv("online-retail/online-retail.csv.gz", schema_overrides={"InvoiceNo": str, "StockCode": str})
        sold = lines.filter(pl.col("CustomerID").is_not_null(), ~pl.col("InvoiceNo").str.starts_with("C"))
        table = sold.group_by(item="StockCode").agg(title=pl.col("Description").mode().sort().first())
    elif name == "ml-latest-small":
        table = _csv("ml-latest-small/movies.csv").select(
            item="movieId", title="title", categories=pl.col("genres").str.split("|")
        )
    elif name == "lastfm-2k":
        table = _csv("lastfm-2k/artists.dat.gz", separator="\t", quote_char=None).select(item="id", title="name")
    else:
        table = events(name).select("item", title="item").unique()
    return {entry["item"]: entry for entry in table.with_columns(pl.col("item").cast(str)).sort("item").to_dicts()}


def friendships() -> pl.DataFrame:
    table = _csv("lastfm-2k/user_friends.dat", separator="\t", new_columns=["user", "contact"])
    return table.with_columns(type=pl.lit("follow"))


def fixed_split(name: str) -> Split:
    if name == "gowalla":
        train, test = _user_lines("gowalla/train.txt.gz"), _user_lines("gowalla/test.txt.gz")
    else:
        train, test = _csv("citeulike-a/train.csv"), _csv("citeulike-a/test.csv.gz")
    names = Names()
    return Split(history(train, names=names), history(test, names=names))


def history(*tables: pl.DataFrame, names: Names | None = None) -> History:
    parts = []
    for table in tables:
        columns, arrival_us = table.to_dict(as_series=False), ArrivalClock().stamp(len(table))
        parsed = EventRules(ModelSettings(), FieldSettings()).parse(columns, arrival_us)
        if rejected := parsed.rejected:
            raise InputError(f"the data set has a bad row: {next(iter(rejected.values())).reason}")
        parts.append((parsed.batch, "time" in table.columns))
    return History.of(parts, names)


def _path(name: str) -> Path:
    path = Path(os.environ.get("RECSYS_TEST_DATA", "")) / name
    if not path.is_file():
        raise InputError(f"{path} is missing: set RECSYS_TEST_DATA to the folder with the data sets")
    return path


def _csv(name: str, **options: object) -> pl.DataFrame:
    return pl.read_csv(_path(name), **options)


def _user_lines(name: str) -> pl.DataFrame:
    with gzip.open(_path(name), "rt") as file:
        lines = [line.split() for line in file]
    return pl.DataFrame([(user, item) for user, *items in lines for item in items], ["user", "item"], orient="row")
