"""python -m benchmarks.quality [SECTION]... [--data NAME]..."""

import time
from functools import partial

import click

from benchmarks.quality import content, order, sections, staleness
from benchmarks.quality.datasets import FIXED_SPLIT, LAST_ITEM, RANDOM_SPLIT, VISITS
from recsys_stream.errors import InputError

_ALL, _TIMED = (*RANDOM_SPLIT, *FIXED_SPLIT), ("online-retail", "ml-latest-small")
_SECTIONS = {
    "ranking": (sections.ranking, _ALL),
    "tuned": (sections.tuned, _ALL),
    "time-order": (sections.time_order, _TIMED),
    "whole-invoices": (partial(sections.time_order, same_time="together"), ("online-retail",)),
    "ratings": (sections.ratings, ("ml-latest-small",)),
    "weights": (sections.weights, RANDOM_SPLIT),
}
_VALIDATED_SECTIONS = {
    "last-item": (order.last_item, LAST_ITEM),
    "last-item-tuned": (partial(order.last_item, tune=True), LAST_ITEM[:2]),
    "visits": (order.visits, VISITS),
    "visits-tuned": (partial(order.visits, tune=True), ("online-retail",)),
    "staleness": (staleness.loss, tuple(staleness.FLOWING)),
    "again": (order.again, ("online-retail",)),
    "new-items": (content.new_items, ("online-retail",)),
    "content": (content.content_cost, RANDOM_SPLIT),
}


@click.command()
@click.argument("chosen", nargs=-1, type=click.Choice([*_SECTIONS, *_VALIDATED_SECTIONS]))
@click.option(
    "--data", multiple=True, type=click.Choice(sorted({*_ALL, *LAST_ITEM, *VISITS})), help="Only these data sets."
)
@click.option(
    "--validate",
    is_flag=True,
    help="In the sections on order, staleness and content, use validation splits, to choose defaults by.",
)
def main(chosen: tuple[str, ...], data: tuple[str, ...], validate: bool) -> None:
    """Print a line for each figure of the chosen sections, or of all. docs/quality.md describes them."""
    every = _SECTIONS | {key: (partial(run, validate=validate), on) for key, (run, on) in _VALIDATED_SECTIONS.items()}
    for section in chosen or every:
        measure, names = every[section]
        for name in (name for name in names if not data or name in data):
            started = time.monotonic()
            try:
                for label, figure in measure(name):
                    click.echo(f"{section:<17}{name:<21}{figure:<9.5g} {label}")
            except InputError as error:
                raise click.UsageError(str(error)) from None
            click.echo(f"{section} on {name} took {time.monotonic() - started:.0f} s", err=True)


if __name__ == "__main__":
    main()
