"""Each planted fault of tests/cuda/gpu_habits.c gets its one finding, at its line, and its twins get none."""

from functools import partial

import pytest

from harness.gpu import KIB, MIB, marked, place, side_by_side

# The fault, whose name is also its line's mark; its finding; its healthy twins.
FAULTS = [
    ("repeated-copy", "gpu-repeated-copy", ["changed-copy"]),
    ("small-copies", "gpu-small-copies", ["one-copy"]),
    ("pageable-copy", "gpu-pageable-copy", ["pinned-copy", "pageable-once"]),
    ("slow-copy", "gpu-slow-copy", ["wide-copy"]),
    ("large-copy", "gpu-large-copy", ["overlapped-copy"]),
    ("sync-copy", "gpu-sync-copy", ["async-copy"]),
    ("churn", "gpu-churn", ["reuse"]),
    ("pool-threshold", "gpu-pool-threshold", ["pool-kept"]),
    ("rounding", "gpu-rounding", ["round-sizes"]),
    ("checkerboard", "gpu-fragmentation", ["packed", "few-stranded"]),
    ("pool-checkerboard", "gpu-fragmentation", ["pool-packed"]),
]


def line(mark: str) -> tuple[str, int]:
    return marked("gpu_habits.c", mark)


def found(traced) -> list[tuple]:
    return [(finding["id"], place(finding) if finding["stack"] else None) for finding in traced.findings]


@pytest.mark.parametrize(("fault", "finding"), [row[:2] for row in FAULTS], ids=[row[0] for row in FAULTS])
def test_a_fault_gets_its_finding_at_its_line(gpu, fault, finding):
    traced = gpu.habit(fault)
    needs_device_times = fault == "large-copy" and gpu.engine == "uprobes"
    assert found(traced) == ([] if needs_device_times else [(finding, line(fault))])
    assert all(each["advice"] for each in traced.findings)


@pytest.mark.parametrize("twin", [twin for *_, twins in FAULTS for twin in twins])
def test_a_healthy_twin_gets_none(gpu, twin):
    traced = gpu.habit(twin)
    assert traced.totals["gpu_allocations"] > 0
    assert traced.findings == []


@pytest.mark.only("cupti")
def test_data_with_one_byte_changed_is_not_a_repeat(gpu):
    traced = gpu.habit("barely-changed")
    assert traced.transfers == {"h2d": [32, 128 * MIB]} and traced.findings == []


def test_losing_one_block_in_ten_is_a_leak_and_is_told_while_it_runs(gpu):
    for traced in side_by_side(partial(gpu.habit, "leak"), partial(gpu.habit, "leak-and-release")):
        assert found(traced) == [("gpu-leak", line("leak"))]
        [leak] = traced.table("gpu_leaks")
        assert leak["live_bytes"] == 100 * 64 * KIB and leak["probability"] > 0.95
        assert leak["bytes_per_second"] == pytest.approx(leak["live_bytes"] / 2.5, rel=0.25)
        assert "gpu_habits.c:{1}".format(*line("leak")) in traced.result.stderr


def test_weights_a_sawtooth_and_a_cache_are_not_leaks(gpu):
    for traced in side_by_side(*(partial(gpu.habit, name) for name in ("weights", "sawtooth", "cache"))):
        assert traced.under("serve", "allocations") == 1001
        assert traced.findings == [] and traced.result.stderr == "", traced.result


def test_a_failed_allocation_is_told_with_its_size_its_line_and_who_held_the_memory(gpu):
    traced = gpu.habit("out-of-memory")
    assert found(traced) == [("gpu-shortage", line("out-of-memory"))]
    assert traced.findings[0]["severity"] == "critical"
    [failure], [holder, *_] = traced.table("gpu_failures"), traced.table("gpu_holders")
    assert place(holder) == line("holder") and holder["bytes"] == failure["live_bytes"]
    assert failure["bytes"] == pytest.approx(holder["bytes"] * 0.7 / 0.4, rel=0.001)
    free_bytes = pytest.approx(holder["bytes"] * 0.6 / 0.4, rel=0.05)
    assert failure["free_bytes"] == (free_bytes if gpu.engine == "cupti" else None)
    assert traced.totals["gpu_allocations"] == 1


def test_a_failure_that_a_retry_overcomes_is_only_information(gpu):
    assert [(each["id"], each["severity"]) for each in gpu.habit("retry").findings] == [
        ("gpu-shortage", "info")
    ]


@pytest.mark.only("standin")
def test_another_process_that_holds_the_memory_is_named(gpu, waiting):
    holders = gpu.habit("out-of-memory").table("gpu_holders")
    assert [(row["pid"], row["name"], row["bytes"]) for row in holders[1:]] == [
        (waiting.pid, "gpu_hazards", (500 + 32) * MIB)
    ]


def shortages(traced) -> list[tuple[str, bool]]:
    """The severity of each, and whether it gives the time left."""
    return [
        (each["severity"], "full in" in each["text"])
        for each in traced.findings
        if each["id"] == "gpu-shortage"
    ]


def test_a_device_that_is_full_but_steady_is_information(gpu):
    traced = gpu.habit("full")
    assert shortages(traced) == [("info", False)] and len(traced.findings) == 1


def test_a_device_that_is_filling_is_a_warning_with_the_time_left(gpu):
    traced = gpu.habit("filling")
    assert shortages(traced) == [("warning", True)]
    alerts = [line for line in traced.result.stderr.splitlines() if "gpu-shortage" in line]
    assert ["full in" in line for line in alerts] in ([True], [False, True])


def test_warn_at_sets_how_full_is_full(gpu):
    assert gpu.habit("roomy").findings == []
    assert shortages(gpu.habit("roomy", flags=["--warn-at", "5"])) == [("info", False)]


@pytest.mark.only("standin")
def test_copies_that_wait_for_a_cpu_are_not_slow(gpu):
    traced = gpu.habit("stalled-copy")
    assert traced.transfers == {"d2h": [48, 48 * 16 * MIB]} and traced.findings == []
