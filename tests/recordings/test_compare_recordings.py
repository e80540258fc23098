"""Comparisons of recordings whose numbers are chosen."""

import csv
import io
import statistics

import pytest

from harness.recording import Recording


def record(memgazer, name: str, source: str = "measured", **counts) -> Recording:
    """A list is the values of repeats."""
    recording = Recording(memgazer.folder / name)
    thread = recording.process(10)
    for metric, values in counts.items():
        recording.count(thread, **{metric: values[0] if isinstance(values, list) else values})
        for run, value in enumerate(values if isinstance(values, list) else [], 1):
            recording.add("repeats", run=run, name=metric, value=value)
    recording.database.execute("UPDATE counters SET source = ?", [source])
    return recording


def compare(memgazer, *flags, **options):
    report = memgazer.json("compare", "a.gaze", "b.gaze", *flags, **options)
    return {row["metric"]: row for row in report["tables"]["comparison"]}, report


def ids(report) -> list[str]:
    return [finding["id"] for finding in report["findings"]]


def test_a_report_of_repeats_has_their_mean_deviation_and_coefficient(memgazer):
    faults = [100, 104, 111, 97]
    record(memgazer, "a.gaze", minor_faults=faults)
    report = memgazer.json("report", "a.gaze")
    (row,) = report["tables"]["repeats"]
    assert (report["totals"]["minor_faults"], report["run"]["runs"]) == (103, 4)
    deviation = statistics.stdev(faults)
    assert [row[key] for key in ("mean", "stddev", "cv", "min", "max")] == pytest.approx(
        [103, deviation, deviation / 103, 97, 111]
    )
    assert [row["value"] for row in report["tables"]["runs"]] == faults


def test_single_runs_judge_steady_counts_but_not_times(memgazer):
    record(memgazer, "a.gaze", minor_faults=1000, cpu_ns=10**8, major_faults=0)
    record(memgazer, "b.gaze", minor_faults=1100, cpu_ns=2 * 10**8, major_faults=3)
    rows, report = compare(memgazer)
    shown = {name: [rows[name][key] for key in ("change", "low", "verdict", "basis")] for name in rows}
    assert shown["minor_faults"] == [pytest.approx(0.1), None, "worse", "steady"]
    assert shown["cpu_ns"] == [1, None, "no difference", "not judged"]
    assert shown["major_faults"][0] is None
    assert any("gives no interval" in note for note in report["notes"])


def test_a_few_faults_more_in_a_tiny_program_are_no_difference(memgazer):
    record(memgazer, "a.gaze", minor_faults=50)
    record(memgazer, "b.gaze", minor_faults=54)
    rows, report = compare(memgazer, "--fail-on", "minor_faults>+5%")
    assert (rows["minor_faults"]["verdict"], ids(report)) == ("no difference", ["gate-undecided"])


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ("l1d_load_misses>+5%", 3),
        ("l1d_load_misses > 15 %", 0),
        ("l1d_load_misses<-5%", 0),
        ("l1d_loads>+1%,instructions<-5%", 3),
        ("l1d_mpki>+20%", 3),
    ],
)
def test_a_gate_works_on_single_simulated_runs(memgazer, limit, status):
    record(memgazer, "a.gaze", "simulated", l1d_loads=10**6, l1d_load_misses=10_000, instructions=10**7)
    record(memgazer, "b.gaze", "simulated", l1d_loads=10**6, l1d_load_misses=11_000, instructions=9 * 10**6)
    rows, report = compare(memgazer, "--fail-on", limit, status=status)
    assert ids(report) == (["gate-tripped"] if status else [])
    verdicts = [rows[name]["verdict"] for name in ("l1d_loads", "l1d_miss_rate", "instructions")]
    assert verdicts == ["no difference", "worse", "better"]


@pytest.mark.parametrize(
    ("limit", "status", "message"),
    [
        ("minor_fault>+5%", 2, "It has: duration_ns minor_faults"),
        ("cycles>+5%", 1, "cannot watch cycles"),
        ("minor_faults", 2, "in quotes"),
        ("minor_faults>5", 2, "in quotes"),
        ("ipc<5%", 2, "is written 'ipc<-5%'"),
    ],
)
def test_a_gate_that_watches_nothing_fails(memgazer, limit, status, message):
    record(memgazer, "a.gaze", minor_faults=1)
    assert message in memgazer.run("compare", "a.gaze", "a.gaze", "--fail-on", limit, status=status).stderr


def test_a_higher_ipc_is_better(memgazer):
    record(memgazer, "a.gaze", cycles=10**6, instructions=10**6).database.executescript(
        "INSERT INTO repeats VALUES (1, 'ipc', 1.0), (2, 'ipc', 1.01), (3, 'ipc', 0.99)"
    )
    record(memgazer, "b.gaze", cycles=10**6, instructions=2 * 10**6)
    row = compare(memgazer)[0]["ipc"]
    assert (row["verdict"], row["basis"]) == ("better", "unpaired")
    assert 0.01 < row["low"] < row["change"] == 1 < row["high"]


def test_unlike_sides_and_outliers_are_warned_of(memgazer):
    first = record(memgazer, "a.gaze", l1d_loads=[5000, 5001, 5002, 9000, 5001], cycles=[5])
    second = record(memgazer, "b.gaze", "simulated", l1d_loads=5000)
    first.add("facts", key="machine.cpu_model", value="Zen 3")
    second.add("facts", key="machine.cpu_model", value="Neoverse N1")
    findings = {finding["id"]: finding["text"] for finding in compare(memgazer)[1]["findings"]}
    assert "cpu_model is Zen 3 and Neoverse N1" in findings["machines-differ"]
    assert "l1d_loads is measured and simulated" in findings["sources-differ"]
    assert "only 'a.gaze' has cycles" in findings["events-differ"]
    assert "1 in L1D loads" in findings["outliers"]


