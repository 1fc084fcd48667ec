"""Reads the report from Kafka, where no pod can be asked."""

from typing import Any

from recsys_stream.core import report
from recsys_stream.settings import ResourceSettings
from worker.kafka import Cluster
from worker.monitoring.health import Health
from worker.runtime.follower import Follower


async def read_report(cluster: Cluster) -> dict[str, Any]:
    follower = await Follower.restored(cluster, ResourceSettings(), Health(stall_timeout_s=float("inf")))
    return report(follower.replica.engine)
