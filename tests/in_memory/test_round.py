"""Rounds stepped by hand."""

import json
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from aiokafka import TopicPartition

from tests.in_memory.by_hand import BUDGET, INPUT, lists_in, load_the_shard, new_owner, run_round, take
from tests.in_memory.simulation import TOPICS
from worker.formats.status import ShardStatus
from worker.records import Fetch
from worker.round.boundary import Conditions, Now
from worker.round.schedule import Backlog, Schedule


@pytest.fixture
def owner(monkeypatch):
    monkeypatch.setattr("worker.round.schedule._NOTICEABLE_SHARE", 1000)  # as if these few pairs were many
    return new_owner()


def test_the_acting_user_is_published_with_their_event_and_the_others_by_the_sweep(owner):
    run_round(owner, 0, ("ada", "vim"), ("bo", "vim"))
    assert not lists_in(run_round(owner, 1))
    acted = run_round(owner, 2, ("bo", "git"))
    assert lists_in(acted) == {} and acted.offsets == {INPUT: 3} and acted.topic_ids == {TOPICS.events: "id"}
    assert lists_in(run_round(owner, 2.1)) == {"ada": ["git"]}
    assert lists_in(run_round(owner, 2.2, ("cy", "git"))) == {"cy": ["vim"]}


def test_a_backlog_publishes_nothing_until_it_ends_or_the_bound_is_reached(owner):
    published_at = []
    for round_ in range(60):
        outbox = run_round(owner, round_ / 5, *((f"u{user % 40}", f"i{round_}-{user % 3}") for user in range(2100)))
        published_at += [round_ / 5] * bool(outbox.published)
    assert len(published_at) == 1 and 10 <= published_at[0] <= 10.5
    assert not run_round(owner, 11.9).published and run_round(owner, 12.2).published


@pytest.mark.parametrize("bulk", ["a backlog", "a restore"])
def test_rows_that_changed_in_bulk_wait_for_the_sweep_and_not_ahead_of_the_next_event(owner, bulk):
    pairs = [(f"u{number % 50}", f"i{number % 701}") for number in range(2100 if bulk == "a backlog" else 1400)]
    owner.close(now := take(owner, 0, *pairs), Conditions(BUDGET))
    owner.committed({}, now)
    if bulk == "a restore":
        load_the_shard(owner)
    outbox = owner.close(take(owner, 1, ("ada", "vim")), Conditions(BUDGET))
    assert [key for key, _ in outbox.records[TOPICS.neighbors, 0]] == [b"all:vim"]
    for at_s in range(20, 30):
        run_round(owner, at_s)
    assert owner.sweeper.settled and owner.replica.engine.items.has_row("all", np.arange(702), "neighbors").all()


def test_an_idle_owner_writes_only_a_heartbeat(owner):
    assert run_round(owner, 0).busy is None
    assert not run_round(owner, 2.9) and owner.wait_s(Now(2.9, 0), may_sweep=True) == pytest.approx(0.1)
    assert run_round(owner, 3).records.keys() == {(TOPICS.status, 0)}


def test_a_shard_is_kept_only_if_this_worker_wrote_it_last(owner):
    """One that it has loaded and never written may have moved on under its other owner, in that owner's same term."""
    ours, theirs = ({0: ShardStatus("any", term, 0, None)} for term in ("term", "their term"))
    run_round(owner, 0)
    assert owner.keep(frozenset([0]), ours) == {0}
    assert owner.keep(frozenset([0]), theirs) == set()
    load_the_shard(owner)
    assert owner.keep(frozenset([0]), theirs) == set()


def test_a_change_during_a_sweep_counts_as_stale_until_the_next_one_takes_it_up(owner):
    run_round(owner, 0, *((f"u{user}", f"i{item}") for user in range(3) for item in range(user, 600)))
    run_round(owner, 1, ("u0", "new"))
    assert owner.sweep(Now(2, 0), BUDGET)
    take(owner, 2, ("u1", "new"))
    for at_s in range(2, 200):
        owner.sweep(Now(at_s, 0), 1 << 30)
        if len(owner.replica.engine.items.stale("all")):
            assert owner.sweeper.staleness_s(at_s)[0] >= at_s - 2
    assert owner.sweeper.settled


def test_a_costly_sweep_waits_as_long_as_the_bound_allows_while_input_flows_and_comes_soon_in_a_pause(owner):
    stalest_s, swept_at = 0, []
    for at_s in range(75):
        events = [(f"u{at_s}", "vim"), (f"u{at_s}", f"i{at_s}")] * (at_s < 60)
        stalest_s = max(stalest_s, *owner.sweeper.staleness_s(at_s))
        swept_at += [at_s] * (run_round(owner, at_s, *events, slice_cost_s=0.2).published["neighbors"] > 2)
    assert swept_at == [21, 45, 59, 68] and 20 < stalest_s < 27 and owner.sweeper.settled


