"""`gpu` leaves a program as it is, and tells all that the program did or what is missing."""

import ctypes.util
import os
import signal
from functools import partial
from pathlib import Path

import pytest

from harness import wait_until
from harness.gpu import KIB, MIB, Gpu, library_path, side_by_side, wait_for_output


def unchanged(gpu, *arguments, status=0, **options):
    """Traces a hazard, whose output and status must be those of a bare run."""
    bare, traced = side_by_side(
        partial(gpu.bare, gpu.program("gpu_hazards"), *arguments, status=status, **options),
        partial(gpu.hazard, *arguments, status=status, **options),
    )
    assert traced.result.stdout == bare.stdout
    return traced


def assert_work(traced, rounds: int):
    """Each round is one call of some_work."""
    assert traced.under("some_work", "allocated_bytes") == rounds * 2 * MIB
    assert traced.transfers == {"h2d": [rounds * 3, rounds * 3 * 64 * KIB]}
    assert traced.totals["gpu_launches"] == rounds * 4


@pytest.mark.parametrize(
    ("hazard", "rounds", "processes"), [("fork", 2, 1), ("fork-first", 2, 2), ("threads", 20, 1)]
)
def test_forks_and_threads_are_counted_once(gpu, hazard, rounds, processes):
    traced = unchanged(gpu, hazard)
    assert_work(traced, rounds)
    assert len({row["pid"] for row in traced.table("gpu_processes")}) == processes
    assert gpu.engine == "uprobes" or "missing" not in traced.notes  # probes reach a child a moment late


@pytest.mark.parametrize(("hazard", "status", "rounds"), [("_exit", 5, 1), ("kill", 137, 1), ("exec", 0, 2)])
def test_a_sudden_end_loses_no_allocation_or_copy_and_the_report_says_what_it_may(
    gpu, hazard, status, rounds
):
    traced = unchanged(gpu, hazard, status=status)
    assert_work(traced, rounds)
    assert ("its last kernels" in traced.notes) == (gpu.engine == "cupti")
    assert traced.totals["gpu_peak_bytes"] == 2 * MIB


@pytest.mark.parametrize(("hazard", "before", "rounds"), [("cupti-before", 0, 1), ("cupti-after", 1, 2)])
def test_a_programs_own_use_of_cupti_works_as_before(gpu, hazard, before, rounds):
    toolkit = Path(os.getenv("CUDA_HOME", "/usr/local/cuda"))
    environment = library_path(toolkit / "lib64", toolkit / "extras/CUPTI/lib64") if gpu.is_real else {}
    traced = unchanged(gpu, hazard, env=environment)
    assert traced.result.stdout == "own profiler: 2 callbacks, 4 records\n"
    if gpu.engine == "uprobes":
        assert_work(traced, rounds)
        return
    assert "uses CUPTI itself" in traced.notes
    if before:
        assert_work(traced, before)
    else:
        assert traced.totals["gpu_allocations"] is None


def test_device_memory_that_is_passed_as_the_hosts_is_not_read(gpu):
    traced = unchanged(gpu, "wrong-side")
    assert traced.totals["gpu_copies"] == (traced.result.stdout == "result 0\n")


def test_a_contexts_end_frees_its_blocks_and_no_others(gpu):
    traced = gpu.hazard("contexts")
    assert traced.under("in_doomed_context", "allocations") == 3
    assert traced.totals["gpu_peak_bytes"] == (64 + 2) * MIB
    blocks = [(row["bytes"], row["released_ns"] is not None) for row in traced.table("gpu_blocks")]
    assert blocks == [(64 * MIB, True)] * 3 + [(2 * MIB, False)]


def test_captured_work_counts_when_its_graph_runs_and_not_before(gpu):
    never, thrice = side_by_side(partial(gpu.hazard, "capture", 0), partial(gpu.hazard, "capture", 3))
    assert (never.transfers, never.totals["gpu_launches"]) == ({}, 0)
    if gpu.engine == "cupti":
        assert (thrice.transfers, thrice.launches) == ({"d2h": [3, 3 * MIB]}, {"spin": 6})
    else:
        assert "graph" in thrice.notes


