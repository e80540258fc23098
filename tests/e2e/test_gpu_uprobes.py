"""What only the GPU's uprobes have to get right. tests/gpu has what both engines share."""

import json
import os
import signal
from subprocess import PIPE

import pytest

from harness.gpu import MIB, Gpu, Traced, library_path, wait_for_output
from harness.stacks import functions

pytestmark = pytest.mark.needs_bpf
TAKEN = {"CUDA_INJECTION64_PATH": "/nowhere/libother.so"}


@pytest.fixture
def quirky(memgazer) -> Gpu:
    return Gpu(memgazer, "uprobes", False, library_path(memgazer.build / "tests/cuda/quirky"))


@pytest.fixture
def standin(memgazer) -> Gpu:
    return Gpu.standin(memgazer, "uprobes")


def quirk(gpu: Gpu, *arguments, **options) -> Traced:
    return gpu.trace(gpu.program("quirky/gpu_quirks"), *arguments, **options)


def sizes(traced: Traced) -> list[tuple[str, int]]:
    return sorted((row["kind"], row["allocated_bytes"]) for row in traced.table("gpu_sites"))


def proceed(process, waits: int) -> None:
    process.popen.stdin.write(b".")
    process.popen.stdin.flush()
    wait_for_output(process, "waiting", waits)


@pytest.mark.parametrize("style", ["multi", "unfiltered", "single"])
def test_a_driver_that_is_loaded_and_called_at_once_has_each_call_counted_once(quirky, style):
    traced = quirk(quirky, "nest", env={"MEMGAZER_UPROBES": style})
    assert sizes(traced) == [("managed", 1000), ("pinned", 2000)]
    assert (traced.transfers, traced.launches) == ({"h2d": [3, 300], "d2d": [1, 50]}, {})
    assert not any(traced.report["lost"].values()) and "attach" not in traced.notes


def test_two_callers_behind_the_same_forty_frames_are_never_confused(quirky):
    rounds = 20_000
    traced = quirk(quirky, "callers", rounds)
    assert (traced.totals["gpu_allocations"], traced.totals["gpu_copies"]) == (2 * rounds, 2 * rounds)
    seen = 0
    for table, count, size in [
        ("gpu_sites", "allocations", "allocated_bytes"),
        ("gpu_copy_sites", "count", "bytes"),
    ]:
        rows = [row for row in traced.table(table) if row["stack"]]
        each = sorted(
            (row[size] / row[count], *(f for f in functions(row) if "_caller" in f)) for row in rows
        )
        assert each == [(100, "first_caller", "two_callers"), (300, "second_caller", "two_callers")]
        seen += sum(row[count] for row in rows)
    assert seen + traced.report["lost"]["stacks"] == 4 * rounds and seen > 2 * rounds


@pytest.mark.parametrize(("copies", "told"), [(10, 10), (5000, 4096)])
def test_a_batch_counts_as_its_copies_and_those_that_cannot_be_told_are_lost(quirky, copies, told):
    traced = quirk(quirky, "batch", copies)
    assert traced.transfers == {"h2d": [told, sum(range(told + 1))], "d2h": [1, 2 * 3 * 7]}
    assert traced.report["lost"]["events"] == copies - told + 1
    assert all("batch" in functions(row) for row in traced.table("gpu_copy_sites"))


def test_kernels_have_their_names_and_another_threads_captured_launches_do_not_count(quirky):
    traced = quirk(quirky, "kernels")
    assert traced.launches == {"scale(float*, int)": 2, "successor": 3, None: 4, "beside": 6, "[graph]": 7}
    assert "no name" in traced.notes and "see into a graph" in traced.notes


def test_calls_in_flight_at_the_attach_and_the_detach_are_left_out_and_unharmed(quirky):
    with quirky.start_bare(quirky.program("quirky/gpu_quirks"), "wait", stdin=PIPE) as process:
        wait_for_output(process, "waiting")
        with quirky.attached("-p", process.pid) as traced:
            proceed(process, 2)
            proceed(process, 3)
        process.popen.stdin.write(b".")
        process.popen.stdin.close()
        process.finish()
    assert sizes(traced) == [("device", 200), ("device", 777)]
    assert traced.launches == {None: 2} and "before the attach" in traced.notes
    assert not any(traced.report["lost"].values())


