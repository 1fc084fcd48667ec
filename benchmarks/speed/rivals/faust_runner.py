"""Runs an ordinary Faust agent, with Faust's defaults on uvloop, and times it from its first event."""

import asyncio
import json
import os
import secrets
import tempfile
import time

import faust
import uvloop
from confluent_kafka.admin import AdminClient, NewTopic


async def create_changelogs(kafka, app):
    """Left to create them, Faust can take a new topic for one with no partitions, and then hangs."""
    admin, compacted = AdminClient({"bootstrap.servers": kafka}), {"cleanup.policy": "compact"}
    for table in app.tables.values():
        name = table.changelog_topic.get_topic_name()
        admin.create_topics([NewTopic(name, app.conf.topic_partitions, config=compacted)])[name].result()
        await asyncio.sleep(0.5)


def run_agent(kafka, topic, events, make_handler, check=lambda: None):
    """`make_handler(app)` returns a coroutine function for one event, or None to only decode."""

    async def main():
        app = faust.App(f"rival-{secrets.token_hex(4)}", broker=f"kafka://{kafka}", web_enabled=False,
                        datadir=tempfile.mkdtemp(), topic_partitions=12)  # fmt: skip
        handle = make_handler(app)
        await create_changelogs(kafka, app)

        @app.agent(app.topic(topic, key_type=bytes))
        async def agent(stream):
            count = 0
            async for event in stream:
                if not count:
                    started = time.perf_counter()
                if handle:
                    await handle(event)
                if (count := count + 1) == int(events):
                    rate = count / (time.perf_counter() - started)
                    assert (event.get("user") or event["anonymousId"]).startswith(("user-", "device-"))
                    check()
                    print(json.dumps({"rate": rate}), flush=True)
                    os._exit(0)

        await app.start()
        await app.wait_until_stopped()

    uvloop.run(main())
