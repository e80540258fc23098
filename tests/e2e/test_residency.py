"""Residency and the working set of page_cases, whose region has a known size."""

import contextlib
import os
import signal
import sqlite3

import pytest

from harness import wait_until

pytestmark = pytest.mark.needs_bpf

PAGES, REGION = 16384, "0x200000000"
BYTES = PAGES * os.sysconf("SC_PAGESIZE")


@contextlib.contextmanager
def written_region(memgazer, last_step: str):
    """Gives the pid, once each page has been written."""
    os.mkfifo(fifo := memgazer.folder / "ready")
    with memgazer.start_other(memgazer.program("page_cases"), PAGES, "anon", "write", last_step) as process:
        fifo.read_text()
        yield process.pid


def region_of(report: dict) -> dict:
    rows = report["tables"]["residency"]
    (row,) = [row for row in rows if (row["address"], row["permissions"]) == (REGION, "rw-p")]
    return row


def run_for_intervals(memgazer, count: int, *arguments) -> dict:
    """The report on the whole of a run that lasts for at least that many intervals."""
    flags = ["--format", "json", "-I", "100ms", "--save", "memgazer.gaze"]
    with memgazer.start("faults", *flags, *arguments) as process:
        wait_until(lambda: process.stdout.count("\n") >= count, f"{count} intervals")
        process.signal(signal.SIGINT)
        process.finish(status=None)
    return memgazer.json("report")


def test_a_process_that_lives_to_the_end_is_read_however_short_the_run(memgazer):
    with written_region(memgazer, "ready=ready") as pid:
        report = memgazer.json("faults", "-p", pid, "--", "true")
    expected = {"pid": pid, "size_bytes": BYTES, "resident_bytes": BYTES, "huge_share": 0}
    assert (expected | {"working_set_bytes": None}).items() <= region_of(report).items()
    assert "--working-set" in report["sources"]["residency.working_set_bytes"]["remedy"]


def test_a_launched_command_is_read_while_it_runs(memgazer):
    was_read = f"SELECT 1 FROM residency WHERE address = {REGION} AND resident_bytes = {BYTES}"
    wait = (
        f'run=until sqlite3 -readonly memgazer.gaze "{was_read}" 2>/dev/null | grep -q 1; do sleep 0.1; done'
    )
    command = [memgazer.program("page_cases"), PAGES, "anon", "write", wait]
    memgazer.run("record", "--collect", "faults", "-I", "100ms", "--", *command)
    report = memgazer.json("report")
    assert region_of(report)["resident_bytes"] == BYTES
    most = max(row["anonymous_bytes"] for row in report["tables"]["memory"])
    assert most == pytest.approx(BYTES, rel=0.02)


def test_the_working_set_is_the_quarter_in_use_and_adds_no_rows_for_mappings(memgazer):
    with written_region(memgazer, "spin=ready") as pid:
        report = run_for_intervals(memgazer, 8, "--working-set", "-p", pid)
        with open(f"/proc/{pid}/maps") as maps:
            mappings = len(maps.readlines())
    region = region_of(report)
    assert (region["resident_bytes"], region["working_set_bytes"]) == (BYTES, BYTES // 4)
    periods = [row["working_set_bytes"] for row in report["tables"]["working_set"]]
    assert len(periods) > 3
    assert BYTES // 4 <= max(periods) < BYTES // 4 + 2**21
    assert any("accessed bits" in note for note in report["notes"])
    with contextlib.closing(sqlite3.connect(memgazer.folder / "memgazer.gaze")) as database:
        # For a moment in each round, the region is read-only.
        assert database.execute("SELECT count(*) FROM residency").fetchone()[0] <= mappings + 1


def test_without_the_flag_the_marks_are_left_alone(memgazer):
    with written_region(memgazer, "ready=ready") as pid:
        run_for_intervals(memgazer, 3, "-p", pid)
        with open(f"/proc/{pid}/smaps_rollup") as rollup:
            (referenced_kib,) = [int(line.split()[1]) for line in rollup if line.startswith("Referenced")]
    assert referenced_kib * 1024 >= BYTES


def test_the_last_reading_is_from_before_the_teardown(memgazer):
    report = memgazer.json(
        "stat", "--table", "memory", "--", memgazer.program("page_cases"), PAGES, "anon", "write"
    )
    assert report["tables"]["memory"][-1]["anonymous_bytes"] == pytest.approx(BYTES, rel=0.02)
