"""`recsys-stream show`"""

from pathlib import Path
from typing import Any, get_args
lazy import json

import click
lazy from rich.console import Console

from recsys_cli.options import file_arguments, flag_of, with_settings
from recsys_stream.errors import InputError
from recsys_stream.files.settings import Loading
from recsys_stream.http.settings import ClientSettings
from recsys_stream.ids import parse_id
from recsys_stream.settings import MAX_TRENDING_DAYS, Relation, Seen
lazy from recsys_stream import terminal
lazy from recsys_stream.core import Answers
lazy from recsys_stream.files.load import load_engine
lazy from recsys_stream.http.client import ask
lazy from recsys_stream.http.lookups import LOOKUPS
lazy from recsys_stream.http.questions import QUESTIONS

# Each question goes by the name of its route, and of its table.
_QUESTIONS = {
    ("user",): "recommendations",
    ("item",): "neighbors",
    ("item", "entry"): "item",
    ("user", "item"): "explanation",
    ("user", "similar"): "similar_users",
    ("user", "export"): "export",
    ("trending",): "trending",
    ("session",): "recommendations",
    ("user", "session"): "recommendations",
}


@click.command(short_help="Look up a user's list, an item's neighbors, an explanation or what is trending.")
@file_arguments(required=False)
@click.option("--user", help="Show this user's recommendations.")
@click.option("--item", help="Show this item's neighbors; with --user, explain its score.")
@click.option("--similar", is_flag=True, help="With --user, show similar users.")
@click.option("--export", is_flag=True, help="With --user, show all that is stored about them.")
@click.option("--session", multiple=True, help="An item just used, with or without --user. Repeat it, oldest first.")
@click.option("--seen", type=click.Choice(get_args(Seen)), help="Leave out, allow or only list what the user has seen.")
@click.option(
    "--by", type=click.Choice(get_args(Relation)), help="With --item: shared users, what comes next, or content."
)
@click.option("--entry", is_flag=True, help="With --item, show its catalog entry.")
@click.option("--trending", is_flag=True, help="Show the items with the most users lately.")
@click.option("--days", type=click.IntRange(1, MAX_TRENDING_DAYS), help="With --trending: in so many days, or else 7.")
@click.option("--platform", help="By default, the one on which the user or item is most active.")
@click.option("--offset", type=click.IntRange(min=0), help="Skip this many entries.")
@click.option("--category", help="Only items of this catalog category.")
@click.option("--free-only", is_flag=True, help="Leave out commercial items.")
@click.option("--exclude", multiple=True, help="Leave out this item. Can be repeated.")
@click.option("--scenario", help="Apply this scenario's rules and weights.")
@click.option("--where", multiple=True, help="Only items that meet this, such as 'price<20'. Can be repeated.")
@click.option("--boost", multiple=True, help="A factor on the items that match, such as brand=acme:1.5.")
@click.option("--pin", multiple=True, help="Put this item first, if it passes the filters.")
@click.option("--max-per", multiple=True, help="At most so many entries share a value, such as category:2.")
@click.option("--json", "as_json", is_flag=True, help="Print the record as the HTTP API gives it.")
@with_settings
def command(
    paths: tuple[Path, ...],
    user: str | None,
    item: str | None,
    similar: bool,
    trending: bool,
    entry: bool,
    export: bool,
    as_json: bool,
    client: ClientSettings,
    loading: Loading,
    **filters: Any,
) -> None:
    """Look something up in FILEs, or without any in a running worker or `serve`.

    \b
    recsys-stream show events.csv --user ada
    recsys-stream show events.csv --item vim
    recsys-stream show events.csv --session vim --session git
    recsys-stream show --user ada --item vim --json
    recsys-stream show --user ada --similar --url http://127.0.0.1:8081
    """
    ids = {name: _checked_id(name, value) for name, value in (("user", user), ("item", item)) if value is not None}
    given = {name: value for name, value in filters.items() if value}
    flags = {"similar": similar, "trending": trending, "entry": entry, "export": export, "session": "session" in given}
    if (question := _QUESTIONS.get((*ids, *filter(flags.get, flags)))) is None:
        raise InputError(
            "say what to show: --user, --item, both for an explanation, --user with --similar or --export, "
            "--session or --trending"
        )
    name, ids, given = ("basket_recommendations", {}, given | ids) if "session" in given else (question, ids, given)
    lookup = QUESTIONS[name]
    if misplaced := given.keys() - set(lookup.query.__struct_fields__):
        raise InputError(f"{flag_of(min(misplaced))} does not apply to {question.replace('_', ' ')}")
    if "n" in loading.model.model_fields_set and "n" in lookup.query.__struct_fields__:
        given["n"] = loading.model.n

    if paths:
        engine = load_engine(paths, loading)
        engine.items.settle()
        record = LOOKUPS[name](Answers(engine), lookup.query(**given), **ids)
    else:
        record = ask(client, lookup.path, ids, given, post=lookup.method == "POST")
    if as_json:
        click.echo(json.dumps(record))
    else:
        Console().print(getattr(terminal, question)(record, given.get("offset", 0) + 1))


def _checked_id(name: str, value: str) -> str:
    try:
        return parse_id(value)
    except ValueError as error:
        raise InputError(f"--{name} {'is not valid Unicode' if isinstance(error, UnicodeError) else error}") from None
