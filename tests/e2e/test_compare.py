"""`compare` of commands, and `stat -r`."""

import os
import signal

import pytest

from harness import wait_until

QUICK = ["-r", "2"]


def row_of(report, metric: str, side: int = 2):
    (row,) = (row for row in report["tables"]["comparison"] if (row["side"], row["metric"]) == (side, metric))
    return row


def log_of(memgazer) -> list[str]:
    return (memgazer.folder / "log").read_text().split()


def test_ten_percent_more_faults_are_found_and_trip_a_gate(unprivileged):
    commands = [f"{unprivileged.program('fault_rounds')} {pages} 10" for pages in (1000, 1100, 1000)]
    report = unprivileged.json("compare", "-r", "4", "--fail-on", "minor_faults>+5%", *commands, status=3)
    row = row_of(report, "minor_faults")
    assert row["after"] - row["before"] == pytest.approx(1000, abs=10)
    assert (row["verdict"], row["basis"]) == ("worse", "paired")
    assert 0.08 < row["low"] <= row["change"] <= row["high"] < 0.12
    assert row_of(report, "minor_faults", 3)["verdict"] == "no difference"
    assert row_of(report, "duration_ns")["before"] > 0
    assert [finding["id"] for finding in report["findings"]].count("gate-tripped") == 1


@pytest.mark.needs_valgrind
def test_ten_percent_more_simulated_misses_are_found(memgazer):
    command = f"{memgazer.program('load_rounds')} 4096 64 {{rounds}}"
    report = memgazer.json("compare", "--simulate", "-r", "2", "-L", "rounds", "100,110", command)
    row = row_of(report, "l1d_load_misses")
    assert row["after"] - row["before"] == pytest.approx(40_960, rel=0.01)
    assert (row["verdict"], row["source"]) == ("worse", "simulated")
    assert "duration_ns" not in {row["metric"] for row in report["tables"]["comparison"]}


@pytest.mark.needs_bpf
def test_the_site_that_changed_is_named(memgazer):
    commands = [f"{memgazer.program('fault_rounds')} {pages} 4" for pages in (1000, 1500)]
    site = memgazer.json("compare", "--collect", "faults", *QUICK, *commands)["tables"]["comparison_sites"][0]
    assert site["stack"][0]["function"] == "touch_new_pages"
    assert (site["before"], site["after"]) == pytest.approx((4000, 6000), rel=0.01)


def test_commands_take_turns_after_their_warm_up_and_preparation(unprivileged):
    prepares = ["--prepare", "echo p >>log", "--prepare", "echo q >>log"]
    result = unprivileged.run(
        "compare", "-r", "3", "-w", "1", *prepares, "echo a | tee -a log", "echo b >>log"
    )
    assert "".join(log_of(unprivileged)) == "paqb" + "paqb" + "qbpa" + "paqb"
    assert "a" not in result.stdout.splitlines()


@pytest.mark.parametrize(
    ("flags", "values"),
    [
        (["-P", "n", "-1", "1"], ["-1", "0", "1"]),
        (["--parameter-scan", "n", "0.1", "0.3", "-D", "0.1"], ["0.1", "0.2", "0.3"]),
        (["-L", "n", r"x,y\,z"], ["x", "y,z"]),
    ],
)
def test_a_parameter_makes_a_side_for_each_value(unprivileged, flags, values):
    report = unprivileged.json("compare", "-r", "1", "--command-name", "n={n}", *flags, "echo {n} >>log")
    assert log_of(unprivileged) == values
    names = {row["side"]: row["name"] for row in report["tables"]["comparison_sides"]}
    assert list(names.values()) == [f"n={value}" for value in values]


