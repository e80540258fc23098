"""`heap` with the shim, on programs whose allocations are known, and against heaptrack. None needs root."""

import ctypes.util
import re
from collections import Counter

import pytest

from bench.heaptrack import ENVIRONMENT, allocating_program, heaptrack_totals
from harness import ROOT, readers
from harness.heap import known_sites, marked_line, under
from harness.stacks import functions
from harness.stat import PYTHON

MIB = 1 << 20
PEAK_BYTES = 6_000_000 + 300_000 + 3 * 4096
ALLOCATORS = ["c", "jemalloc", "tcmalloc_minimal", "mimalloc"]


def preloading(allocator: str) -> dict[str, str]:
    if not (library := ctypes.util.find_library(allocator)):
        pytest.skip(f"{allocator} is not installed")
    return {} if allocator == "c" else {"LD_PRELOAD": library}


def test_exact_counts_are_the_programs_own(unprivileged):
    report = unprivileged.json("heap", "--exact", "--", unprivileged.program("heap_sites"), 100)
    for function, (count, size) in known_sites(100).items():
        assert (under(report, function, "allocations"), under(report, function, "allocated_bytes")) == (
            count,
            size,
        )
    sites = report["tables"]["heap_sites"]
    live = {functions(row)[0]: (row["peak_bytes"], row["live_bytes"]) for row in sites if row["peak_bytes"]}
    assert live == {"summit": (6_000_000, 0), "left_at_exit": (300_000, 300_000), "mapped": (12288, 12288)}
    assert all(functions(row)[-1] == "_start" and "main" in functions(row) for row in sites)
    [left, mapped] = report["tables"]["heap_left"]
    assert (left["stack"][0]["line"], left["live_blocks"]) == (marked_line("heap_sites", "left"), 1000)
    assert mapped["kind"] == "mmap"
    assert report["sources"]["heap_sites.allocated_bytes"]["kind"] == "measured"
    assert report["findings"] == [] and not any(report["lost"].values())


@pytest.mark.parametrize("flags", [[], ["--exact"]])
def test_totals_and_the_peak_are_exact_in_both_modes(memgazer, flags):
    totals = memgazer.json("heap", *flags, "--", memgazer.program("heap_sites"), 5000)["totals"]
    count, size = map(sum, zip(*known_sites(5000).values(), strict=True))
    assert (totals["heap_allocations"], totals["heap_frees"]) == (count, count - 1001)
    assert (totals["heap_allocated_bytes"], totals["heap_peak_bytes"]) == (size, PEAK_BYTES)
    assert totals["heap_live_bytes"] == 300_000 + 3 * 4096


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_sampled_sites_behind_one_wrapper_are_within_a_tenth(memgazer, allocator):
    report = memgazer.json("heap", "--", memgazer.program("heap_sites"), 20000, env=preloading(allocator))
    for function in ("most", "some", "few", "summit"):
        measured = under(report, function, "allocations"), under(report, function, "allocated_bytes")
        assert measured == pytest.approx(known_sites(20000)[function], rel=0.1), function
    assert under(report, "summit", "peak_bytes") == pytest.approx(6_000_000, rel=0.1)
    assert report["sources"]["heap_sites.allocated_bytes"]["kind"] == "sampled"
    assert report["tables"]["heap_processes"][0]["allocator"].startswith(f"lib{allocator}.")


@pytest.mark.parametrize("allocator", ALLOCATORS[1:])
def test_each_call_counts_once_over_another_allocator(memgazer, allocator):
    report = memgazer.json(
        "heap", "--exact", "--", memgazer.program("heap_sites"), 10, env=preloading(allocator)
    )
    for function, known in known_sites(10).items():
        assert (under(report, function, "allocations"), under(report, function, "allocated_bytes")) == known
    assert under(report, "main", "live_bytes") == 300_000 + 3 * 4096


def compile_new(memgazer, *flags):
    memgazer.run_other("g++", "-g", *flags, ROOT / "tests/programs/heap_new.cpp", "-o", "new")
    return memgazer.folder / "new"


def assert_every_form_counts_at_its_line(report):
    rows = [row for row in report["tables"]["heap_sites"] if "every_form()" in functions(row)]
    assert sorted(row["allocated_bytes"] for row in rows) == [8, 100, 512, 1000, 10240]
    assert all(functions(row)[0] == "every_form()" and row["frees"] == 1 for row in rows)


@pytest.mark.needs_tool("g++")
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_new_is_counted_and_still_throws(memgazer, allocator):
    throws = [] if allocator == "mimalloc" else ["throw"]  # Debian's is built as C, and aborts
    report = memgazer.json("heap", "--exact", "--", compile_new(memgazer), *throws, env=preloading(allocator))
    assert_every_form_counts_at_its_line(report)


