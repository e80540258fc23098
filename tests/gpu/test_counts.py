"""`gpu` against what the programs say that they did."""

import pytest

from harness.gpu import MIB, assert_same_counts, marked, place
from harness.stacks import functions


@pytest.mark.parametrize("program", ["gpu_known", "gpu_known_per_thread"])
def test_every_kind_of_allocation_copy_and_launch_is_counted(gpu, program):
    traced = gpu.trace(gpu.program(program))
    assert_same_counts(traced)
    kinds = {name: {site["kind"]} for name, site in traced.truth["sites"].items() if site["kind"] != "mixed"}
    assert {name: {row["kind"] for row in traced.sites(name)} for name in kinds} == kinds
    assert traced.totals["gpu_peak_bytes"] == traced.truth["peak_bytes"]
    on_device = [row for row in traced.table("gpu_peak") if row["kind"] != "pinned"]
    at_peak = {functions(row)[0]: row["peak_bytes"] for row in on_device}
    assert at_peak == {"summit": 1024 * MIB, "never_freed": 3000}

    blocks = traced.table("gpu_blocks")
    expected = [("virtual", 2 * MIB)] * 2 + [("pinned", 65536)] + [("device", 1000)] * 3
    assert [(row["kind"], row["bytes"]) for row in blocks] == expected
    assert {place(row) for row in blocks[3:]} == {marked("gpu_known.c", "never freed")}
    assert len({row["address"] for row in blocks}) == len(blocks)
    assert traced.totals["gpu_unfreed_bytes"] == sum(size for _, size in expected)

    [spin] = [row for row in traced.table("gpu_kernels") if row["name"] == "spin"]
    assert spin["device_ns"] == (
        pytest.approx(traced.truth["spin_ns"], rel=0.05) if gpu.engine == "cupti" else None
    )
    assert traced.findings == []


@pytest.mark.only("cupti")
def test_bandwidth_is_within_5_percent_of_cuda_events(gpu):
    traced = gpu.known("bandwidth")
    assert traced.transfers == traced.truth["transfers"]
    rows = {row["direction"]: row for row in traced.table("gpu_transfers")}
    for direction, speed in traced.truth["bytes_per_second"].items():
        row = rows[direction]
        assert row["mean_bytes_per_second"] == pytest.approx(speed, rel=0.05)
        assert (
            row["mean_bytes_per_second"]
            <= row["peak_bytes_per_second"] * 1.001
            < row["link_bytes_per_second"]
        )
        assert (row["kernel_overlap_share"], row["copy_overlap_share"]) == (0, 0)


@pytest.mark.only("uprobes")
def test_an_asynchronous_copys_bandwidth_is_unknown_without_device_times(gpu):
    traced = gpu.known("bandwidth")
    assert traced.transfers == traced.truth["transfers"]
    assert [row["mean_bytes_per_second"] for row in traced.table("gpu_transfers")] == [None, None]


@pytest.mark.only("cupti")
def test_copies_beside_a_kernel_overlap_it(gpu):
    [row] = gpu.habit("overlapped-copy").table("gpu_transfers")
    assert row["kernel_overlap_share"] > 0.95 and row["copy_overlap_share"] == 0


@pytest.mark.only("cupti")
def test_migrations_are_counted_apart_from_copies(gpu):
    traced = gpu.known("migrations")
    if gpu.is_real and "Migrations of managed memory are missing" in traced.notes:
        pytest.skip("CUPTI cannot count migrations on this machine")
    migrated = {row["direction"]: row["bytes"] for row in traced.table("gpu_migrations")}
    assert migrated == traced.truth["migrated_bytes"]
    assert traced.transfers == {}


def test_two_devices_have_their_own_ledgers_and_copies_between_them_are_peer_to_peer(gpu):
    if gpu.is_real and gpu.bare(gpu.program("gpu_known"), "devices").json["devices"] < 2:
        pytest.skip("needs two GPUs")
    traced = gpu.known("peers", env={"CUDA_STANDIN_DEVICES": "2"})
    peaks = {row["device"]: row["peak_bytes"] for row in traced.table("gpu_processes")}
    assert peaks == dict(enumerate(traced.truth["device_bytes"]))
    assert traced.transfers == traced.truth["transfers"]


def test_the_devices_use_takes_in_the_context_and_the_timeline_follows_the_blocks(gpu):
    traced = gpu.habit("roomy", flags=["--timeline", "50ms"])
    held_bytes = traced.totals["gpu_peak_bytes"]
    [device], [charge] = traced.table("gpu_devices"), traced.table("gpu_charges")
    # NVML's total has the driver's own reserve in it, and CUDA's has not.
    assert held_bytes == pytest.approx(device["total_bytes"] / 10, rel=0.02)
    assert 100 * MIB < device["peak_used_bytes"] - held_bytes < 2048 * MIB
    if gpu.is_real:  # in a container, NVML has other pids
        assert charge["beyond_bytes"] is None or 100 * MIB < charge["beyond_bytes"] < 2048 * MIB
    else:
        assert charge["beyond_bytes"] == 500 * MIB
    levels = [row for row in traced.table("gpu_timeline") if row["live_bytes"]]
    assert {row["live_bytes"] for row in levels} == {held_bytes}
    assert max(row["used_bytes"] for row in traced.table("gpu_device_timeline")) == device["peak_used_bytes"]


@pytest.mark.only("cupti")
def test_a_pools_peak_is_what_the_driver_reserved_for_it(gpu):
    traced = gpu.known("pool")
    [charge] = traced.table("gpu_charges")
    assert charge["pool_peak_bytes"] == traced.truth["reserved_bytes"] > charge["peak_bytes"]


@pytest.mark.only("standin")
def test_a_saved_recording_gives_the_same_tables_and_exports(gpu):
    traced = gpu.known("counts", flags=["--save", "run.gaze"])
    again = gpu.memgazer.json("report", "run.gaze")
    for table in ("gpu_sites", "gpu_transfers", "gpu_kernels", "gpu_blocks"):
        assert again["tables"][table] == traced.table(table)
    for name in ("text", "markdown", "folded", "callgrind"):
        assert "summit" in gpu.memgazer.run("report", "--format", name, "run.gaze").stdout, name
    if gpu.engine == "cupti":
        events = gpu.memgazer.run("report", "--format", "trace", "run.gaze").json["traceEvents"]
        assert sum(event["args"].get("name") == "spin" for event in events) == 20
