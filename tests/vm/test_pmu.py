"""Hardware counters, on QEMU's arm64 PMU: exact instructions, one a cycle, on six general counters."""

import pytest

from harness import perf
from harness.vm import ARM64, STAT, Config

GUESTS = [
    Config(ARM64, cpus=1, count_instructions=True, debian_files=("usr/bin/perf",), prelude="set_paranoid 2")
]
LOOP = 300_000_000  # starting the program adds some 80,000
RIVAL = "instruction_loop 1000000000000 &"
BPF = f"{STAT} --engine bpf"
each_path = pytest.mark.parametrize("stat", [BPF, f"as_nobody {STAT} --engine perf"], ids=["bpf", "nobody"])


def loop_counts(report: dict) -> list[int]:
    return [row["instructions"] for row in report["tables"]["processes"] if row["name"] == "instruction_loo"]


@each_path
def test_a_known_loop_is_counted_within_a_thousandth_beside_a_rival(guest, stat):
    report = guest.run(f"{RIVAL} {stat} -- instruction_loop {LOOP}").json
    totals = report["totals"]
    assert totals["instructions"] == pytest.approx(LOOP, rel=0.001)
    assert totals["cycles"] == pytest.approx(LOOP, rel=0.001)
    assert totals["ipc"] == pytest.approx(1, rel=0.001)
    assert report["sources"]["instructions"]["kind"] == "measured"
    assert report["run"]["duration_ns"] > 1.5 * LOOP, "the rival did not share the CPU"


@each_path
@pytest.mark.parametrize("workers", ["threads", "children"])
def test_threads_and_children_are_counted(guest, stat, workers):
    report = guest.run(f"{stat} -- instruction_loop {LOOP // 3} {workers} 3").json
    assert report["totals"]["instructions"] == pytest.approx(LOOP, rel=0.001)


def test_processes_that_share_a_cpu_each_get_their_own_count(guest):
    both = f"instruction_loop {LOOP} & instruction_loop {LOOP // 2}; wait"
    report = guest.run(f"{BPF} -a -- sh -c '{both}'").json
    assert sorted(loop_counts(report)) == pytest.approx([LOOP // 2, LOOP], rel=0.001)


def test_cache_events_that_this_pmu_lacks_are_null_with_a_reason(guest):
    report = guest.run(f"{BPF} -- true").json
    for metric in ("l1d_load_misses", "llc_load_misses", "dtlb_load_misses"):
        assert report["totals"][metric] is None
        assert report["sources"][metric]["kind"] == "unavailable"
        assert report["sources"][metric]["reason"]


def test_the_kernels_instructions_count_only_when_asked_for(guest):
    user, both = (
        guest.run(f"{BPF} {flag} -- fault_rounds 1000 5").json["totals"]["instructions"]
        for flag in ("", "--kernel")
    )
    assert user < 200_000  # the start, and a few for each of 5,000 pages
    assert both > user + 5000 * 500  # handling a fault and clearing its page take far more than that


@each_path
def test_multiplexed_counts_are_scaled_and_say_for_what_share(guest, stat):
    # Ten events that never happen here, to take turns with instructions on six counters.
    crowd = ",".join(f"r{code:x}:u" for code in range(0x12, 0x1C))
    report = guest.run(f"{stat} -e {crowd} -- instruction_loop {LOOP}").json
    source = report["sources"]["instructions"]
    assert source["kind"] == "scaled"
    assert 0.4 < source["counted_share"] < 0.7  # about 6 in 11
    assert report["totals"]["instructions"] == pytest.approx(LOOP, rel=0.01)
    assert report["sources"]["minor_faults"]["kind"] == "measured"


@pytest.fixture(scope="module")
def events(guest):
    hardware = [f"{event}:u" for event in perf.countable_events(guest.run, "hw cache")]
    assert {"instructions:u", "cpu-cycles:u"} <= set(hardware)
    return hardware + perf.countable_events(guest.run, "sw")


@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_every_event_that_perf_counts_agrees_within_one_percent(guest, events, engine):
    walk = "memgazer workload sequential --size 128M --passes 6"
    own, theirs = perf.count_with_both(guest.run, f"--engine {engine}", events, walk)
    assert own == pytest.approx(theirs, rel=0.01, abs=perf.RARE_EVENT_SLACK)