@pytest.mark.needs_tool("g++")
def test_a_cxx_plugin_of_a_c_program_works_and_is_named_after_dlclose(memgazer):
    script = (
        "import ctypes, _ctypes; it = ctypes.CDLL('./new'); "
        "status = it.run(1); _ctypes.dlclose(it._handle); exit(status)"
    )
    compile_new(memgazer, "-shared", "-fPIC")
    assert_every_form_counts_at_its_line(memgazer.json("heap", "--exact", "--", PYTHON, "-c", script))


@pytest.mark.parametrize(("threads", "blocks", "waves"), [(8, 64_000, 1), (50, 640, 100), (4200, 640, 1)])
def test_totals_are_exact_across_threads(memgazer, threads, blocks, waves):
    def totals(blocks_each):
        return memgazer.json("heap", "--", memgazer.program("heap_threads"), threads, blocks_each, waves)[
            "totals"
        ]

    idle, busy = totals(0), totals(blocks)
    count = threads * blocks * waves
    assert busy["heap_allocations"] - idle["heap_allocations"] == count
    assert busy["heap_allocated_bytes"] - idle["heap_allocated_bytes"] == count * 268
    assert busy["heap_live_bytes"] == idle["heap_live_bytes"]


def by_stack(report) -> Counter:
    found = Counter()
    for row in report["tables"]["heap_sites"]:
        found[" ".join(frame["function"] or frame["address"] for frame in row["stack"])] += row[
            "allocated_bytes"
        ]
    return found


@pytest.mark.needs_tool("heaptrack")
@pytest.mark.parametrize("name", ["sqlite3", "python3"])
def test_real_programs_agree_with_heaptrack_and_samples_with_the_whole(memgazer, monkeypatch, name):
    for variable, value in ENVIRONMENT.items():
        monkeypatch.setenv(variable, value)
    command = allocating_program(name, memgazer.folder, 0.5)
    exact, sampled = (memgazer.json("heap", *flags, "--", *command) for flags in (["--exact"], []))
    theirs = heaptrack_totals(command, memgazer.folder)
    for report in (exact, sampled):
        totals = report["totals"]
        assert (totals["heap_allocations"], totals["heap_allocated_bytes"]) == pytest.approx(theirs, rel=0.01)
        assert not any(row["stack"][-1].get("cut") for row in report["tables"]["heap_sites"])
    large = {stack: size for stack, size in by_stack(exact).items() if size > 0.05 * theirs[1]}
    assert len(large) >= 2
    estimates = by_stack(sampled)
    assert {stack: estimates[stack] for stack in large} == pytest.approx(large, rel=0.1)


def blamed_line(finding) -> int:
    return finding["stack"][0]["line"]


def test_one_lost_buffer_in_ten_is_told_at_its_line_while_the_server_runs(memgazer):
    result = memgazer.run("heap", "--format", "json", "--", memgazer.program("heap_habits"), "leak", 3500)
    [finding] = result.json["findings"]
    assert (finding["id"], blamed_line(finding)) == ("heap-leak", marked_line("heap_habits", "request"))
    [leak] = result.json["tables"]["heap_leaks"]
    assert leak["bytes_per_second"] == pytest.approx(1000 * 4096, rel=0.15)
    assert leak["probability"] > 0.95
    [alert] = result.stderr.splitlines()
    assert re.search(r"heap-leak: read_request \(heap_habits.c:\d+\) may be leaking .* so far", alert)


def test_a_site_that_frees_nothing_is_told_only_at_the_end_of_a_short_run(memgazer):
    command = [memgazer.program("heap_habits"), "lose", 2500]
    *earlier, last = memgazer.run("heap", "-I", "200ms", "--format", "json", "--", *command).json_lines
    assert not any(line["findings"] for line in earlier)
    [finding] = last["findings"]
    assert re.match(r"xmalloc \(heap_habits.c:\d+\), for lose_a_copy \(", finding["text"])


def test_memory_that_is_only_held_is_no_leak(memgazer):
    twins = "for habit in cache sawtooth load build double; do $0 $habit & done; wait"
    result = memgazer.run(
        "heap", "--format", "json", "--", "sh", "-c", twins, memgazer.program("heap_habits")
    )
    report = result.json
    assert (report["findings"], result.stderr) == ([], "")
    assert report["tables"]["heap_left"][0]["live_bytes"] > 50 * MIB  # what `load` loaded