def test_a_thread_is_a_target(standin):
    with standin.start_bare(standin.program("gpu_hazards"), "await") as process:
        wait_for_output(process, "ready")
        with standin.attached("-t", process.pid) as traced:
            process.signal(signal.SIGUSR1)
            wait_for_output(process, "worked")
    assert sizes(traced) == [("device", 2 * MIB)] and traced.totals["gpu_launches"] == 4


def code_at(process, library: str, offset: int) -> bytes:
    with open(f"/proc/{process.pid}/maps") as maps, open(f"/proc/{process.pid}/mem", "rb") as memory:
        memory.seek(next(int(line.split("-")[0], 16) for line in maps if library in line) + offset)
        return memory.read(4)


def test_a_name_puts_probes_in_its_processes_alone_and_sees_them_from_their_start(standin):
    hazards, library = standin.program("gpu_hazards"), standin.program("standin/libcuda.so.1")
    named = standin.memgazer.folder / f"mg-named-{os.getpid()}"
    named.symlink_to(hazards)
    [offset] = [
        int(line.split()[0], 16)
        for line in standin.bare("nm", "-D", library).stdout.splitlines()
        if line.endswith(" cuMemAlloc_v2")
    ]
    with (
        standin.attached("-n", named.name) as traced,
        standin.start_bare(named, "await") as matching,
        standin.start_bare(hazards, "await") as other,
    ):
        for process in (matching, other):
            wait_for_output(process, "ready")
        original = library.read_bytes()[offset : offset + 4]
        assert code_at(other, library.name, offset) == original != code_at(matching, library.name, offset)
    assert sizes(traced) == [("device", 32 * MIB)] and "attach" not in traced.notes


def test_a_scripts_later_child_is_seen_whole_and_the_others_get_no_row(standin):
    traced = standin.trace(
        "sh", "-c", 'true; /bin/true; "$0" plain; /bin/true', standin.program("gpu_hazards")
    )
    assert [row["name"] for row in traced.table("gpu_processes")] == ["gpu_hazards"]
    assert traced.launches == {"spin": 4} and "missing" not in traced.notes


@pytest.mark.parametrize(("hazard", "is_late"), [("fork", False), ("fork-first", True)])
def test_a_child_that_ends_unprobed_is_told_of_only_if_it_could_have_used_cuda(standin, hazard, is_late):
    script = 'kill -STOP $PPID; exec "$0" "$1"'
    path = standin.memgazer.folder / "stopped.json"
    with standin.start("-o", path, "--", "sh", "-c", script, standin.program("gpu_hazards"), hazard) as run:
        wait_for_output(run, "child status")
        run.signal(signal.SIGCONT)
        traced = Traced(run.finish(), json.loads(path.read_text()))
    assert ("Probes came late" in traced.notes) == is_late


def test_uprobes_stand_in_where_another_library_is_injected(memgazer):
    traced = Gpu.standin(memgazer, "auto").hazard("plain", env=TAKEN)
    assert traced.launches == {"spin": 4} and "Uprobes see the calls" in traced.notes


def test_without_root_that_is_explained(unprivileged):
    message = unprivileged.run("gpu", "--", "true", env=TAKEN, status=125).stderr
    assert "libother.so" in message and "needs uprobes" in message and "sudo" in message


def test_the_heap_and_the_gpu_can_be_probed_together(standin):
    command = ["record", "--collect", "heap,gpu", "--engine", "uprobes", "-o", "both.gaze"]
    standin.bare(standin.memgazer.path, *command, "--", standin.program("gpu_hazards"), "plain")
    totals = standin.memgazer.json("report", "both.gaze")["totals"]
    assert totals["gpu_allocated_bytes"] == 2 * MIB and totals["heap_allocations"] > 0


def test_doctor_tries_the_driver_cupti_and_uprobes(memgazer, unprivileged):
    def statuses(user, **environment):
        report = user.json("doctor", env=Gpu.standin(user, "").environment | environment)
        return [row["status"] for row in report["tables"]["checks"] if row["check"].startswith("gpu_")]

    assert statuses(memgazer) == ["works"] * 3
    assert statuses(unprivileged, CUDA_STANDIN_DEVICES="0", MEMGAZER_CUPTI="none.so") == ["missing"] * 3