def test_a_flood_of_events_loses_none(gpu):
    traced = gpu.hazard("flood", 200_000)
    assert (traced.totals["gpu_allocations"], traced.totals["gpu_frees"]) == (80_000, 80_000)
    assert traced.totals["gpu_peak_bytes"] == 16 * KIB
    assert (traced.transfers, traced.launches) == ({"d2d": [20_000, 20_000 * 256]}, {"spin": 20_000})
    assert not any(traced.report["lost"].values())


def test_the_program_runs_on_if_memgazer_is_killed(gpu):
    script = '"$0" flood 400000 & echo started; wait $!; echo "status $?"'
    with gpu.start("--", "sh", "-c", f'"$0" plain; {script}', gpu.program("gpu_hazards")) as process:
        wait_for_output(process, "started")
        process.signal(signal.SIGKILL)
        wait_until(lambda: "status" in process.stdout, "the program's end")
        assert process.stdout == "started\nstatus 0\n"


@pytest.mark.only("uprobes")
def test_after_an_attach_earlier_blocks_are_unknown_and_the_program_goes_on(gpu, waiting):
    with gpu.attached("-p", waiting.pid) as traced:
        waiting.signal(signal.SIGUSR1)
        wait_for_output(waiting, "worked")
    assert_work(traced, 1)
    assert traced.sites("in_early_block") == [] and traced.findings == []
    assert sum(row["unknown_frees"] for row in traced.table("gpu_processes")) == 1
    assert "unknown" in traced.notes
    waiting.signal(signal.SIGUSR1)
    wait_for_output(waiting, "worked", 2)
    waiting.signal(signal.SIGTERM)
    waiting.finish()


@pytest.mark.only("uprobes")
def test_a_name_follows_later_processes_and_leaves_out_others(gpu):
    named = gpu.memgazer.folder / f"mg-gpu-{os.getpid()}"
    named.symlink_to(gpu.program("gpu_hazards"))
    with gpu.attached("-n", named.name) as traced, gpu.start_bare(named, "await") as late:
        wait_for_output(late, "ready")
        gpu.bare(gpu.program("gpu_hazards"), "plain")
        late.signal(signal.SIGUSR1)
        wait_for_output(late, "worked")
    assert_work(traced, 1)
    assert [row["pid"] for row in traced.table("gpu_processes")] == [late.pid]


@pytest.mark.only("standin", "cupti")
def test_a_launched_command_needs_no_root(unprivileged):
    assert_work(Gpu.standin(unprivileged, "cupti").hazard("plain"), 1)


def test_a_command_that_never_uses_cuda_is_explained(gpu):
    traced = gpu.trace("true")
    assert "No process" in traced.notes and traced.totals["gpu_allocations"] is None


@pytest.mark.only("standin")
def test_no_gpu_is_explained_and_the_program_gets_its_own_error(gpu):
    traced = gpu.hazard("plain", status=1, env={"CUDA_STANDIN_DEVICES": "0"})
    assert "CUDA error 100" in traced.result.stderr
    assert "no GPU" in traced.notes and traced.totals["gpu_allocations"] is None


@pytest.mark.only("standin")
def test_no_driver_is_explained(gpu):
    if ctypes.util.find_library("nvidia-ml"):
        pytest.skip("this machine has NVIDIA's driver")
    assert "driver" in gpu.trace("true", env={"LD_LIBRARY_PATH": ""}).notes


@pytest.mark.only("standin", "cupti")
def test_no_cupti_is_explained_and_the_program_runs(gpu):
    traced = gpu.hazard("plain", env={"MEMGAZER_CUPTI": "no-such-libcupti.so"})
    assert "libcupti" in traced.notes and traced.totals["gpu_allocations"] is None
