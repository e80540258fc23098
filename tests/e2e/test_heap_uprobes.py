"""`heap` through uprobes: running, static and launched programs whose allocations are known."""

import contextlib
import ctypes.util
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from bench.heaptrack import allocating_program
from harness import ROOT
from harness.heap import known_sites, marked_line, under
from harness.processes import wait_until
from harness.stacks import functions

pytestmark = pytest.mark.needs_bpf

UPROBES = ["--engine", "uprobes"]
ALLOCATORS = ["c", "jemalloc", "tcmalloc_minimal", "mimalloc"]
RELEASE = ["--", "sh", "-c", "echo >go; read _ <done"]  # it starts when the probes are in, and ends the run
MIB = 1 << 20
# It makes stacks so large that the budget cannot copy them all, however slow the machine.
DEEP_MAIN = """
int __real_main(int, char **);
int __wrap_main(int argc, char **argv) {
    volatile char room[16384] = {0};
    return __real_main(argc, argv) + *room;
}
"""


def preloading(allocator: str) -> dict[str, str]:
    if not (library := ctypes.util.find_library(allocator)):
        pytest.skip(f"{allocator} is not installed")
    return {} if allocator == "c" else {"LD_PRELOAD": library}


def build(memgazer, source: str, *flags) -> Path:
    compiler = "g++" if source.endswith(".cpp") else "gcc"
    common = ["-g", "-O1", "-w", "-fno-inline", "-fno-builtin", "-D_GNU_SOURCE", "-pthread"]
    memgazer.run_other(compiler, *common, *flags, ROOT / "tests/programs" / source, "-o", "built")
    return memgazer.folder / "built"


def counts(report, function: str) -> tuple[int, int]:
    return under(report, function, "allocations"), under(report, function, "allocated_bytes")


def notes(report) -> str:
    return " ".join(report["notes"])


def assert_known_sites(report, rounds: int):
    assert {function: counts(report, function) for function in known_sites(rounds)} == known_sites(rounds)
    assert under(report, "main", "live_bytes") == 300_000 + 3 * 4096
    assert not any(report["lost"].values())


@contextlib.contextmanager
def running(memgazer, case: str, program: Path | None = None):
    for name in ("go", "done"):
        if not (memgazer.folder / name).exists():
            os.mkfifo(memgazer.folder / name)
    with memgazer.start_other(program or memgazer.program("heap_running"), case, "go", "done") as process:
        wait_until(lambda: "ready" in process.stdout, "the program")
        yield process


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("style", ["multi", "single"])
def test_each_call_counts_once_from_a_launched_commands_start(memgazer, allocator, style):
    command = [memgazer.program("heap_sites"), 10]
    environment = preloading(allocator) | {"MEMGAZER_UPROBES": style}
    report = memgazer.json("heap", *UPROBES, "--exact", "--", *command, env=environment)
    assert_known_sites(report, 10)
    [process] = report["tables"]["heap_processes"]
    assert process["allocator"].startswith(f"lib{allocator}.") and process["unknown_frees"] == 0
    [left] = [row for row in report["tables"]["heap_left"] if functions(row)[0] == "left_at_exit"]
    assert left["stack"][0]["line"] == marked_line("heap_sites", "left") and functions(left)[-1] == "_start"
    assert "late" not in notes(report) and "microseconds" in notes(report)


@pytest.mark.parametrize("link", ["-static", "-static-pie"])
def test_a_static_program_gets_uprobes_by_itself(memgazer, link):
    assert_known_sites(memgazer.json("heap", "--exact", "--", build(memgazer, "heap_sites.c", link), 10), 10)


def test_probes_for_every_process_leave_out_those_beside_the_target(memgazer):
    program = build(memgazer, "heap_sites.c", "-static")  # so that no other process has the probed file
    with memgazer.start_other("sh", "-c", f"while :; do {program}; done"):
        report = memgazer.json("heap", "--exact", "--", program, 10, env={"MEMGAZER_UPROBES": "unfiltered"})
    assert_known_sites(report, 10)
    assert len(report["tables"]["heap_processes"]) == 1


def test_a_stripped_static_program_is_explained(memgazer):
    report = memgazer.json("heap", "--", build(memgazer, "heap_sites.c", "-static", "-s"))
    assert "statically linked and stripped" in notes(report) and report["totals"]["heap_allocations"] is None


def test_totals_are_exact_and_sites_behind_one_wrapper_within_a_tenth(memgazer):
    (memgazer.folder / "deep.c").write_text(DEEP_MAIN)
    program = build(memgazer, "heap_sites.c", "-Wl,--wrap=main", "deep.c")
    report = memgazer.json("heap", *UPROBES, "--", program, 4000)
    known, totals = known_sites(4000), report["totals"]
    count, size = map(sum, zip(*known.values(), strict=True))
    assert (totals["heap_allocations"], totals["heap_frees"]) == (count, count - 1001)
    assert (totals["heap_allocated_bytes"], totals["heap_live_bytes"]) == (size, 300_000 + 3 * 4096)
    assert totals["heap_peak_bytes"] == 6_300_000 + 3 * 4096
    for function in ("most", "some", "few", "summit"):
        assert counts(report, function) == pytest.approx(known[function], rel=0.1), function
    assert report["sources"]["heap_sites.allocated_bytes"]["kind"] == "sampled"


