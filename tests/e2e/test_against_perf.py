"""Every event that `perf stat` can count on this machine, counted by both on the same run."""

import os

import pytest

from harness import perf

pytestmark = [pytest.mark.needs_tool("perf"), pytest.mark.needs_root]
ENGINES = [pytest.param("bpf", marks=pytest.mark.needs_bpf), "perf"]


@pytest.fixture
def shell(memgazer):
    path = f"{memgazer.build}:{memgazer.build}/tests/programs:{os.environ['PATH']}"
    return lambda script: memgazer.run_other("sh", "-ec", script, env={"PATH": path})


@pytest.mark.parametrize("engine", ENGINES)
def test_software_events_agree_within_one_percent(shell, engine):
    events = perf.countable_events(shell, "sw")
    assert {"minor-faults", "task-clock", "context-switches"} <= set(events)
    work = "fault_rounds 1000 400"
    # With many switches, those before perf attaches do not matter. But beside the perf engine's inherited
    # events, perf's own counts go wrong when two related processes take turns.
    if engine == "bpf":
        work = f'sh -c "{work}; pipe_ping_pong 20000 /dev/null /dev/null"'
    own, theirs = perf.count_with_both(shell, f"--engine {engine}", events, work)
    assert theirs["minor-faults"] >= 400_000
    assert own == pytest.approx(theirs, rel=0.01, abs=perf.RARE_EVENT_SLACK)


@pytest.mark.needs_pmu
@pytest.mark.parametrize("engine", ENGINES)
def test_hardware_and_cache_events_agree_within_one_percent(shell, engine):
    events = [f"{event}:u" for event in perf.countable_events(shell, "hw cache")]
    assert "instructions:u" in events
    # One event at a time and a long, steady walk, because the two tools share the PMU's few counters.
    walk = "memgazer workload random --passes 20"
    pairs = [perf.count_with_both(shell, f"--engine {engine}", [event], walk) for event in events]
    own, theirs = ({event: count for pair in pairs for event, count in pair[side].items()} for side in (0, 1))
    # An event that happens only while the program starts can fall in either tool's turn, or in neither.
    assert own == pytest.approx(theirs, rel=0.01, abs=theirs["instructions:u"] / 1000)
