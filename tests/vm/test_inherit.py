"""The engine for users without root, where it needs a PMU, several CPUs or a changed sysctl."""

from harness.vm import ARM64, STAT, Config

MLOCK = "/proc/sys/kernel/perf_event_mlock_kb"
GUESTS = [Config(ARM64, cpus=2, prelude=f"set_paranoid 2; echo 516 >{MLOCK}")]
CHILDREN = "short_tasks processes 12 200"


def children(report):
    return [row for row in report["tables"]["processes"] if row["pid"] and row["exec_ns"] is None]


def checks(guest, setting=""):
    report = guest.run(f"{setting} as_nobody memgazer doctor --format json").json
    return {row["check"]: row for row in report["tables"]["checks"]}


def test_on_a_kernel_without_exit_counts_children_keep_their_rows_and_a_note_says_why(guest):
    report = guest.run(f"as_nobody {STAT} -e faults -- {CHILDREN}").json
    assert report["sources"]["cycles"]["kind"] == report["sources"]["faults"]["kind"] == "measured"
    assert 12 * 200 < report["totals"]["faults"] < 12 * 250 + 200
    assert len(children(report)) == 12
    counted = all((child["faults"] or 0) >= 200 for child in children(report))
    assert counted or "counts at its exit" in " ".join(report["notes"])


def test_a_lone_process_has_all_the_events_of_its_threads(guest):
    report = guest.run(f"as_nobody {STAT} -e faults -- short_tasks threads 8 200").json
    [row] = [row for row in report["tables"]["processes"] if row["pid"]]
    assert row["threads"] == 9 and row["faults"] > 8 * 200
    assert (row["cycles"], row["faults"]) == (report["totals"]["cycles"], report["totals"]["faults"])


def test_with_little_locked_memory_the_buffers_shrink(guest):
    little = f"echo 32 >{MLOCK}; ulimit -l 128;"
    assert len(children(guest.run(f"{little} as_nobody {STAT} -- {CHILDREN}").json)) == 12


def test_with_no_locked_memory_the_totals_stay_and_a_note_names_the_limit(guest):
    report = guest.run(f"echo 0 >{MLOCK}; ulimit -l 0; as_nobody {STAT} -e faults -- {CHILDREN}").json
    assert 12 * 200 < report["totals"]["faults"] <= report["totals"]["minor_faults"] < 12 * 250 + 200
    assert report["totals"]["cycles"] > 0
    assert "perf_event_mlock_kb" in " ".join(report["notes"])


def test_doctor_names_the_pmu_and_the_events_that_it_lacks(guest):
    found = checks(guest)
    assert found["pmu"]["status"] == "works" and "armv8" in found["pmu"]["detail"]
    assert found["cycles"]["status"] == "works" and "cpu_cycles" in found["cycles"]["detail"]
    assert (
        found["l1d_load_misses"]["status"] == "missing" and "--simulate" in found["l1d_load_misses"]["remedy"]
    )


def test_doctor_names_the_paranoid_level(guest):
    events = checks(guest, "set_paranoid 3;")["perf_events"]
    assert events["status"] == "missing" and "perf_event_paranoid=2" in events["remedy"]
