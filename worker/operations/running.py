"""Runs a command's work against Kafka."""

from collections.abc import Awaitable, Callable

import uvloop

from recsys_stream.errors import ServiceError
from worker.kafka import Cluster, connect
from worker.monitoring.logs import silence_libraries
from worker.settings import KafkaSettings


def run_on_kafka[Result](kafka: KafkaSettings, work: Callable[[Cluster], Awaitable[Result]]) -> Result:
    async def main() -> Result:
        async with connect(kafka) as cluster:
            return await work(cluster)

    silence_libraries()
    try:
        return uvloop.run(main())
    except TimeoutError:
        raise ServiceError(f"Kafka at {kafka.kafka} stopped answering") from None
