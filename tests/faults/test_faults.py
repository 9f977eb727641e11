"""The fault suite in its quick form. `python -m tests.faults` runs the same code at full size."""

import pytest

from tests.faults import crowds, damage, disks, kills
from tests.faults.workload import VERBS


def test_a_kill_during_any_verb_leaves_it_whole_or_absent(tmp_path):
    report = kills.run(tmp_path, kills_per_verb=2)
    assert report.problems == []
    assert all(report.figures[f"kills during {verb}"] >= 2 for verb in VERBS)


@pytest.mark.parametrize(("processes", "threads", "rounds"), [(8, 2, 3), (1, 8, 6)])
def test_a_crowd_loses_and_repeats_nothing(tmp_path, processes, threads, rounds):
    report = crowds.run(tmp_path, processes, threads, rounds)
    assert report.problems == []
    assert report.figures["recalls"] == processes * threads * rounds


def test_processes_race_to_create_a_store(tmp_path):
    assert crowds.creation_races(tmp_path, processes=8, races=2).problems == []


def test_a_busy_store_crosses_a_fork(tmp_path):
    assert crowds.forks(tmp_path, children=3).problems == []


def test_a_full_disk_refuses_a_call_whole(tmp_path):
    report = disks.full(tmp_path, disks.size_limit, rooms=[0, 90_000])
    assert report.problems == []
    assert report.figures["calls refused with StoreFull"] >= len(VERBS)
    assert report.figures["calls that fitted"]


def test_a_read_only_store_is_read_and_left_alone():
    assert disks.read_only().problems == []


def test_damage_gives_no_traceback_no_value_and_no_false_memory(tmp_path):
    assert damage.run(tmp_path, trials_per_harm=12).problems == []


def test_a_damaged_wal_gives_an_earlier_store(tmp_path):
    assert damage.wal(tmp_path, trials=10).problems == []
