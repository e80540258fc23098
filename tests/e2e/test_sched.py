"""`sched` against the kernel's own account of each thread, and on delays that are planted."""

import os
import shutil
import sys

import pytest

from harness.waits import accounted_ns, finding_ids, life_ns, thread, told

pytestmark = pytest.mark.needs_bpf

MS = 1_000_000
OUTERMOST_NAMESPACE = "pid:[4026531836]"


def watch(memgazer, *case, flags=()):
    """The report, and what the program said."""
    result = memgazer.run("sched", "--format", "json", *flags, "--", memgazer.program("wait_cases"), *case)
    return result.json, result.stderr


def assert_is_whole(report):
    for row in report["tables"]["sched"]:
        assert accounted_ns(row) == pytest.approx(life_ns(report, row), rel=0.02), row
        if row["delays"]:
            assert 0 <= row["delay_avg_ns"] <= row["delay_max_ns"] <= report["run"]["duration_ns"], row
            assert 0 <= row["delay_p99_ns"] <= row["delay_max_ns"], row
    assert sum(row["count"] for row in report["tables"]["sched_histogram"]) == sum(
        row["delays"] for row in report["tables"]["sched"]
    )


def test_two_spinners_on_one_cpu_wait_as_long_as_the_kernel_says_which_is_half_or_more(memgazer):
    report, said = watch(memgazer, "spinners", 1200)
    assert_is_whole(report)
    first, second = thread(report, "spinner-a"), thread(report, "spinner-b")
    for row, other in ((first, second), (second, first)):
        # Other tests may want that CPU too.
        assert (
            row["runnable_ns"] > 0.45 * life_ns(report, row)
            and row["runnable_ns"] > 0.9 * other["runtime_ns"]
        )
        assert row["migrations"] == 0 and row["preemptions"] > 20
        if kernel := told(said, "schedstat").get(row["tid"]):
            assert row["runnable_ns"] == pytest.approx(int(kernel[1]), rel=0.02)
            assert row["delays"] == pytest.approx(int(kernel[2]), abs=3)
    assert report["totals"]["cpu_ns"] == pytest.approx(report["totals"]["runtime_ns"], rel=0.01)


def test_running_is_told_from_waiting_where_the_kernel_hides_switches(memgazer):
    command = ["sched", "--format", "json", "--", memgazer.program("wait_cases"), "spinners", 1200]
    result = memgazer.run(*command, env={"MEMGAZER_HIDE_SWITCHES": "1"})
    said = told(result.stderr, "schedstat")
    if not said:
        pytest.skip("the kernel has no schedstat")
    for row in (thread(result.json, "spinner-a"), thread(result.json, "spinner-b")):
        ran_ns, _, slices = map(int, said[row["tid"]])
        assert row["preemptions"] < 0.95 * slices
        assert row["runtime_ns"] == pytest.approx(ran_ns, rel=0.05)


@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="the kernel has no schedstat")
def test_a_sleep_is_no_delay_where_the_kernel_hides_switches(memgazer):
    script = "import os, time\nfor _ in range(400): time.sleep(0.002)\n"
    script += "os.write(2, open('/proc/self/schedstat', 'rb').read()); os._exit(0)"
    command = ["sched", "--format", "json", "--", sys.executable, "-c", script]
    result = memgazer.run(*command, env={"MEMGAZER_HIDE_SWITCHES": "1"})
    (row,) = result.json["tables"]["sched"]
    delayed_ns = int(result.stderr.split()[1])
    # The kernel's figure ends before the exit.
    assert row["runnable_ns"] < delayed_ns + 40 * MS and row["blocked_ns"] > 0.95 * 800 * MS


def test_the_states_of_a_hundred_brief_threads_add_up_to_their_lives(memgazer):
    report, _ = watch(memgazer, "crowd")
    assert len(report["tables"]["sched"]) == 101
    assert_is_whole(report)


def test_intervals_add_up_to_the_whole_and_read_the_same_afterwards(memgazer):
    command = [memgazer.program("wait_cases"), "spinners", 300]
    live = memgazer.run(
        "sched", "--format", "json", "-I", "20ms", "--save", "run.gaze", "--", *command
    ).json_lines
    whole = memgazer.json("report", "run.gaze")
    assert_is_whole(whole)
    for key in ("runtime_ns", "runnable_ns", "blocked_ns", "context_switches"):
        assert sum(report["totals"][key] for report in live) == pytest.approx(whole["totals"][key], rel=0.001)
    again = memgazer.run("report", "-I", "--format", "json", "run.gaze").json_lines
    assert [report["totals"]["delay_max_ns"] for report in again] == [
        report["totals"]["delay_max_ns"] for report in live
    ]


def test_a_long_delay_is_found_with_its_time_and_the_thread_that_held_the_cpu(memgazer):
    report, _ = watch(memgazer, "hog", 300)
    victim, hog = thread(report, "victim"), thread(report, "hog")
    assert victim["delay_max_ns"] >= 299 * MS and victim["delay_max_at_ns"] + 50 * MS >= victim["start_ns"]
    assert (victim["holder"], victim["holder_tid"]) == (f"hog ({hog['tid']})", hog["tid"])
    [finding] = [finding for finding in report["findings"] if finding["text"].startswith("victim")]
    assert finding["id"] == "sched-delay" and f"hog ({hog['tid']}) held CPU" in finding["text"]
    assert f"memgazer cpu -C {victim['delay_max_cpu']}" in finding["advice"]


