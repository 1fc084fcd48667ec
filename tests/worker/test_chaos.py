from benchmarks.chaos import FAULTS, run_chaos

# test_clusters.py loses brokers, and test_place.py moves offsets.
QUICK = {kind: FAULTS[kind] for kind in FAULTS.keys() - {"kill_broker", "freeze_broker", "rewind_offsets"}}


def test_a_short_run_with_every_quick_kind_of_fault(tmp_path):
    verdict, faults, _ = run_chaos(tmp_path, seed=7, faults=len(QUICK), events=50_000, kinds=QUICK)
    assert "Equal" in verdict and faults.keys() == QUICK.keys()