@pytest.mark.parametrize(
    ("habit", "finding_id", "mark"), [("churn", "heap-churn", "churn"), ("creep", "heap-realloc", "grow")]
)
def test_a_wasteful_habit_is_told_at_its_line(memgazer, habit, finding_id, mark):
    [finding] = memgazer.json("heap", "--", memgazer.program("heap_habits"), habit)["findings"]
    assert (finding["id"], blamed_line(finding)) == (finding_id, marked_line("heap_habits", mark))


def test_lifetimes_tell_request_buffers_from_cached_ones(memgazer):
    report = memgazer.json("heap", "--exact", "--", memgazer.program("heap_habits"), "cache", 1000)
    [site] = report["tables"]["heap_sites"]
    assert (site["frees"], site["live_blocks"]) == (9600, 400)
    assert site["short_lived"] == pytest.approx(9000, rel=0.05)
    assert sum(row["count"] for row in report["tables"]["heap_lifetimes"]) == 9600
    assert sum(row["count"] for row in report["tables"]["heap_lifetimes"] if row["low_ns"] == 10**8) > 300


def test_the_gap_to_resident_memory_is_explained(unprivileged):
    report = unprivileged.json("heap", "--", unprivileged.program("heap_habits"), "gap", 1500)
    last = [row for row in report["tables"]["heap_timeline"] if row["resident_bytes"]][-1]
    parts = {key: last[f"{key}_bytes"] / MIB for key in ("live", "untouched", "held", "other")}
    assert parts == pytest.approx({"live": 66, "untouched": 64, "held": 29.5, "other": 17.5}, abs=2.2)
    assert last["resident_bytes"] / MIB == parts["live"] - parts["untouched"] + parts["held"] + parts["other"]


def test_intervals_add_up_to_the_run(memgazer):
    command = [memgazer.program("heap_habits"), "leak", 2000]
    lines = memgazer.run(
        "heap", "-I", "200ms", "--format", "json", "--save", "it.gaze", "--", *command
    ).json_lines
    assert sum(line["totals"]["heap_allocations"] for line in lines) == 20_000
    assert lines[-1]["totals"]["heap_live_bytes"] == 2000 * 4096
    assert [finding["id"] for line in lines for finding in line["findings"]] == ["heap-leak"]
    assert memgazer.json("report", "it.gaze")["totals"]["heap_allocated_bytes"] == 20_000 * 4096


@pytest.mark.needs_tool("protoc")
def test_profiles_have_the_usual_heap_types_and_the_totals(memgazer):
    memgazer.run("record", "--collect", "heap", "--exact", "--", memgazer.program("heap_sites"))
    totals = memgazer.json("report")["totals"]
    memgazer.run("report", "--format", "pprof", "-o", "heap.pb.gz")
    text = readers.decode_pprof((memgazer.folder / "heap.pb.gz").read_bytes())
    strings = re.findall(r'^string_table: "(.*)"', text, re.MULTILINE)
    types = [
        strings[int(index)] for index in re.findall(r"^sample_type \{\n  type: (\d+)", text, re.MULTILINE)
    ]
    assert dict(zip(types, readers.pprof_totals(text), strict=True)) == {
        "alloc_objects": totals["heap_allocations"],
        "alloc_space": totals["heap_allocated_bytes"],
        "inuse_objects": 1002,
        "inuse_space": totals["heap_live_bytes"],
        "peak_space": PEAK_BYTES,
    }
    folded = memgazer.run("report", "--format", "folded", "--weight", "peak_bytes").stdout
    assert readers.flame_graph_total(folded.encode()) == PEAK_BYTES


def test_compare_names_the_site_that_grew(memgazer):
    for rounds in (1000, 2000):
        memgazer.run(
            "record",
            "--collect",
            "heap",
            "-o",
            f"{rounds}.gaze",
            "--",
            memgazer.program("heap_sites"),
            rounds,
        )
    tables = memgazer.json("compare", "1000.gaze", "2000.gaze")["tables"]
    verdicts = {row["metric"]: row["verdict"] for row in tables["comparison"]}
    assert (verdicts["heap_allocated_bytes"], verdicts["heap_peak_bytes"]) == ("worse", "no difference")
    assert "heap_frees" not in verdicts  # mending a leak adds to them
    assert functions(tables["comparison_sites"][0])[:2] == ["wrapper", "most"]


@pytest.mark.needs_bpf
def test_faults_and_the_heap_share_one_recording(memgazer):
    memgazer.run("record", "--collect", "faults,heap", "--exact", "--", memgazer.program("heap_sites"))
    report = memgazer.json("report")
    assert under(report, "summit", "allocations") == 30_000
    assert any("summit" in functions(row) for row in report["tables"]["fault_sites"])
