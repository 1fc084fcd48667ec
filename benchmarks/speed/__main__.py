import hashlib
import json
import time
import traceback
from dataclasses import asdict

import click

from benchmarks.speed import (
    doors,
    huge,
    in_process,
    other_paths,
    posting,
    report,
    scale,
    search,
    shop,
    snapshots,
    steady,
    throughput,
    trickle,
    visitors,
)
from benchmarks.speed.rig import note
from tests.support.workers import ROOT

SECTIONS = {
    "huge": huge.rows,  # first, so that a machine with too little memory fails early
    "snapshot-growth": snapshots.growth_rows,
    "snapshots": snapshots.rows,
    "restore": scale.restore_rows,
    "throughput": throughput.rows,
    "steady": steady.rows,
    "trickle": trickle.rows,
    "visitors": visitors.rows,
    "doors": doors.rows,
    "other": other_paths.rows,
    "recommend": in_process.recommend_rows,
    "rtrec": in_process.rtrec_rows,
    "pathway": in_process.pathway_rows,
    "replay": in_process.replay_rows,
    "recommend-all": in_process.recommend_all_rows,
    "posting": posting.rows,
    "shop": shop.rows,
    "search": search.rows,
}
_WITHOUT_PEERS = "snapshot-growth", "snapshots", "restore"  # their ratios are to our own work
RESULTS = ROOT / "benchmarks/results"


def stored(section):
    file = RESULTS / f"{section}.json"
    return [report.Row(**row) for row in json.loads(file.read_text())] if file.exists() else []


def fingerprint(sizes, repeats):
    """Of all that a figure depends on, but for the machine."""
    folders = "recsys_stream", "recsys_cli", "worker", "benchmarks/speed", "tests/support"
    files = [ROOT / "uv.lock", *(file for folder in folders for file in sorted((ROOT / folder).rglob("*.py")))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files) + repr((sizes, repeats)).encode()).hexdigest()


def measured(section, sizes, repeats):
    """Each row is stored as it comes, in place of the one that an earlier run left."""
    started_s, rows = time.monotonic(), []
    for row in SECTIONS[section](sizes, repeats):
        rows.append(row)
        newest = {(one.what, one.rival, one.column, one.data): asdict(one) for one in [*stored(section), row]}
        (RESULTS / f"{section}.json").write_text(json.dumps(list(newest.values())))
        note(row)
    note(f"{section} took {time.monotonic() - started_s:.0f} s")
    return rows


def reported():
    """Draws the chart, and returns the last rows of each section that has run."""
    last = {name: rows for name in SECTIONS if (rows := stored(name))}
    charted = [row for name, rows in last.items() if name not in _WITHOUT_PEERS for row in rows]
    report.chart(charted, ROOT / "docs/images/speed.png")
    return last.values()


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice([*SECTIONS, "report"]))
@click.option("--size", "sizes", multiple=True, type=click.Choice(["small", "large"]), default=["small", "large"])
@click.option("--repeats", default=1, show_default=True)
@click.option("--resume", is_flag=True, help="Skip the sections that have passed with this code and these options.")
def main(sections, sizes, repeats, resume):
    """Run these sections, or all. `report` prints the last result of each and draws the chart. Linux only."""
    RESULTS.mkdir(exist_ok=True)
    failed, conditions = [], fingerprint(sizes, repeats)
    for section in [name for name in sections or SECTIONS if name != "report"]:
        passed = RESULTS / f"{section}.passed"
        if resume and passed.exists() and passed.read_text() == conditions:
            note(f"{section} has passed before")
            continue
        passed.unlink(missing_ok=True)
        try:
            print(report.table(measured(section, sizes, repeats)), end="\n\n", flush=True)
            passed.write_text(conditions)
        except Exception:  # the other sections take hours, and do not depend on this one
            note(traceback.format_exc())
            failed.append(section)
    if not sections or "report" in sections:
        print(*map(report.table, reported()), sep="\n\n")
    if failed:
        raise click.ClickException(f"these sections failed: {', '.join(failed)}")


main()