def test_new_settings_do_not_wait_out_the_rest_after_a_costly_sweep(owner):
    acted = run_round(owner, 0, ("ada", "vim"), ("bo", "vim"), ("bo", "git"), ("bo", "tmux"))
    assert lists_in(acted)["ada"] == ["git", "tmux"]
    run_round(owner, 1, slice_cost_s=1)
    assert owner.sweeper.settled
    engine = owner.replica.engine
    engine.configure(engine.settings.model_copy(update={"n": 1}))
    assert lists_in(run_round(owner, 2))["ada"] == ["git"]


def test_lists_follow_other_workers_rows_before_the_next_whole_sweep(owner):
    run_round(owner, 0, ("ada", "vim"), ("bo", "git"))
    run_round(owner, 1, ("cy", "a"), slice_cost_s=1)
    row = {"users": 1, "neighbors": [{"item": "vim", "similarity": 0.5}], "version": 1}
    record = SimpleNamespace(offset=0, key=b"all:foreign", value=json.dumps(row).encode())
    owner.replica.positions[foreign := TopicPartition(TOPICS.neighbors, 1)] = 0
    owner.replica.take(Fetch(foreign, 0, 1, 1, deque([[record]])))
    owner.replica.apply()
    heard_at = [
        at_s
        for at_s in range(2, 15)
        if lists_in(run_round(owner, at_s, (f"u{at_s}", "a"))).get("ada", [0])[0] == "foreign"
    ]
    assert heard_at == [8] and owner.sweeper.staleness_s(14)[0] == 12


def test_a_round_stays_open_only_while_nobody_waits_for_it(owner):
    run_round(owner, 0, ("ada", "vim"), ("bo", "vim"), ("bo", "git"))
    run_round(owner, 1)
    assert not owner.may_stay_open(take(owner, 2), may_sweep=False)
    assert owner.may_stay_open(take(owner, 2, {"user": "ada", "item": "vim", "amount": 99}), may_sweep=False)
    assert not owner.may_stay_open(now := take(owner, 2, ("ada", "git")), may_sweep=False)
    assert owner.close(now, Conditions(BUDGET)).offsets == {INPUT: 5}


@pytest.mark.parametrize(("flows_for_s", "erased_at"), [(10, 11), (10**5, 4 * 3600 + 1)])
def test_erasures_share_a_rewrite_which_comes_in_a_pause_or_after_hours(owner, flows_for_s, erased_at):
    run_round(owner, 0, *((f"u{user}", f"i{item}") for user in range(50) for item in range(39)))
    rewritten_at = []
    for at_s in (*range(1, 13), 4 * 3600, 4 * 3600 + 1):
        outbox = run_round(owner, at_s, *[{"user": f"u{at_s}", "type": "forget"}] * (at_s < flows_for_s))
        rewritten_at += [at_s] * any(value is None for _, value in outbox.records.get((TOPICS.profiles, 0), []))
        assert outbox.busy or rewritten_at
    assert rewritten_at == [erased_at]


def test_the_lists_of_active_users_do_not_wait_for_a_sweep_that_is_minutes_away(owner, monkeypatch):
    monkeypatch.setattr("worker.round.schedule._BOUND_S_PER_PAIR", 300)
    run_round(owner, 0, ("idle", "vim"), ("active", "vim"), ("third", "old"))
    run_round(owner, 4000, slice_cost_s=5)
    run_round(owner, 4001, ("active", "vim"), ("new", "vim"), ("new", "git"))
    heard_at, lag_s = {}, 0
    for at_s in range(4002, 4100):
        lag_s = max(lag_s, owner.sweeper.staleness_s(at_s)[2])
        for user, items in lists_in(run_round(owner, at_s, (f"u{at_s}", "other"))).items():
            heard_at.setdefault((user, items[0]), at_s)
    assert heard_at["active", "git"] < 4031 and lag_s < 30 and ("idle", "git") not in heard_at


@pytest.mark.parametrize(("new_pairs", "due_at"), [(900, 23), (1100, 13)])
def test_a_sweep_does_not_wait_for_the_bound_once_much_is_new(new_pairs, due_at):
    (schedule := Schedule(Backlog())).note_sweep(cost_s=1, began_at=8, now_s=10)
    schedule.note_change(30)
    assert schedule.sweep_at(changed_at=0, pairs=500_000, new_pairs=new_pairs, is_alone=True, now_s=11) == due_at


@pytest.mark.parametrize(("pairs", "cost_s", "bound_s"), [(500_000, 4, 30), (5_000_000, 30, 300)])
def test_a_sweep_that_had_the_core_alone_leaves_the_next_one_time_to_share_it(pairs, cost_s, bound_s):
    (schedule := Schedule(Backlog())).note_sweep(cost_s, began_at=-cost_s, now_s=0)
    schedule.note_change(bound_s)
    begins_at = schedule.sweep_at(changed_at=0, pairs=pairs, new_pairs=0, is_alone=True, now_s=1)
    assert cost_s < begins_at < bound_s - 4 * cost_s


@pytest.mark.parametrize(("running_s", "stalest_s", "share"), [(100, 260, 0.5), (140, 140, 3), (100, 280, 3)])
def test_sweeps_get_more_of_the_time_once_the_bound_is_at_risk(running_s, stalest_s, share):
    assert Schedule(Backlog()).share(running_s, stalest_s, pairs=10**8, now_s=0) == share
