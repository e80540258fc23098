"""From counts to metrics: rates, scaling, and nulls with reasons. Expected values are worked by hand."""

import pytest

from harness.recording import SECOND


def test_rates_follow_from_the_counts(memgazer, recording):
    thread = recording.process(7, end_ns=SECOND)
    recording.count(thread, cycles=4000, instructions=10000, l1d_loads=2000, l1d_load_misses=50)
    recording.count(thread, cpu_ns=SECOND // 2, minor_faults=90, major_faults=10)
    report = memgazer.json("report")
    expected = {"ipc": 2.5, "l1d_miss_rate": 0.025, "l1d_hit_rate": 0.975, "l1d_mpki": 5}
    whole_run, own_life = (
        {"cpus_used": 0.25, "faults_per_second": 50},
        {"cpus_used": 0.5, "faults_per_second": 100},
    )
    assert report["totals"].items() >= (expected | whole_run).items()
    assert report["tables"]["processes"][0].items() >= (expected | own_life).items()
    assert report["findings"] == []


def test_multiplexed_counts_are_summed_first_and_scaled_afterwards(memgazer, recording):
    thread = recording.process(7)
    recording.count(thread, 1, instructions=(300, 100, 50), cycles=(100, 100, 100))
    recording.count(thread, 2, instructions=(0, 100, 0), cycles=(200, 100, 100))
    report = memgazer.json("report")
    assert (report["totals"]["instructions"], report["totals"]["ipc"]) == (1200, 4)
    assert (
        report["sources"]["instructions"]
        == report["sources"]["ipc"]
        == {"kind": "scaled", "counted_share": 0.25}
    )
    assert report["sources"]["cycles"] == {"kind": "measured"}
    assert [row["instructions"] for row in report["tables"]["intervals"]] == [600, None]
    assert "scaled 25%" in memgazer.run("report").stdout


@pytest.mark.parametrize(
    ("loads", "misses", "reason", "findings"),
    [(10, 11, "more misses than loads", 1), (0, 3, "more misses than loads", 1), (0, 0, "no loads", 0)],
)
def test_an_impossible_rate_is_null_and_flagged(memgazer, recording, loads, misses, reason, findings):
    recording.count(recording.process(7), llc_loads=loads, llc_load_misses=misses, cycles=0, instructions=1)
    report = memgazer.json("report")
    for row in (report["totals"], report["tables"]["processes"][0]):
        assert (row["llc_load_misses"], row["llc_miss_rate"], row["llc_hit_rate"], row["ipc"]) == (
            misses,
            None,
            None,
            None,
        )
    assert reason in report["sources"]["llc_miss_rate"]["reason"]
    assert [finding["id"] for finding in report["findings"]] == ["more-misses-than-loads"] * findings
    for name in ("text", "csv"):
        words = memgazer.run("report", "--format", name).stdout.lower().replace(",", " ").split()
        assert not {"nan", "-nan", "inf", "nan%"} & set(words)


def test_a_gap_is_unknown_and_what_has_no_owner_gets_its_own_row(memgazer, recording):
    recording.counter("minor_faults", has_gaps=True)
    recording.count(recording.process(7), minor_faults=5, context_switches=1)
    recording.process(8)
    recording.count(0, minor_faults=20)
    report = memgazer.json("report")
    found = {
        row["pid"]: (row["minor_faults"], row["context_switches"]) for row in report["tables"]["processes"]
    }
    assert found == {7: (5, 1), 8: (None, 0), None: (20, 0)}
    assert report["totals"]["minor_faults"] == 25


def test_a_reused_pid_is_two_processes_and_a_name_is_one_group(memgazer, recording):
    recording.count(recording.process(7, "cc", cgroup="/a"), cpu_ns=1)
    recording.count(recording.process(7, "cc"), cpu_ns=2)
    recording.count(recording.process(8, "ld", cgroup="/a"), cpu_ns=8)
    tables = memgazer.json("report", "--by", "name")["tables"]
    assert [(row["pid"], row["cpu_ns"]) for row in tables["processes"]] == [(8, 8), (7, 2), (7, 1)]
    assert [(row["name"], row["processes"], row["cpu_ns"]) for row in tables["names"]] == [
        ("ld", 1, 8),
        ("cc", 2, 3),
    ]
    cgroups = memgazer.json("report", "--table", "cgroups")["tables"]["cgroups"]
    assert [(row["cgroup"], row["cpu_ns"]) for row in cgroups] == [("/a", 9), ("(unknown)", 2)]
