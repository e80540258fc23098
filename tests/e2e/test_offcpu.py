"""`offcpu` on waits that the program has timed itself."""

import contextlib
import json
import re

import pytest

from harness import wait_until
from harness.stacks import functions
from harness.waits import (
    accounted_ns,
    class_of,
    finding_ids,
    life_ns,
    timed_ns,
    total_ns,
    waits_in,
)

pytestmark = pytest.mark.needs_bpf

MS = 1_000_000


def watch(memgazer, *case, flags=()):
    """The report, and what the program said."""
    result = memgazer.run("offcpu", "--format", "json", *flags, "--", memgazer.program("wait_cases"), *case)
    return result.json, result.stderr


@contextlib.contextmanager
def stuck(memgazer):
    """A process that is blocked for good."""
    with memgazer.start_other(memgazer.program("wait_cases"), "stuck") as process:
        wait_until(lambda: "ready" in process.stdout, "the program to start")
        with open(f"/proc/{process.pid}/stat") as stat:
            wait_until(lambda: stat.seek(0) or ") S " in stat.read(), "the program to sleep")
        yield process.pid


@pytest.mark.parametrize("interval", ["1s", "20ms"])
def test_sleeps_are_within_2_percent_on_their_own_stacks(memgazer, interval):
    said = memgazer.run(
        "record", "--collect", "offcpu", "-I", interval, "--", memgazer.program("wait_cases"), "sleeps"
    ).stdout
    report = memgazer.json("report")
    for function in ("short_nap", "long_nap"):
        rows = waits_in(report, function)
        assert total_ns(rows) == pytest.approx(timed_ns(said, function), rel=0.02)
        [asleep] = [row for row in rows if row["class"] == "sleep"]
        assert (asleep["count"], asleep["waker"]) == (30, "a timer")
        assert asleep["stack"][0]["module"] == "[kernel]"
        assert functions(asleep)[-1] == "_start"
    assert [name for name in finding_ids(report) if name != "offcpu-cpu"] == []
    assert report["lost"] == {"events": 0, "stacks": 0, "threads": 0}


def test_a_contended_lock_is_within_2_percent_and_names_its_holder(memgazer):
    report, said = watch(memgazer, "lock")
    rows = waits_in(report, "take_lock")
    assert total_ns(rows) == pytest.approx(timed_ns(said, "take_lock"), rel=0.02)
    [row] = [row for row in rows if row["class"] == "lock"]
    assert (row["name"], row["waker_tid"]) == ("waiter", row["pid"])
    [finding] = [finding for finding in report["findings"] if finding["id"] == "offcpu-lock"]
    assert "take_lock" in functions(finding)


@pytest.mark.needs_tool("/usr/bin/python3")
def test_python_threads_that_compute_wait_for_the_gil(memgazer):
    script = """if True:
        import threading, time
        def spin():
            while time.monotonic() < end: pass
        end = time.monotonic() + 0.6
        for _ in range(6): threading.Thread(target=spin).start()"""
    report = memgazer.json("offcpu", "--", "/usr/bin/python3", "-c", script)
    [finding] = [finding for finding in report["findings"] if finding["id"] == "offcpu-lock"]
    assert "GIL" in finding["text"] and "processes" in finding["advice"]


def test_each_kind_of_wait_has_its_class_waker_and_advice(memgazer):
    report, _ = watch(memgazer, "classes")
    expected = {
        "in_poll": "poll",
        "in_pipe": "poll",
        "for_child": "child",
        "for_thread": "child",
        "nap": "sleep",
    }
    assert {function: class_of(report, function) for function in expected} == expected
    [piped] = [row for row in waits_in(report, "in_pipe") if row["class"] == "poll"]
    assert re.fullmatch(r"writer \(\d+\)", piped["waker"])
    classes = report["tables"]["offcpu_classes"]
    assert all(row["advice"] for row in classes)
    assert total_ns(classes) == total_ns(report["tables"]["offcpu"]) == report["totals"]["offcpu_ns"]
    assert "offcpu-lock" not in finding_ids(report)


def test_the_stacks_add_up_to_each_threads_time_off_the_cpu(memgazer):
    report, _ = watch(memgazer, "lock")
    for row in report["tables"]["offcpu_threads"]:
        own = [wait for wait in report["tables"]["offcpu"] if wait["tid"] == row["tid"]]
        assert total_ns(own) == pytest.approx(row["runnable_ns"] + row["blocked_ns"], rel=0.02)
        assert accounted_ns(row) == pytest.approx(life_ns(report, row), rel=0.02)


def test_a_wait_from_before_the_run_to_after_it_counts_for_its_part_on_its_stack(memgazer):
    with stuck(memgazer) as pid:
        whole = memgazer.json("offcpu", "-p", pid, "300ms")
        series = memgazer.run(
            "offcpu", "--format", "json", "-p", pid, "-I", "100ms", "-d", "350ms"
        ).json_lines
    assert len(series) > 1
    for report in [whole, *series]:
        [row] = report["tables"]["offcpu"]
        assert (row["total_ns"], row["class"], row["waker"]) == (report["run"]["duration_ns"], "sleep", None)
        assert functions(row)[-1] == "_start" and "stuck" in functions(row)


