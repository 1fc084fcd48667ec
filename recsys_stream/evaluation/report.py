"""Shows measures as a table or as bars, and the progress towards them."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.bar import Bar
from rich.console import Console, Group, RenderableType
from rich.progress import track
from rich.table import Table

LABELS = {
    "precision": "precision",
    "recall": "recall",
    "ndcg": "nDCG",
    "coverage": "coverage",
    "usage_rmse": "usage RMSE",
    "rating_rmse": "rating RMSE",
    "hit_rate": "hit rate",
    "mrr": "MRR",
}
_BAR_WIDTH = 40


def as_table(result: dict[str, Any]) -> RenderableType:
    measures = _measures(result)
    table = Table("method", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.columns[0].no_wrap = True
    for measure in measures:
        table.add_column(LABELS[measure], justify="right")
    for method, measured in result["methods"].items():
        table.add_row(method, *(f"{measured[measure]:.4f}" for measure in measures))
    return Group(table, "", _note(result))


def as_chart(result: dict[str, Any]) -> RenderableType:
    parts: list[RenderableType] = []
    for measure in _measures(result):
        values = {method: measured[measure] for method, measured in result["methods"].items()}
        bars = Table.grid(padding=(0, 2))
        for method, value in values.items():
            bars.add_row(method, f"{value:.4f}", Bar(max(values.values()), 0, value, width=_BAR_WIDTH, color="cyan"))
        direction = " (lower is better)" if measure.endswith("rmse") else ""
        parts += [f"[bold]{LABELS[measure]}[/bold]{direction}", bars, ""]
    return Group(*parts, _note(result))


def _measures(result: dict[str, Any]) -> list[str]:
    """With one item held out for each list, the hit rate says all that precision and recall do."""
    left_out = {"last-item": ("precision", "recall"), None: ()}.get(result.get("split"), ("hit_rate",))
    measured = result["methods"]["popularity"]
    return [measure for measure, value in measured.items() if value is not None and measure not in left_out]


def _note(result: dict[str, Any]) -> str:
    if "predictions" in result:
        minutes = result["sweep_minutes"]
        return (
            f"{result['predictions']:,} new user-item pairs, each predicted by a list of {result['n']}, then learned.\n"
            "Streaming ranks the touched rows at once, and all rows "
            + (f"every {minutes:g} minutes.\n" if minutes else "too.\n")
            + f"Events of one time were predicted {result['same_time'].replace('-', ' ')}."
        )
    note = f"{result['lists']:,} lists of {result['n']}, against {result['held_out_pairs']:,} held-out pairs."
    if result["held_out_ratings"]:
        note += f"\n{result['held_out_ratings']:,} ratings; the popularity row predicts them by biases alone."
    return note


def with_progress[Step](description: str, steps: Sequence[Step]) -> Iterable[Step]:
    """In a log, the bar shows once, when it is full."""
    return track(steps, description, console=Console(stderr=True))
