"""What the BPF engine counts of a launched command. The oracles are wait4 and programs with known counts."""

import csv
import os
import resource

import pytest

from harness.stat import PYTHON, notes, rows, stat_beside_wait4

pytestmark = pytest.mark.needs_bpf
BPF = ("--engine", "bpf")
PAGE_BYTES = os.sysconf("SC_PAGESIZE")
NOTHING_LOST = {"events": 0, "stacks": 0, "threads": 0}


def measured_rows(report):
    return [row for row in report["tables"]["processes"] if row["name"] != "wait4_report"]


def test_each_of_5000_short_children_has_its_row_and_its_faults(memgazer):
    report, usage = stat_beside_wait4(
        memgazer, memgazer.program("short_tasks"), "processes", 5000, 20, flags=BPF
    )
    children = [row for row in measured_rows(report) if row["ppid"] == usage["pid"]]
    assert len(children) == 5000
    assert all(row["minor_faults"] >= 20 and row["exit_status"] == 0 for row in children)
    assert all(0 < row["start_ns"] < row["end_ns"] <= report["run"]["duration_ns"] for row in children)
    assert report["totals"]["minor_faults"] == pytest.approx(usage["minor_faults"], rel=0.01)
    assert sum(row["minor_faults"] for row in measured_rows(report)) == usage["minor_faults"]
    assert report["lost"] == NOTHING_LOST


def test_each_of_500_threads_has_its_row_and_its_faults(memgazer):
    command = [memgazer.program("short_tasks"), "threads", 500, 100]
    report, usage = stat_beside_wait4(memgazer, *command, flags=[*BPF, "--by", "thread"])
    [process] = rows(report, "short_tasks")
    threads = [row for row in report["tables"]["threads"] if row["pid"] == usage["pid"] != row["tid"]]
    assert (process["threads"], len(threads)) == (501, 500)
    assert all(100 <= row["minor_faults"] < 120 for row in threads)
    assert process["minor_faults"] == pytest.approx(usage["minor_faults"], rel=0.01)


def test_more_than_8192_processes_live_at_once(memgazer):
    if resource.getrlimit(resource.RLIMIT_NPROC)[0] in range(20000):
        pytest.skip("the limit on processes is too low")
    report = memgazer.json(
        "stat", *BPF, "--", "sh", "-c", f"echo | {memgazer.program('idle_crowd')} 8500 60000"
    )
    assert len(rows(report, "idle_crowd")) == 8501
    assert report["lost"] == NOTHING_LOST


def test_threads_beyond_the_limit_are_counted_as_lost(memgazer):
    command = [memgazer.program("load_crowd"), "threads", 100, 1]
    report = memgazer.json("stat", *BPF, "--max-threads", 32, "--", *command)
    [process] = report["tables"]["processes"]
    assert report["lost"]["threads"] > 0
    assert process["threads"] + report["lost"]["threads"] == 101
    assert "--max-threads" in notes(report)


def test_pages_and_peak_memory_match_what_the_program_touches(memgazer):
    report, usage = stat_beside_wait4(memgazer, memgazer.program("fault_rounds"), 10000, 5, flags=BPF)
    [row] = rows(report, "fault_rounds")
    for metric in ("minor_faults", "pages_allocated", "pages_freed"):
        assert row[metric] == pytest.approx(50000, rel=0.01), metric
    assert row["peak_rss_bytes"] == pytest.approx(usage["peak_rss_bytes"], rel=0.01)
    assert report["totals"]["peak_rss_bytes"] == row["peak_rss_bytes"] > 10000 * PAGE_BYTES * 0.99


def test_peak_memory_of_a_small_program_is_not_its_large_parents(memgazer):
    script = (
        "import os; a = bytearray(b'x' * 200_000_000); os.fork() or os.execvp('true', ['true']); os.wait()"
    )
    report = memgazer.json("stat", *BPF, "--", PYTHON, "-c", script)
    assert rows(report, "true")[0]["peak_rss_bytes"] < 10e6 < 200e6 < report["totals"]["peak_rss_bytes"]


def test_peak_memory_takes_in_what_a_small_program_holds_as_it_exits(memgazer):
    child = ["dd", "if=/dev/zero", "of=/dev/null", "bs=8M", "count=1", "status=none"]
    script = f"import subprocess; a = b'x' * 100_000_000; [subprocess.run({child}) for _ in range(10)]"
    report = memgazer.json("stat", *BPF, "--", PYTHON, "-c", script)
    if "note" in report["sources"]["peak_rss_bytes"]:
        pytest.skip("this kernel frees a process's memory before it tells of the exit")
    assert [8 << 20 < row["peak_rss_bytes"] < 12 << 20 for row in rows(report, "dd")] == [True] * 10


def test_switches_match_wait4(memgazer):
    script = "import time\nfor _ in range(1000): time.sleep(1e-4)"
    report, usage = stat_beside_wait4(memgazer, PYTHON, "-c", script, flags=BPF)
    assert measured_rows(report)[0]["context_switches"] == pytest.approx(usage["context_switches"], abs=5)


