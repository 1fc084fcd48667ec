"""The real command with one fault built in: `python -m tests.support.faulty_worker FAULT worker ...`.

`kill:STEP` and `freeze:STEP` strike after that step of the second transaction that carries profiles.
`scale:FACTOR` miscounts every amount of 13. `hurry` does housekeeping that would otherwise take minutes.
`clock:HOURS` sets the wall clock wrong. `linger` makes it slow to leave. With `blip`, no broker answers
when Faust first asks. `dawdle` starts only at SIGUSR1, and then lingers.
"""

import asyncio
import os
import signal
import sys
import threading
import time

from aiokafka.errors import KafkaConnectionError
from redis.commands.core import AsyncScript

from recsys_cli import main
from worker import pod
from worker.kafka import Producer
from worker.kafka.adapter import failover
from worker.round import rewrites
from worker.round.ingest import Ingest
from worker.runtime import housekeeping
from worker.runtime.member import GroupMember

STEPS = {
    "records": (Producer, "send_outbox"),
    "offsets": (Producer, "send_offsets"),
    "commit": (Producer, "commit_transaction"),
    "redis": (AsyncScript, "__call__"),
}
transactions_with_profiles = 0


def after(owner, name, action):
    original = getattr(owner, name)

    async def wrapped(*arguments):
        result = await original(*arguments)
        action(*arguments)
        return result

    setattr(owner, name, wrapped)


def count(_, outbox):
    global transactions_with_profiles
    transactions_with_profiles += any(topic.endswith("-profiles") for topic, _ in outbox.records)


def strike_after(step, number):
    struck = []

    def strike(*_):
        if transactions_with_profiles >= 2 and not struck:
            struck.append(True)
            print("struck", flush=True)
            os.kill(os.getpid(), number)

    after(Producer, "send_outbox", count)
    after(*STEPS[step], strike)


def scale_amounts(factor):
    own_events = Ingest.own_events

    def miscounted(*arguments):
        events = own_events(*arguments)
        events.value[events.value == 13_000] *= factor
        return events

    Ingest.own_events = miscounted


def shift_clock(by_s):
    seconds, nanoseconds = time.time, time.time_ns
    time.time, time.time_ns = lambda: seconds() + by_s, lambda: nanoseconds() + int(by_s * 1e9)


def fail_fausts_first_request():
    refresh = failover.refresh

    async def fail_once(*arguments):
        if threading.current_thread() is threading.main_thread():
            return await refresh(*arguments)
        failover.refresh = refresh
        print("struck", flush=True)
        raise KafkaConnectionError("no broker answers")

    failover.refresh = fail_once


def linger():
    """Every round is slow, so that one is in flight at SIGTERM, and so is leaving the group."""
    send, leave = Producer.send_outbox, GroupMember.leave

    async def slowly(step, *arguments):
        await asyncio.sleep(1 if step is send else 3)
        return await step(*arguments)

    Producer.send_outbox, GroupMember.leave = lambda *a: slowly(send, *a), lambda *a: slowly(leave, *a)


if __name__ == "__main__":
    fault, _, detail = sys.argv.pop(1).partition(":")
    if fault == "scale":
        scale_amounts(int(detail))
    elif fault == "hurry":
        housekeeping.EVERY_S, rewrites.MIN_REWRITE_ROWS = 0.5, 100
    elif fault == "clock":
        shift_clock(float(detail) * 3600)
    elif fault == "blip":
        fail_fausts_first_request()
    elif fault == "linger":
        linger()
    elif fault == "dawdle":
        may_start = threading.Event()
        signal.signal(signal.SIGUSR1, lambda *_: may_start.set())
        pod.warm_up = may_start.wait
        linger()
    else:
        strike_after(detail, {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[fault])
    main()
