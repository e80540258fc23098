"""The shim leaves the program as it is, and the report has all that it did."""

import signal

import pytest

from harness import ROOT, wait_until
from harness.heap import under
from harness.stacks import functions

pytestmark = pytest.mark.parametrize("mode", [[], ["--exact"]], ids=["sampled", "exact"])


def hazard(memgazer, mode, case: str, **options):
    return memgazer.json("heap", *mode, "--", memgazer.program("heap_hazards"), case, **options)


def site_of_after(report) -> dict:
    [row] = [row for row in report["tables"]["heap_sites"] if functions(row)[0] == "after"]
    return row


def test_a_constructor_is_counted(memgazer, mode):
    assert under(hazard(memgazer, mode, "plain"), "early", "allocated_bytes") == 12345


def test_children_forked_among_allocating_threads_have_heaps_of_their_own(memgazer, mode):
    report = hazard(memgazer, mode, "fork")
    children = [row for row in report["tables"]["heap_processes"] if row["allocations"] == 100]
    assert [(row["live_bytes"], row["unknown_frees"]) for row in children] == [(100_000, 1)] * 20
    assert under(report, "after", "allocations") == 2000


def test_a_program_that_closes_every_descriptor_is_still_heard(memgazer, mode):
    assert under(hazard(memgazer, mode, "close"), "after", "allocations") == 200


def test_descriptors_limits_and_signals_are_as_without_it(memgazer, mode):
    script = "ls /proc/self/fd; cat /proc/self/limits; grep -E '^(Sig[BIC]|Threads)' /proc/self/status"
    alone = memgazer.run_other("sh", "-c", script).stdout
    assert memgazer.run("heap", *mode, "--", "sh", "-c", script).stdout == alone


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": "libstdc++.so.6"}], ids=["c", "c++"])
def test_the_loaders_error_is_kept_for_the_program(memgazer, mode, env):
    result = memgazer.run("heap", *mode, "--", memgazer.program("heap_hazards"), "dlerror", env=env)
    assert result.stdout.startswith("no-such-library.so: cannot open")


@pytest.mark.parametrize(("case", "number"), [("crash", signal.SIGSEGV), ("killed", signal.SIGKILL)])
def test_a_sudden_end_gives_the_report_up_to_then(memgazer, mode, case, number):
    report = hazard(memgazer, mode, case, status=128 + number)
    assert (under(report, "after", "allocations"), under(report, "after", "live_bytes")) == (100, 100_000)


def test_the_program_outlives_a_killed_memgazer(memgazer, mode):
    with memgazer.start("heap", *mode, "--", memgazer.program("heap_hazards"), "outlive") as process:
        wait_until(lambda: "ready" in process.stdout, "the program")
        process.signal(signal.SIGKILL)
        process.finish(128 + signal.SIGKILL, survivors=True)
        (memgazer.folder / "go").touch()
        wait_until(lambda: "done" in process.stdout, "the program's end", 20)
        assert process.stderr == ""


@pytest.mark.parametrize("case", ["handler", "realigned"])
def test_stacks_cross_signal_frames_and_realigned_ones(memgazer, mode, case):
    stack = functions(site_of_after(hazard(memgazer, mode, case)))
    assert "main" in stack and stack[-1] == "_start"


def test_a_small_stack_with_garbage_at_its_base_is_cut(memgazer, mode):
    row = site_of_after(hazard(memgazer, mode, "coroutine"))
    assert (row["allocations"], functions(row)[1], row["stack"][-1]["cut"]) == (100, "leave_coroutine", True)


def test_a_program_that_overwrites_the_buffer_runs_on_and_is_named(memgazer, mode):
    report = hazard(memgazer, mode, "scribble")
    assert under(report, "after", "allocations") == 100
    assert report["lost"]["threads"] == 1 and "overwrote" in " ".join(report["notes"])


LIBRARY = """#include <stdio.h>
#include <stdlib.h>
void *kept;
__attribute__((constructor)) void theirs(void) { kept = malloc(777); fputs("theirs ran\\n", stderr); }"""


@pytest.mark.parametrize("by_env", [False, True])
def test_the_programs_own_preload_runs_too(memgazer, mode, by_env):
    memgazer.run_other("gcc", "-shared", "-fPIC", "-xc", "-", "-o", "theirs.so", input=LIBRARY)
    prefix, env = (["env", "LD_PRELOAD=./theirs.so"], {}) if by_env else ([], {"LD_PRELOAD": "./theirs.so"})
    command = [*prefix, memgazer.program("heap_hazards"), "plain"]
    result = memgazer.run("heap", *mode, "--format", "json", "--", *command, env=env)
    assert "theirs ran" in result.stderr
    assert (under(result.json, "theirs", "allocated_bytes"), under(result.json, "after", "allocations")) == (
        777,
        100,
    )


def test_each_exec_has_a_heap_and_one_without_the_shim_is_named(memgazer, mode):
    script = "env -i sleep 0.3; $0 plain; exec $0 plain"
    report = memgazer.json("heap", *mode, "--", "sh", "-c", script, memgazer.program("heap_hazards"))
    assert [row["name"] for row in report["tables"]["heap_processes"]].count("heap_hazards") == 2
    assert any("heaps are missing: sleep." in note for note in report["notes"])


def test_a_program_with_address_sanitizer_still_runs(memgazer, mode):
    source = ROOT / "tests/programs/heap_threads.c"
    memgazer.run_other("gcc", "-fsanitize=address", "-pthread", source, "-o", "checked")
    assert under(memgazer.json("heap", *mode, "--", "./checked", 2, 64), "work", "allocations") > 0


def test_a_static_program_without_root_gets_the_remedy(unprivileged, mode):
    unprivileged.run_other("gcc", "-static", "-xc", "-", "-o", "static", input="int main(void) { return 0; }")
    assert "statically linked" in unprivileged.run("heap", *mode, "--", "./static", status=125).stderr