def test_a_failing_command_stops_the_comparison_with_its_output(unprivileged):
    failing = r"echo out; printf 'err\033[2J\n' >&2; echo ran >>log; exit 3"
    result = unprivileged.run("compare", "echo quiet", failing, status=1)
    assert result.stderr.startswith("out\nerr\\x1b[2J\n")
    assert "exit status 3" in result.stderr
    assert (result.stdout, log_of(unprivileged)) == ("", ["ran"])
    unprivileged.run("compare", *QUICK, "--ignore-failure", "true", "false")
    assert (
        "'false' ended" in unprivileged.run("compare", "--prepare", "false", "true", "true", status=1).stderr
    )


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_signal_reports_the_rounds_that_were_complete(unprivileged, send, number):
    waits = "echo x >>log; [ $(wc -l <log) -lt 3 ] || exec sleep 60"
    with unprivileged.start("compare", "--format", "json", "true", waits) as process:
        wait_until(
            lambda: (unprivileged.folder / "log").exists() and len(log_of(unprivileged)) == 3, "round 3"
        )
        send(process.pid, number)
        report = process.finish(status=128 + number).json
    assert {row["runs"] for row in report["tables"]["comparison_sides"] if row["metric"] == "cpu_ns"} == {2}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["true"], 2, "two or more commands"),
        (["true", ""], 2, "empty"),
        (["--", "ls", "-l"], 2, "'-l' is no command"),
        (["--format", "trace", "true", "true"], 2, "trace draws a timeline, and a comparison has none"),
        (["-o", "a.pb.gz", "true", "true"], 2, "the profile of one run, and a comparison has none"),
        (["-r", "0", "true", "true"], 2, "from 1"),
        (["-L", "n", "1,2", "true"], 2, "no command has {n}"),
        (["echo {n}", "-P", "n", "1"], 2, "-P VAR MIN MAX"),
        (["-P", "n", "3", "1", "echo {n}"], 2, "goes up"),
        (["--simulate", "a.gaze", "b.gaze"], 2, "not a command"),
        (["--with-perf", "true", "true"], 2, "one command"),
        (["a.gaze", "b.gaze"], 1, "cannot open a.gaze"),
        (
            ["true", "no-such-program"],
            1,
            "exit status 127, so nothing is compared. Each command is one argument",
        ),
    ],
)
def test_wrong_use_is_explained(unprivileged, arguments, status, message):
    assert message in unprivileged.run("compare", *arguments, status=status).stderr


@pytest.mark.needs_root
@pytest.mark.needs_tool("perf")
def test_perf_and_memgazer_count_the_same_faults(memgazer):
    command = f"{memgazer.program('fault_rounds')} 1000 10"
    memgazer.run("compare", "--with-perf", "-r", 1, command)  # reads every file into the page cache
    report = memgazer.json("compare", "--with-perf", "-e", "major-faults", *QUICK, command)
    row = row_of(report, "minor_faults")
    assert (row["before"], row["after"]) == pytest.approx((10_050, 10_050), abs=50)
    assert row_of(report, "event_major_faults")["before"] == 0
    bars = [bar["name"] for bar in report["tables"]["comparison_tools"] if bar["metric"] == "minor_faults"]
    assert bars == ["perf stat", "memgazer"]


@pytest.mark.needs_root
@pytest.mark.needs_tool("perf")
def test_a_check_against_perf_names_its_command(memgazer):
    assert "true again" in memgazer.run("compare", "--with-perf", "-r", 1, "true again").stdout.split("\n")[0]


@pytest.mark.needs_root
@pytest.mark.needs_tool("perf")
def test_what_perf_really_writes_is_read_in_each_form(memgazer):
    forms = [[], ["-x,"], ["-r", "2"], ["-r", "2", "-x;"], ["-I", "10"], ["-I", "10", "-j"]]
    names = [f"{index}.txt" for index in range(len(forms))]
    for name, flags in zip(names, forms, strict=True):
        memgazer.run_other("perf", "stat", "-o", name, *flags, memgazer.program("fault_rounds"), "1000", "10")
    rows = memgazer.json("compare", *names)["tables"]["comparison_sides"]
    faults = [row["mean"] for row in rows if row["metric"] == "page_faults"]
    assert faults == pytest.approx([10_050] * len(forms), abs=50)


@pytest.mark.parametrize("engine", [pytest.param("bpf", marks=pytest.mark.needs_bpf), "procfs"])
def test_repeats_count_each_run_alone_and_are_saved(memgazer, engine):
    script = f"echo x >>log; exec {memgazer.program('fault_rounds')} 1000 $(wc -l <log)"
    flags = ["--engine", engine, "-r", "3", "-w", "1", "--save", "a.gaze"]
    report = memgazer.json("stat", *flags, "--", "sh", "-c", script)
    faults = [row["value"] for row in report["tables"]["runs"] if row["metric"] == "minor_faults"]
    assert [count - faults[0] for count in faults] == pytest.approx([0, 1000, 2000], abs=30)
    (spread,) = (row for row in report["tables"]["repeats"] if row["metric"] == "minor_faults")
    assert spread["stddev"] == pytest.approx(1000, abs=20)
    assert report["totals"]["minor_faults"] == pytest.approx(sum(faults) / 3, abs=0.5)
    assert memgazer.json("report", "a.gaze") == report
    assert row_of(memgazer.json("compare", "a.gaze", "a.gaze"), "minor_faults")["basis"] == "unpaired"


def test_repeats_end_when_the_exit_status_changes(unprivileged):
    script = "echo x >>log; [ $(wc -l <log) -lt 3 ] || exit 7"
    report = unprivileged.json("stat", "-r", "5", "--", "sh", "-c", script, status=7)
    assert (report["run"]["runs"], len(log_of(unprivileged))) == (2, 3)
    assert "Only 2 of the 5 runs count: the next ended with exit status 7." in report["notes"]