def bytes_by_stack(report) -> Counter:
    found = Counter()
    for row in report["tables"]["heap_sites"]:
        found[tuple(frame["function"] or frame["address"] for frame in row["stack"])] += row[
            "allocated_bytes"
        ]
    return found


@pytest.mark.needs_tool("sqlite3")
def test_sqlite_agrees_with_the_shims_exact_count(memgazer):
    command = allocating_program("sqlite3", memgazer.folder, 0.3)
    shim, probed = (memgazer.json("heap", *flags, "--", *command) for flags in (["--exact"], UPROBES))
    for total in ("heap_allocations", "heap_allocated_bytes", "heap_peak_bytes"):
        assert probed["totals"][total] == pytest.approx(shim["totals"][total], rel=0.001)
    least = 0.05 * shim["totals"]["heap_allocated_bytes"]
    large = {stack: size for stack, size in bytes_by_stack(shim).items() if size > least}
    estimates = bytes_by_stack(probed)
    assert len(large) >= 2 and {stack: estimates[stack] for stack in large} == pytest.approx(large, rel=0.1)


def test_totals_are_exact_across_threads_and_blocks_without_a_stack_are_counted(memgazer):
    idle, busy = (
        memgazer.json("heap", *UPROBES, "--exact", "--", memgazer.program("heap_threads"), 8, blocks)
        for blocks in (0, 32_000)
    )
    added = {
        key: busy["totals"][key] - idle["totals"][key] for key in ("heap_allocations", "heap_live_bytes")
    }
    assert added == {"heap_allocations": 256_000, "heap_live_bytes": 0}
    assert under(busy, "work", "allocations") + busy["lost"]["stacks"] >= 256_000
    assert (
        sum(row["allocations"] for row in busy["tables"]["heap_sites"] if not row["stack"])
        == busy["lost"]["stacks"]
    )


@pytest.mark.needs_tool("g++")
@pytest.mark.parametrize("allocator", [*ALLOCATORS, "static"])
def test_new_is_counted_once_and_still_throws(memgazer, allocator):
    program = build(memgazer, "heap_new.cpp", "-O0", *(["-static"] if allocator == "static" else []))
    throws = [] if allocator == "mimalloc" else ["throw"]  # Debian's is built as C, and aborts
    environment = {} if allocator == "static" else preloading(allocator)
    report = memgazer.json("heap", *UPROBES, "--exact", "--", program, *throws, env=environment)
    rows = [row for row in report["tables"]["heap_sites"] if "every_form()" in functions(row)]
    assert sorted(row["allocated_bytes"] for row in rows) == [8, 100, 512, 1000, 10240]
    assert all(functions(row)[0] == "every_form()" and row["frees"] == 1 for row in rows)
    assert report["tables"]["heap_processes"][0]["unknown_frees"] == 0


@pytest.mark.needs_tool("g++")
@pytest.mark.parametrize("optimisation", ["-O1", "-O2"])  # with the second, calloc ends in a jump to memset
def test_a_programs_own_malloc_may_longjmp_and_throw(memgazer, optimisation):
    program = build(memgazer, "heap_own_malloc.cpp", optimisation)
    result = memgazer.run("heap", *UPROBES, "--exact", "--format", "json", "--", program)
    assert "intact" in result.stderr and counts(result.json, "known") == (2 * 201, 2 * 6000)
    assert under(result.json, "known", "live_bytes") == 2 * 3000
    assert not any(row["kind"] == "mmap" for row in result.json["tables"]["heap_sites"])


@pytest.mark.needs_tool("g++")
@pytest.mark.parametrize(("marks", "address"), [([], "replaced"), (["-DPOSES_AS_GO"], "intact")])
def test_only_a_go_program_is_spared_return_probes_in_its_c_library(memgazer, marks, address):
    program = build(memgazer, "heap_own_malloc.cpp", "-DPOSES_AS_LIBC", *marks)
    result = memgazer.run("heap", *UPROBES, "--exact", "--format", "json", "--", program)
    assert address in result.stderr and counts(result.json, "known") == (201, 6000)
    assert ("Go program" in notes(result.json)) == bool(marks)