def test_cpu_time_is_what_the_program_has_had(memgazer):
    script = "import time\nwhile time.process_time() < 0.5: pass\ntime.sleep(0.5)"
    totals = memgazer.json("stat", *BPF, "--", PYTHON, "-c", script)["totals"]
    assert 0.49e9 < totals["cpu_ns"] < 0.9e9  # time that a hypervisor steals counts here


def test_a_process_lives_until_its_memory_is_freed(memgazer):
    script = (
        "import mmap, os; a = mmap.mmap(-1, 500 << 20, mmap.MAP_PRIVATE)\n"
        "a.madvise(mmap.MADV_NOHUGEPAGE); a[::4096] = bytes(128000); os._exit(0)"
    )
    [row] = memgazer.json("stat", *BPF, "--", PYTHON, "-c", script)["tables"]["processes"]
    assert row["cpus_used"] < 1.01  # it has one thread


def test_parent_start_exec_and_exit_are_recorded(memgazer):
    script = "sleep 0.1; sh -c 'kill -9 $$'; (exit 3); exit 7"
    report = memgazer.json("stat", *BPF, "--", "sh", "-c", script, status=7)
    shell, sleep, killed, subshell = sorted(report["tables"]["processes"], key=lambda row: row["start_ns"])
    assert [row["exit_status"] for row in (shell, sleep, killed, subshell)] == [7, 0, 137, 3]
    assert {sleep["ppid"], killed["ppid"], subshell["ppid"]} == {shell["pid"]}
    assert 0 == shell["start_ns"] < shell["exec_ns"] < sleep["start_ns"] < sleep["exec_ns"] < sleep["end_ns"]
    assert sleep["end_ns"] - sleep["exec_ns"] >= 1e8
    assert (sleep["name"], subshell["exec_ns"], report["run"]["exit_status"]) == ("sleep", None, 7)


def test_an_exec_from_a_second_thread_stays_one_process(memgazer):
    script = f"""import os, threading, time
threading.Thread(target=os.execv, args=("{memgazer.program("fault_rounds")}", ["x", "5000", "1"])).start()
time.sleep(60)"""
    [row] = memgazer.json("stat", *BPF, "--", PYTHON, "-c", script)["tables"]["processes"]
    assert (row["name"], row["threads"], row["exit_status"]) == ("fault_rounds", 2, 0)
    assert row["minor_faults"] > 5000


@pytest.mark.parametrize(
    ("by", "table"), [("thread", "threads"), ("name", "names"), ("cgroup", "cgroups"), ("cpu", "cpus")]
)
def test_every_grouping_adds_up_to_the_totals(memgazer, by, table):
    program = memgazer.program("short_tasks")
    script = f"{program} threads 20 50; {program} processes 20 50"
    report = memgazer.json("stat", *BPF, "--by", by, "--", "sh", "-c", script)
    assert report["totals"]["minor_faults"] > 2000
    for name in (table, "processes", "intervals"):
        assert sum(row["minor_faults"] for row in report["tables"][name]) == report["totals"]["minor_faults"]


def test_a_spinner_that_never_leaves_its_cpu_counts_in_every_interval(memgazer):
    spinner = ["taskset", "-c", max(os.sched_getaffinity(0)), "sh", "-c", "while :; do :; done"]
    stat = ["stat", *BPF, "--format", "json", "-I", "100ms", "-d", "1.05"]
    intervals = memgazer.run(*stat, "--", *spinner, status=143).json_lines
    assert len(intervals) >= 5
    for interval in intervals[:-1]:
        [row] = interval["tables"]["intervals"]
        assert 0 < row["cpu_ns"] == interval["totals"]["cpu_ns"]
        assert row["start_ns"] == interval["run"]["start_ns"]


def test_intervals_list_only_the_processes_that_did_something(memgazer):
    result = memgazer.run("stat", *BPF, "--format", "csv", "-I", "100ms", "--", "sh", "-c", "sleep 1; true")
    starts = [int(row["interval_start_ns"]) for row in csv.DictReader(result.stdout.splitlines())]
    assert starts[0] == 0
    assert not [start for start in starts if 0.5e9 < start < 0.8e9]


def test_added_events_get_their_own_columns(memgazer):
    command = [memgazer.program("fault_rounds"), 3000, 10]
    report = memgazer.json("stat", *BPF, "-e", "page-faults,task-clock", "--", *command)
    assert report["tables"]["processes"][0]["page_faults"] == pytest.approx(30000, rel=0.01)
    assert report["totals"]["task_clock_ns"] == pytest.approx(report["totals"]["cpu_ns"], rel=0.05)


def test_what_cannot_be_counted_is_null_with_a_reason(memgazer):
    report = memgazer.json("stat", *BPF, "--", "true")
    for metric, value in report["totals"].items():
        source = report["sources"][metric]
        assert (value is None) == (source["kind"] == "unavailable") == ("reason" in source), metric
    if "no PMU" in report["sources"]["l1d_load_misses"].get("reason", ""):
        assert "--simulate" in report["sources"]["l1d_miss_rate"]["remedy"]