def test_a_storm_of_waits_keeps_complete_stacks_and_its_count(memgazer):
    (memgazer.folder / "start").touch()
    report = memgazer.json("offcpu", "--", memgazer.program("pipe_ping_pong"), 20_000, "start", "result")
    assert report["totals"]["offcpu_complete_share"] > 0.98
    assert report["lost"]["events"] == 0
    turns = sum(row["count"] for row in report["tables"]["offcpu"] if row["class"] == "cpu")
    assert 40_000 <= turns <= report["totals"]["context_switches"] + 4


def test_user_and_kernel_stacks_can_each_be_had_alone_and_keep_their_class(memgazer):
    with stuck(memgazer) as pid:
        user, kernel = (
            memgazer.json("offcpu", flag, "-p", pid, "0.05")["tables"]["offcpu"][0] for flag in ("-U", "-K")
        )
    assert "stuck" in functions(user) and "[kernel]" not in {frame["module"] for frame in user["stack"]}
    assert {frame["module"] for frame in kernel["stack"]} == {"[kernel]"}
    assert user["class"] == kernel["class"] == "sleep"


def test_limits_on_a_waits_length_are_microseconds(memgazer):
    report, _ = watch(memgazer, "sleeps", flags=["-m", "19000", "-I", "10s"])
    assert sum(row["count"] for row in waits_in(report, "long_nap") if row["class"] == "sleep") >= 29
    assert all(row["total_ns"] >= 19 * MS * row["count"] for row in report["tables"]["offcpu"])
    report, _ = watch(memgazer, "sleeps", flags=["-M", "15000", "-I", "10s"])
    assert waits_in(report, "short_nap") and all(
        row["max_ns"] <= 15 * MS for row in report["tables"]["offcpu"]
    )


def test_folded_output_is_microseconds_under_the_threads_name(memgazer):
    result = memgazer.run("offcpu", "-f", "--", memgazer.program("wait_cases"), "sleeps")
    lines = [line.rsplit(" ", 1) for line in result.stdout.splitlines() if ";long_nap;" in line]
    assert all(stack.startswith("wait_cases;_start;") for stack, _ in lines)
    assert sum(int(us) for _, us in lines) == pytest.approx(
        timed_ns(result.stderr, "long_nap") / 1000, rel=0.02
    )


def test_several_pids_are_not_read_as_a_duration_and_a_duration_is_not_read_as_a_pid(memgazer):
    with stuck(memgazer) as first, stuck(memgazer) as second:
        both = memgazer.json("offcpu", "-p", first, second, "--", "true")
        timed = memgazer.json("offcpu", "-p", first, second, "1")
    for report in (both, timed):
        assert {row["pid"] for row in report["tables"]["offcpu"]} == {first, second}
    assert (both["run"]["ended_by"], timed["run"]["ended_by"]) == ("exit", "duration")
    assert timed["run"]["duration_ns"] >= 1000 * MS


def test_a_last_pid_that_has_just_exited_is_an_error_and_no_duration(memgazer):
    with stuck(memgazer) as pid:
        assert "there is no process 4194301" in memgazer.run("offcpu", "-p", pid, 4194301, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["-U", "-K"], "leave no stack"),
        (["-m", "10", "-M", "5"], "-m cannot be more"),
        (["-m", "soon"], "soon"),
        (["-d", "1", "2"], "given twice"),
        (["0"], "'0'"),
    ],
)
def test_wrong_usage_is_explained(memgazer, flags, complaint):
    assert complaint in memgazer.run("offcpu", "-n", "nothing-of-this-name", *flags, status=2).stderr


def test_a_log_grows_with_each_run_and_each_report_has_its_time(memgazer):
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
    with stuck(memgazer) as pid:
        shown = [
            memgazer.run("offcpu", "-p", pid, "-I", "50ms", "0.12", "--log", "waits.log").stdout
            for _ in range(2)
        ]
        memgazer.run("offcpu", "-p", pid, "-I", "50ms", "0.12", "--log", "waits.jsonl")
    stamps = re.findall(stamp, (memgazer.folder / "waits.log").read_text())
    assert len(stamps) >= 4 and stamps == re.findall(stamp, "".join(shown)) == sorted(stamps)
    reports = [json.loads(line) for line in (memgazer.folder / "waits.jsonl").read_text().splitlines()]
    assert reports and all(re.fullmatch(stamp, report["run"]["time"]) for report in reports)
    assert all(waits_in(report, "stuck") for report in reports)


def test_a_log_is_never_written_through_a_link_or_over_the_recording(memgazer):
    (memgazer.folder / "precious").write_text("mine")
    (memgazer.folder / "link").symlink_to("precious")
    assert "is a link" in memgazer.run("offcpu", "--log", "link", "--", "true", status=125).stderr
    assert (
        "both the log and the recording"
        in memgazer.run("offcpu", "--log", "precious", "--save", "precious", "--", "true", status=2).stderr
    )
    assert (memgazer.folder / "precious").read_text() == "mine"


@pytest.mark.parametrize("command", ["offcpu", "sched"])
def test_without_root_it_names_the_remedy(unprivileged, command):
    assert "Run with sudo" in unprivileged.run(command, "--", "true", status=125).stderr
