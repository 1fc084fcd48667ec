import io
import re
import signal
import socket
from contextlib import redirect_stdout

import pytest

from recsys_stream import Recommender
from recsys_stream.errors import ServiceError
from recsys_stream.http.settings import HttpSettings
from recsys_stream.simulation.demo import run_demo
from recsys_stream.simulation.settings import SimulationSettings
from recsys_stream.simulation.tracker import Tracker, paced
from tests.support.serve_command import running
from tests.support.serving import ids
from tests.support.waiting import wait_until


def demo_output(http, seconds):
    with redirect_stdout(io.StringIO()) as output:
        run_demo(SimulationSettings(users=300, seconds=seconds), http, keep_running=False)
    return output.getvalue()


def test_it_shows_changes_in_plain_lines_and_ends_by_itself(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    shown = demo_output(HttpSettings(http_port=0), 2.5)
    assert re.search(r"user-\d{4} on mac started using .*, having turned to .*\n.* next after ", shown)
    before, now = re.search(r"turned to \S+: (\d) of their top 5 were for that before, and (\d)", shown).groups()
    assert int(now) > int(before)
    assert re.search(r"Summary, all on simulated data\n  [\d,]{2,} live events", shown)
    assert "\x1b" not in shown


def test_on_a_terminal_it_redraws_panels(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = demo_output(HttpSettings(http_port=0), 0.3)
    assert "\x1b[2K" in shown
    assert "next after" in shown


def test_only_a_port_that_was_not_asked_for_gives_way():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        by_default = HttpSettings.model_construct(set(), http_port=port)
        assert re.search(r"http://127.0.0.1:(\d+)", demo_output(by_default, 0.1))[1] != str(port)
        with pytest.raises(ServiceError, match="--http-port"):
            demo_output(HttpSettings(http_port=port), 0.1)


def test_kept_running_it_serves_until_interrupted():
    with running("demo", "--keep-running", "--users=300", "--http-port=0") as (process, client):
        assert client.get("/v1/overview").json()["simulated"]
        wait_until(lambda: client.get("/v1/activity").json()["events"] > 50)
        process.send_signal(signal.SIGINT)
        assert "Summary" in process.stdout.read()
        assert process.wait(10) == 0


def feed(seed):
    tracker = Tracker(1000, seed)
    return list(tracker.history()), tracker.events(5000)


def test_the_feed_is_seeded_and_mostly_repeat_use():
    history, events = feed(1)
    assert (history, events) == feed(1) != feed(2)
    assert {event.get("type", "use") for event in events} >= {"use", "rate", "dismiss", "follow"}
    known = {(event["user"], event["item"]) for event in history}
    assert sum("amount" in event and (event["user"], event["item"]) in known for event in events) > 0.7 * len(events)


def test_a_long_feed_removes_applications_so_that_baskets_stay_small():
    tracker = Tracker(10, 0)
    assert any(event.get("type") == "remove" for event in tracker.events(5000))
    assert max(len(user.installed) for user in tracker.users) <= 20


def test_the_engine_accepts_the_feed_and_finds_the_hidden_tastes():
    history, events = feed(1)
    recommender = Recommender()
    recommender.update(history + events)
    tastes = {application.item: application.tastes for application in Tracker(10, 0).applications}
    nearest = ids(recommender.neighbors("ableton-live", platform="mac"))[:3]
    assert all("music" in tastes[item] for item in nearest)
    assert recommender.neighbors("textmate", platform="windows") == []


async def test_pacing_keeps_a_rate_below_one_a_batch():
    assert sum([len(events) async for events in paced(Tracker(10, 0), rate=5, seconds=0.45)]) in (1, 2)
