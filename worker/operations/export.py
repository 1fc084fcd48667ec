"""Writes a running deployment's lists and neighbors to a folder."""

from pathlib import Path

from recsys_stream.files.results import ResultFolder
from worker.kafka import Cluster
from worker.stored.checkpoint import with_the_workers_topics
from worker.stored.cut import read_state


async def export(cluster: Cluster, out: Path, format: str) -> None:
    """They are worked out from one moment's profiles, so none is stale, however far the sweeps have come."""
    with ResultFolder(out, format) as folder:
        engine = (await read_state(await with_the_workers_topics(cluster))).engine
        engine.update_all_baskets()
        engine.users.drop_profiles()
        folder.write(engine)
