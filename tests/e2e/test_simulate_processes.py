"""The simulator follows threads, fork and exec, and reports as the program runs."""

import itertools
import json
import operator
import resource
import signal

import pytest

from harness import wait_until

pytestmark = pytest.mark.needs_valgrind

LOADS = 20_000  # far more than a thread or a child makes in starting up


def assert_loaders(rows, count: int):
    """Each has its own loads, to the nearest LOADS."""
    found = {row["name"]: row["l1d_loads"] // LOADS for row in rows if row["name"].startswith("loader")}
    assert found == {f"loader {number}": number for number in range(1, count + 1)}


def test_threads_have_their_own_counts(memgazer):
    crowd = [memgazer.program("load_crowd"), "threads", 20, LOADS]
    assert_loaders(
        memgazer.json("stat", "--simulate", "--by", "thread", "--", *crowd)["tables"]["threads"], 20
    )


def test_600_threads_at_once(memgazer):
    report = memgazer.json("stat", "--simulate", "--", memgazer.program("load_crowd"), "threads", 600, 100)
    [process] = report["tables"]["processes"]
    assert (process["name"], process["threads"]) == ("load_crowd", 601)
    assert process["l1d_loads"] == pytest.approx(100 * sum(range(601)), rel=0.05)


def test_children_have_their_own_rows(memgazer):
    report = memgazer.json("stat", "--simulate", "--", memgazer.program("load_crowd"), "children", 30, LOADS)
    rows = report["tables"]["processes"]
    assert_loaders(rows, 30)
    [parent] = [row for row in rows if row["name"] == "load_crowd"]
    for child in (row for row in rows if row is not parent):
        assert (child["ppid"], child["exit_status"]) == (parent["pid"], int(child["name"].split()[1]))
        assert parent["start_ns"] < child["start_ns"] < child["end_ns"] <= parent["end_ns"]
        assert child["exec_ns"] is None
    assert report["totals"]["l1d_loads"] == sum(row["l1d_loads"] for row in rows)


def test_exec_is_followed_without_root_and_with_no_environment(unprivileged):
    script = f"echo $$ >pid; env -i {unprivileged.program('load_rounds')} 1000 64 1000; exec true"
    rows = unprivileged.json("stat", "--simulate", "--", "sh", "-c", script)["tables"]["processes"]
    by_name = {row["name"]: row for row in rows}
    assert len(rows) == 2 and by_name["true"]["pid"] == int((unprivileged.folder / "pid").read_text())
    walker = by_name["load_rounds"]
    assert (walker["ppid"], walker["threads"]) == (by_name["true"]["pid"], 1)
    assert walker["start_ns"] < walker["exec_ns"] < walker["end_ns"]
    assert walker["l1d_loads"] == pytest.approx(1_000_000, rel=0.2)


def test_an_exec_from_a_second_thread_keeps_the_process(memgazer):
    script = (
        "import _thread as t, os, time; t.start_new_thread(os.execv, ('/bin/echo', ['e'])); time.sleep(99)"
    )
    report = memgazer.json("stat", "--simulate", "--", "/usr/bin/python3", "-S", "-c", script)
    assert [(row["name"], row["exit_status"]) for row in report["tables"]["processes"]] == [("echo", 0)]


def test_a_killed_child_has_its_end(memgazer):
    script = "(exec sh -c 'kill -TERM $$'); (exec sh -c 'kill -KILL $$'); exit 7"
    rows = memgazer.json("stat", "--simulate", "--", "sh", "-c", script, status=7)["tables"]["processes"]
    rows.sort(key=lambda row: row["start_ns"])
    assert [row["exit_status"] for row in rows[:2]] == [7, 128 + signal.SIGTERM]
    assert rows[2]["exit_status"] in (None, 128 + signal.SIGKILL)
    assert all(row["end_ns"] > row["start_ns"] for row in rows)


def test_a_loop_with_no_access_and_no_system_call_shows_in_every_interval(memgazer):
    command = [
        "stat",
        "--simulate",
        "--format",
        "json",
        "-I",
        "300ms",
        "--",
        memgazer.program("instruction_loop"),
        10**15,
    ]
    with memgazer.start(*command) as process:

        def counts() -> list[int]:
            lines = process.stdout.split("\n")[:-1]
            return list(
                itertools.dropwhile(
                    operator.not_, (json.loads(line)["totals"]["instructions"] for line in lines)
                )
            )

        wait_until(lambda: len(counts()) >= 5, "five intervals")
        seen = counts()[:5]
        process.signal(signal.SIGINT, group=True)
        process.finish(128 + signal.SIGINT)
    assert all(seen)


def test_processes_beyond_the_descriptor_limit_run_on_and_are_counted_as_lost(memgazer):
    report = memgazer.json(
        *("stat", "--simulate", "--", memgazer.program("load_crowd"), "children", 40, 10),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert len(report["tables"]["processes"]) == 41
    assert 0 < report["lost"]["threads"] < 40
    assert (
        sum(row["instructions"] is None for row in report["tables"]["processes"]) == report["lost"]["threads"]
    )
    assert "ulimit -n" in str(report)
