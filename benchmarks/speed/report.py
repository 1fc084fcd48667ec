"""Measured rows, as a table and a chart."""

import statistics
from dataclasses import dataclass, field


@dataclass
class Row:
    """`ours` and `theirs` hold one figure for each repeat. A row with no rival is a plain measurement.

    Rows that have a `column` make a grid, in whose cells the figures on each `data` set stand side by side.
    """

    what: str
    unit: str
    ours: list
    rival: str = ""
    theirs: list = field(default_factory=list)
    column: str = ""
    data: str = ""

    @property
    def ratios(self):
        """How many times better we are."""
        pairs = zip(self.ours, self.theirs, strict=False)
        return [ours / theirs if self.unit.endswith("/s") else theirs / ours for ours, theirs in pairs]


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(values, unit):
    if not values:
        return ""
    extent = f" ({_figure(min(values))} to {_figure(max(values))})" if len(values) > 1 else ""
    return f"{_figure(statistics.median(values))}{unit}{extent}"


def _grid(rows):
    whats, columns = (list(dict.fromkeys(getattr(row, name) for row in rows)) for name in ("what", "column"))

    def cell(what, column):
        return " / ".join(_spread(row.ours, "") for row in rows if (row.what, row.column) == (what, column))

    head = [f"{rows[0].unit}: {' / '.join(dict.fromkeys(row.data for row in rows))}", *columns]
    body = ([what, *(cell(what, column) for column in columns)] for what in whats)
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *body))


def table(rows):
    gridded, plain = [row for row in rows if row.column], [row for row in rows if not row.column]
    return "\n\n".join(draw(some) for draw, some in ((_list, plain), (_grid, gridded)) if some)


def _list(rows):
    lines = ["| What | Ours | Beside | Theirs | Ratio |", "| --- | --- | --- | --- | --- |"]
    for row in rows:
        ours, theirs = (
            _spread([statistics.median(side)] if row.rival else side, f" {row.unit}") if side else ""
            for side in (row.ours, row.theirs)
        )
        lines.append(f"| {row.what} | {ours} | {row.rival} | {theirs} | {_spread(row.ratios, 'x')} |")
    return "\n".join(lines)


def chart(rows, path):
    from matplotlib.figure import Figure

    rows = [row for row in reversed(rows) if row.rival]
    figure = Figure(figsize=(10, 0.9 + 0.3 * len(rows)), layout="constrained")
    axes, medians = figure.subplots(), [statistics.median(row.ratios) for row in rows]
    spread = [[abs(edge(row.ratios) - m) for row, m in zip(rows, medians, strict=True)] for edge in (min, max)]
    labels = [f"{row.what}, beside {row.rival}".replace("`", "") for row in rows]
    axes.barh(labels, [median - 1 for median in medians], left=1, xerr=spread, color="#3b6fd4")
    for place, (row, median) in enumerate(zip(rows, medians, strict=True)):
        axes.text(max(1, *row.ratios) * 1.1, place, f"{_figure(median)}x", va="center", fontsize=8)
    axes.set(xscale="log", xlabel="times better than the rival")
    axes.tick_params(labelsize=8)
    axes.margins(x=0.12, y=0.02)
    figure.savefig(path, dpi=110)
