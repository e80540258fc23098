"""record, and --save: the file, and that report reads back what the run showed."""

import signal
import sqlite3
import stat

import pytest

from harness import wait_until
from harness.stat import notes


def test_record_leaves_one_private_file_that_says_what_it_is(memgazer):
    result = memgazer.run("record", "--", memgazer.program("fault_rounds"), 9000, 1, umask=0)
    assert "memgazer report memgazer.gaze" in result.stderr
    [path] = memgazer.folder.iterdir()
    assert (path.name, stat.S_IMODE(path.stat().st_mode)) == ("memgazer.gaze", 0o600)
    database = sqlite3.connect(path)
    pragmas = [
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "journal_mode")
    ]
    assert pragmas == [int.from_bytes(b"GAZE"), "delete"]
    assert 9000 < memgazer.json("report")["totals"]["minor_faults"] < 9300


def test_report_shows_what_the_run_showed(memgazer):
    command = ["--", "sh", "-c", "sleep 0.25; ls"]
    assert memgazer.json("stat", "--save", "a.gaze", *command) == memgazer.json("report", "a.gaze")
    live = memgazer.run("stat", "--format", "json", "-I", "0.1", "--save", "b.gaze", *command)
    replay = memgazer.run("report", "--format", "json", "-I", "b.gaze")
    assert [(line["run"], line["totals"]) for line in live.json_lines] == [
        (line["run"], line["totals"]) for line in replay.json_lines
    ]


def test_a_recording_can_be_read_while_it_is_written_and_after_a_kill(memgazer):
    with memgazer.start("record", "-I", "20ms", "-o", "live.gaze", "--", "sleep", 60) as record:
        wait_until((memgazer.folder / "live.gaze").exists, "the first interval")
        wait_until(lambda: memgazer.json("report", "live.gaze")["run"]["duration_ns"] > 1e8, "more intervals")
        record.signal(signal.SIGKILL)
    report = memgazer.json("report", "live.gaze")
    assert report["run"]["duration_ns"] > 1e8
    assert "stops before the run did" in notes(report)
    memgazer.run("record", "-o", "live.gaze", "--", "true")
    assert memgazer.json("report", "live.gaze")["run"]["command"] == ["true"]


def test_record_does_not_write_through_a_link(memgazer):
    (memgazer.folder / "precious").write_text("keep")
    (memgazer.folder / "link.gaze").symlink_to("precious")
    assert "not a plain file" in memgazer.run("record", "-o", "link.gaze", "true", status=125).stderr
    assert (memgazer.folder / "precious").read_text() == "keep"


def test_names_that_mean_something_to_sqlite_are_plain_files(memgazer):
    for name in (":memory:", "file:x?mode=ro"):
        memgazer.run("record", "-o", name, "true")
        assert memgazer.json("report", name)["run"]["command"] == ["true"]
        assert (memgazer.folder / name).exists()


@pytest.mark.needs_bpf
def test_record_tells_of_losses_and_how_to_read_roots_file(memgazer):
    command = [memgazer.program("load_crowd"), "threads", 100, 1]
    result = memgazer.run("record", "--max-threads", 32, "--", *command, env={"SUDO_USER": "someone"})
    for words in ("Lost", "Raise --max-threads", "sudo memgazer report"):
        assert words in result.stderr


@pytest.mark.parametrize("flags", [["counters,simulate"], ["counters", "--simulate"]])
def test_counters_and_simulation_in_one_run_are_refused(memgazer, flags):
    assert "separate runs" in memgazer.run("record", "--collect", *flags, "true", status=2).stderr