def test_sites_are_matched_by_name_though_addresses_and_lines_move(memgazer):
    for name, shift, sites in (
        ("a.gaze", 0, {"kept": 500, "gone": 40}),
        ("b.gaze", 7, {"kept": 700, "new": 90}),
    ):
        recording = record(memgazer, name, minor_faults=sum(sites.values()))
        recording.add("facts", key="faults.each", value=0)
        for function, count in sites.items():
            place = recording.add("places", address=4096 + shift)
            recording.add("frames", place_id=place, depth=0, function=function, file="a.c", line=1 + shift)
            stack = recording.add("stacks", place_id=place, is_cut=0)
            row = {"cause": "anonymous", "is_major": 0, "jumps": 0, "total_ns": count * 1000, "max_ns": 1000}
            recording.add("fault_counts", interval_id=1, thread_id=1, stack_id=stack, count=count, **row)
    rows = compare(memgazer)[1]["tables"]["comparison_sites"]
    assert [(row["stack"][0]["function"], row["before"], row["after"], row["change"]) for row in rows] == [
        ("kept", 500, 700, pytest.approx(0.4)),
        ("new", 0, 90, None),
        ("gone", 40, 0, -1),
    ]
    assert compare(memgazer, "--weight", "total_ns")[1]["tables"]["comparison_sites"][0]["after"] == 700_000


def test_text_fits_80_columns_and_each_row_has_its_own_unit(memgazer):
    record(memgazer, "a.gaze", cpu_ns=[10**8, 10**8 + 1], pages_allocated=[20_000, 20_001])
    record(memgazer, "b.gaze", cpu_ns=[10**8, 10**8 + 1], pages_allocated=[22_000, 22_001])
    text = memgazer.run("compare", "a.gaze", "b.gaze", "a.gaze").stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert max(map(len, text.splitlines())) <= 80
    assert "CPU time 100 ms 100 ms 0.0% 0.0% 0.0% no difference" in lines
    assert lines.index("2: b.gaze") < lines.index("3: a.gaze")
    assert any(line.startswith("pages allocated 20,001 22,001 +10.0%") for line in lines)


def test_the_report_never_overwrites_a_side(memgazer):
    (memgazer.folder / "old.csv").write_text("5,,page-faults,1,100.00,,\n")
    memgazer.run("compare", "old.csv", "old.csv", "-o", "old.csv", status=2)
    assert (memgazer.folder / "old.csv").read_text().startswith("5,")


def test_an_interval_too_wide_to_tell_is_not_passed_off_as_equality(memgazer):
    counts = {"minor_faults": [5000, 5001, 5002], "context_switches": [1, 9, 3]}
    record(memgazer, "a.gaze", cpu_ns=[100_000, 150_000, 90_000], **counts)
    record(memgazer, "b.gaze", cpu_ns=[140_000, 190_000, 100_000], **counts)
    rows, report = compare(memgazer)
    assert rows["cpu_ns"]["verdict"] == "no difference"
    assert any(
        note.startswith("Too noisy to rule out a change of 10%: CPU time. ") for note in report["notes"]
    )


@pytest.mark.parametrize(("loads", "misses", "is_noted"), [(10_000, 5000, True), (100_000, 50_000, False)])
def test_a_miss_rate_that_only_follows_its_loads_is_pointed_out(memgazer, loads, misses, is_noted):
    record(memgazer, "a.gaze", "simulated", llc_loads=100_000, llc_load_misses=5000)
    record(memgazer, "b.gaze", "simulated", llc_loads=loads, llc_load_misses=misses)
    rows, report = compare(memgazer)
    assert rows["llc_miss_rate"]["verdict"] == "worse"
    assert any("not by LLC miss%" in note for note in report["notes"]) == is_noted


@pytest.mark.parametrize("sides", [2, 3])
def test_hostile_names_of_sides_and_events_stay_text(memgazer, sides):
    name = "=1</script><b>|'\",;\n\x1b[2J\udcff"
    (memgazer.folder / "=1<").mkdir()
    for file, count in ((f"{name}.txt", 100), ("b.txt", 200)):
        text = f"{count};;page-faults;1;100.00;;\n1;;</script></b>\x1b[2J;1;100.00;;\n"
        (memgazer.folder / file).write_text(text)
    files = ["b.txt", *[f"{name}.txt"] * (sides - 1)]
    shown = {}
    for kind in ("text", "markdown", "csv", "html"):
        memgazer.run(
            "compare", *files, "--fail-on", "page_faults<-5%", "--format", kind, "-o", "out", status=3
        )
        shown[kind] = (memgazer.folder / "out").read_bytes().decode()
        assert "\x1b" not in shown[kind]
    spelled = "=1</script><b>|'\",;\\n\\x1b[2J\\xff.txt"
    assert spelled in shown["text"]
    assert r"=1\</script\>\<b\>\|" in shown["markdown"]
    assert "| **better** |" in shown["markdown"]
    assert {row["name"] for row in csv.DictReader(io.StringIO(shown["csv"]))} == {"'" + spelled}
    assert "</script><b>" not in shown["html"]
    assert memgazer.json("compare", *files)["tables"]["comparison"][0]["name"].startswith(name[:-1])


def test_advice_for_files_is_about_recording_them(memgazer):
    missing = {"source": "unavailable", "reason": "no PMU", "remedy": "add --simulate", "has_gaps": 0}
    for name in ("a.gaze", "b.gaze"):
        record(memgazer, name, minor_faults=1).add(
            "counters", name="l1d_load_misses", unit="count", **missing
        )
    assert any(note.endswith("when you record: add --simulate") for note in compare(memgazer)[1]["notes"])