def test_a_brief_slice_at_the_end_of_a_delay_does_not_take_the_blame(memgazer):
    report, _ = watch(memgazer, "relay", 20)
    victim = thread(report, "victim")
    assert victim["holder"].split()[0] == "hog"
    if os.readlink("/proc/self/ns/pid") == OUTERMOST_NAMESPACE:  # elsewhere a thread that has ended has no id
        assert victim["holder_tid"] == thread(report, "hog")["tid"]


def test_thousands_of_threads_that_end_at_once_lose_nothing(memgazer):
    command = ["taskset", "-c", min(os.sched_getaffinity(0)), memgazer.path, "sched", "--format", "json"]
    report = memgazer.run_other(*command, "--", memgazer.program("wait_cases"), "throng", 4000).json
    assert (len(report["tables"]["sched"]), report["lost"]["events"]) == (4001, 0)


def test_a_full_disk_leaves_no_half_report_in_the_log(memgazer):
    """A limit on the size of files does what a full disk does."""
    log = memgazer.folder / "sched.jsonl"
    log.write_text(before := "{}\n" * 100_000)
    script = f'trap "" XFSZ; exec prlimit --fsize={len(before) + 100} "$@"'
    command = [memgazer.path, "sched", "--log", log.name, "--", "true"]
    assert (
        "cannot append to sched.jsonl"
        in memgazer.run_other("sh", "-c", script, "sh", *command, status=125).stderr
    )
    assert log.read_text() == before


def test_the_limits_can_be_set(memgazer):
    loose = ["--warn-mean", "10s", "--warn-max", "10s"]
    assert finding_ids(watch(memgazer, "spinners", 200, flags=loose)[0]) == []
    assert set(finding_ids(watch(memgazer, "spinners", 200, flags=[*loose, "--warn-mean", "0.1ms"])[0])) == {
        "sched-delay"
    }
    assert set(finding_ids(watch(memgazer, "spinners", 200, flags=[*loose, "--warn-switches", "5"])[0])) == {
        "sched-switches"
    }


def test_a_ping_pong_has_its_switches_and_a_finding(memgazer):
    (memgazer.folder / "start").touch()
    report = memgazer.json("sched", "--", memgazer.program("pipe_ping_pong"), 20_000, "start", "result")
    assert_is_whole(report)
    assert [row["switches"] for row in report["tables"]["sched"]] == [pytest.approx(20_000, rel=0.02)] * 2
    assert "sched-switches" in finding_ids(report)


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="it needs CPUs 0 and 1")
def test_migrations_are_counted_and_one_cpu_can_be_watched_alone(memgazer):
    [row] = watch(memgazer, "moves", 1)[0]["tables"]["sched"]
    assert 40 <= row["migrations"] <= 44
    command = ["taskset", "-c", "1", memgazer.program("wait_cases"), "spinners", 100]
    here, there = (memgazer.json("sched", "-C", cpu, "--", *command) for cpu in (1, 0))
    assert thread(here, "spinner-a")["runtime_ns"] > 0
    assert not [row for row in there["tables"]["sched"] if row["name"].startswith("spinner")]


def test_a_thread_that_hardly_runs_is_pointed_to_offcpu(memgazer):
    with memgazer.start_other("sleep", 60) as sleeper:
        report = memgazer.json("sched", "-p", sleeper.pid, "0.4")
    [finding] = [finding for finding in report["findings"] if finding["id"] == "sched-mostly-blocked"]
    assert f"memgazer offcpu -t {sleeper.pid}" in finding["advice"]


def test_a_process_that_takes_the_name_later_is_watched_from_then_on(memgazer):
    program = shutil.copy(memgazer.program("wait_cases"), memgazer.folder / f"late{os.getpid()}")
    report = memgazer.json("sched", "-n", program.name, "--", "sh", "-c", f"sleep 0.3; exec {program} sleeps")
    [row] = report["tables"]["sched"]
    assert 750 * MS <= accounted_ns(row) <= report["run"]["duration_ns"] - 300 * MS


def test_a_period_watches_only_its_part_of_each_interval(memgazer):
    command = [memgazer.program("wait_cases"), "spinners", 1000]
    memgazer.run("record", "--collect", "sched", "--period", "40ms", "-I", "200ms", "--", *command)
    report = memgazer.json("report")
    watched_ns = report["totals"]["watched_ns"]
    assert 200 * MS <= watched_ns <= 0.7 * report["run"]["duration_ns"]
    assert accounted_ns(thread(report, "wait_cases")) == pytest.approx(watched_ns, rel=0.02)
    assert any("40.0 ms of each interval" in note for note in report["notes"])
    assert (
        "shorter than the interval" in memgazer.run("sched", "--period", "2s", "--", "true", status=2).stderr
    )