@pytest.mark.parametrize("flag", ["-p", "-n"])
def test_older_blocks_are_unknown_and_not_held_by_the_allocator(memgazer, flag):
    name = f"heap{os.getpid()}"
    with running(
        memgazer, "known", shutil.copy(memgazer.program("heap_running"), memgazer.folder / name)
    ) as target:
        report = memgazer.json("heap", flag, target.pid if flag == "-p" else name, *RELEASE)
    [process], [gap] = report["tables"]["heap_processes"], report["tables"]["heap_gap"]
    assert (process["allocations"], process["frees"], process["unknown_frees"]) == (1001, 1000, 500)
    assert (process["live_bytes"], counts(report, "known")) == (MIB, (1001, MIB + 100_000))
    assert gap["resident_bytes"] > 30_000_000 and gap["held_bytes"] is gap["other_bytes"] is None
    assert report["sources"]["heap_gap.held_bytes"]["kind"] == "unavailable"
    assert "before memgazer attached" in notes(report) and not any(report["lost"].values())


def test_a_threads_blocks_are_seen_to_be_freed_by_another(memgazer):
    with running(memgazer, "pass") as target:
        [tid] = set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid}
        [process] = memgazer.json("heap", "-t", tid, *RELEASE)["tables"]["heap_processes"]
    assert (process["allocations"], process["frees"], process["live_bytes"]) == (1000, 900, 6400)


@pytest.mark.parametrize(("case", "findings"), [("leak", ["heap-leak"]), ("cache", [])])
def test_a_leak_is_found_and_a_cache_that_replaces_older_blocks_is_none(memgazer, case, findings):
    with running(memgazer, case) as target:
        report = memgazer.json("heap", "-p", target.pid, *RELEASE)
    assert [finding["id"] for finding in report["findings"]] == findings
    assert all(
        each["stack"][0]["line"] == marked_line("heap_running", "request") for each in report["findings"]
    )


@pytest.mark.parametrize(
    ("case", "function", "known"),
    [("fork", "in_child", (100, 3300)), ("load", "load_allocator", (100, 7700))],
)
def test_a_new_child_or_library_is_probed_and_the_delay_is_told(memgazer, case, function, known):
    preloading("mimalloc")
    with running(memgazer, case) as target:
        report = memgazer.json("heap", "--exact", "-p", target.pid, *RELEASE)
    rows = [row for row in report["tables"]["heap_sites"] if functions(row)[:1] == [function]]
    assert [(row["allocations"], row["allocated_bytes"]) for row in rows] == [known]
    assert "Probes came late to 1 process " in notes(report)


def test_attaching_amid_calls_leaves_no_block_falsely_live(memgazer):
    with memgazer.start_other(memgazer.program("heap_threads"), 4, 10**12) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 5, "the threads")
        report = memgazer.json("heap", "-p", target.pid, "-d", "1200ms")
        assert target.popen.poll() is None
    [process] = report["tables"]["heap_processes"]
    assert process["allocations"] > 1000 and process["allocations"] - process["frees"] <= 4 * 64


def test_an_exec_keeps_the_probes_of_the_c_library(memgazer):
    report = memgazer.json("heap", *UPROBES, "--exact", "--", "env", memgazer.program("heap_sites"), 10)
    [process] = [row for row in report["tables"]["heap_processes"] if row["name"] == "heap_sites"]
    assert process["allocations"] == sum(count for count, _ in known_sites(10).values())


def code_of_libc(pid: int) -> bytes:
    mappings = Path(f"/proc/{pid}/maps").read_text().splitlines()
    [line] = [line for line in mappings if "r-xp" in line and "/libc.so" in line]
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


def test_only_the_target_has_breakpoints_and_it_outlives_a_killed_memgazer(memgazer):
    with running(memgazer, "known") as target, memgazer.start_other("sleep", "1000") as other:
        bare = code_of_libc(target.pid)
        with memgazer.start("heap", "-p", target.pid, "-I", "50ms") as heap:
            wait_until(lambda: heap.stdout, "the first interval")
            assert code_of_libc(target.pid) != bare == code_of_libc(other.pid)
            heap.signal(signal.SIGKILL)
            heap.finish(128 + signal.SIGKILL)
        wait_until(lambda: code_of_libc(target.pid) == bare, "the probes to go")
        (memgazer.folder / "go").write_text("12")
        target.finish()


def test_an_engine_that_does_not_apply_is_wrong_usage(memgazer):
    assert "needs a command" in memgazer.run("heap", "--engine", "preload", "-n", "none", status=2).stderr
    assert "is for the heap" in memgazer.run("stat", *UPROBES, "-n", "none", status=2).stderr
    assert "needs BPF" in memgazer.run("heap", "--engine", "perf", "-n", "none", status=2).stderr


def test_without_root_the_remedy_is_sudo_and_doctor_says_so(memgazer, unprivileged):
    assert "sudo" in unprivileged.run("heap", "-n", "none", status=1).stderr
    for user, status in ((memgazer, "works"), (unprivileged, "missing")):
        checks = {row["check"]: row["status"] for row in user.json("doctor")["tables"]["checks"]}
        assert (checks["heap_preload"], checks["heap_uprobes"]) == ("works", status)
