"""`faults` on programs whose counts are known."""

import platform
import re
import signal
import sqlite3

import pytest

from harness import ROOT, Memgazer, wait_until
from harness.stacks import functions
from harness.stat import PYTHON, lines_after, wait_until_measuring

pytestmark = pytest.mark.needs_bpf


@pytest.fixture(scope="module")
def saved(build, tmp_path_factory):
    """memgazer, in a folder with a recording of fault_sites."""
    memgazer = Memgazer(build, tmp_path_factory.mktemp("faults"))
    (memgazer.folder / "data").write_bytes(bytes(800 * 4096))
    command = [memgazer.program("wait4_report"), "truth", memgazer.program("fault_sites"), "data"]
    memgazer.run("record", "--collect", "faults", "--pages", "--", *command)
    return memgazer


@pytest.fixture(scope="module")
def report(saved):
    return saved.json("report")


def sites(report, function: str) -> list[dict]:
    return [row for row in report["tables"]["fault_sites"] if functions(row)[:1] == [function]]


def total(rows, column="count") -> int:
    return sum(row[column] or 0 for row in rows)


def all_faults(report) -> int:
    return report["totals"]["minor_faults"] + report["totals"]["major_faults"]


def line_of(program: str, text: str) -> int:
    lines = (ROOT / "tests/programs" / f"{program}.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return number


@pytest.mark.parametrize(
    ("function", "count", "mapping", "cause"),
    [
        ("write_anonymous", 4000, r"\[anonymous\] from map ", "first_touch"),
        ("read_anonymous", 900, r"\[anonymous\] from map ", "first_touch"),
        ("write_heap", 1000, r"\[heap\]", "first_touch"),
        ("write_bss", 1500, r"/.*/fault_sites \.bss", "first_touch"),
        ("write_stack", 600, r"\[stack\]", "first_touch"),
        ("write_file", 800, r"/.*/data$", "copy_on_write"),
        ("write_shared", 700, r"\[shared\] from map ", "first_touch"),
        ("write_in_thread", 1200, r"\[anonymous\] from map ", "first_touch"),
    ],
)
def test_each_function_has_its_count_mapping_cause_and_line(report, function, count, mapping, cause):
    [row] = [row for row in sites(report, function) if row["count"] > 2]
    assert row["count"] == pytest.approx(count, rel=0.01)
    assert re.match(mapping, row["mapping"])
    assert (row["cause"], row["major_count"]) == (cause, 0)
    is_cut = function == "write_stack"  # its caller's frame is larger than a copy can be
    assert (row["stack"][-1].get("cut", False), row["stack_complete"]) == (is_cut, not is_cut)
    if function.startswith("write"):
        assert row["stack"][0]["line"] == line_of("fault_sites", f"WRITER({function})")


def test_each_mapping_has_its_count_and_an_anonymous_one_the_stack_that_mapped_it(report):
    rows = [row for row in report["tables"]["fault_mappings"] if row["name"] == "fault_sites"]
    assert total(row for row in rows if row["kind"] == "heap") == pytest.approx(1000, rel=0.01)
    assert total(row for row in rows if row["kind"] == "shared") == 700
    assert total(row for row in rows if (row["path"] or "").endswith("/data")) == 800
    [of_thread] = [row for row in rows if "run_thread" in functions(row)]
    assert (of_thread["count"], of_thread["size_bytes"], of_thread["maps"]) == (1200, 1200 * 4096, 1)
    assert "map_anonymous" in functions(of_thread)


def test_a_function_with_two_callers_is_split_between_them(report):
    rows = sites(report, "write_for_two")
    assert total(rows) == pytest.approx(64000, rel=0.001)
    for caller, count in (("frequent_caller", 48000), ("rare_caller", 16000)):
        assert total(row for row in rows if functions(row)[1] == caller) == pytest.approx(count, rel=0.1)


def test_instructions_of_one_line_are_one_site(report):
    [row] = sites(report, "write_unrolled")
    assert row["count"] == 400


def test_a_thread_has_its_own_row(report):
    [row] = [row for row in report["tables"]["fault_threads"] if row["name"] == "toucher"]
    assert row["count"] == pytest.approx(1200, rel=0.01)
    assert row["tid"] != row["pid"]


def test_every_split_adds_up_to_the_totals_and_those_to_wait4(saved, report):
    tables, totals = report["tables"], report["totals"]
    truth = saved.run_other("cat", "truth").json
    [process] = [row for row in tables["processes"] if row["name"] == "fault_sites"]
    assert process["minor_faults"] == pytest.approx(truth["minor_faults"], rel=0.001)
    assert report["lost"] == {"events": 0, "stacks": 0, "threads": 0}
    assert total(tables["fault_sites"]) == total(tables["fault_causes"]) == all_faults(report)
    for name in ("fault_mappings", "fault_threads", "fault_histogram", "fault_timeline"):
        assert total(tables[name]) == totals["timed_faults"], name
    assert totals["timed_faults"] == pytest.approx(all_faults(report), rel=0.001)
    assert total(tables["fault_sites"], "total_ns") == totals["fault_ns"]
    assert 0 < totals["fault_p50_ns"] <= totals["fault_p99_ns"] <= totals["fault_max_ns"]
    assert totals["fault_ns"] < report["run"]["duration_ns"]


def test_nothing_that_the_kernel_does_for_exec_is_blamed_on_a_stack_or_an_unknown_mapping(report):
    timed = [row for row in report["tables"]["fault_sites"] if row["total_ns"] is not None]
    assert [row for row in timed if row["mapping"] == "[unknown]"] == []
    assert {functions(row)[0] for row in timed if not row["stack_complete"]} <= {"write_stack", "use_stack"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 tells the access")
def test_reads_and_writes_are_told_apart(report):
    [touches] = [row for row in report["tables"]["fault_causes"] if row["cause"] == "first_touch"]
    assert 900 <= touches["reads"] < 950
    assert touches["writes"] + touches["reads"] == touches["count"]
    assert total(report["tables"]["fault_causes"], "executes") > 0


def test_the_grid_shows_a_region_walked_upward(report):
    cells = [cell for cell in report["tables"]["fault_grid"] if cell["mapping"].endswith("/data")]
    assert total(cells) == 800
    assert max(cell["offset_bytes"] for cell in cells) < 800 * 4096
    in_order = sorted(cells, key=lambda cell: (cell["offset_bytes"], cell["start_ns"]))
    assert [cell["start_ns"] for cell in in_order] == sorted(cell["start_ns"] for cell in cells)


def test_pages_are_counted_by_order(report):
    [single] = [row for row in report["tables"]["page_orders"] if row["order"] == 0]
    assert single["size_bytes"] == 4096
    assert single["allocations"] == pytest.approx(74200, rel=0.02)  # the reads share the zero page


def test_text_fits_80_columns(saved):
    text = saved.run("report").stdout
    assert "write_for_two (fault_sites.c:" in text
    assert [line for line in text.splitlines()[2:] if len(line) > 80] == []


@pytest.mark.parametrize("table", ["fault_sites", "fault_mappings"])
def test_text_names_the_process_where_there_are_several(saved, table):
    assert re.search(r" fault_sites +\[anonymous\]", saved.run("report", "--table", table).stdout)


def test_text_says_how_often_a_mapping_was_made_again(memgazer):
    text = memgazer.run(
        "faults", "--table", "fault_mappings", "--", memgazer.program("fault_habits"), "churn"
    ).stderr
    assert re.search(r" 16 .*\[anonymous\] from map ", text)


def test_no_mapping_is_named_after_mmap_itself(report):
    assert [
        row["mapping"]
        for row in report["tables"]["fault_mappings"]
        if re.search(r"from \w*mmap", row["mapping"])
    ] == []


def test_top_limits_the_single_faults_and_an_empty_table_says_so(memgazer):
    memgazer.run(
        "record", "--collect", "faults", "--each", "--", memgazer.program("page_cases"), 300, "anon", "write"
    )
    assert memgazer.run("report", "--table", "fault_events").stdout.count(" 0x") > 300
    assert memgazer.run("report", "--table", "fault_events", "--top", 3).stdout.count(" 0x") == 3
    assert "no rows" in memgazer.run("report", "--table", "page_orders").stdout


def test_each_lists_single_faults_in_order(memgazer):
    command = [memgazer.program("page_cases"), 300, "anon", "write"]
    report = memgazer.json("faults", "--each", "--", *command)
    events = [row for row in report["tables"]["fault_events"] if row["place"].startswith("write_pages")]
    assert [int(row["address"], 16) for row in events] == [0x200000000 + 4096 * page for page in range(300)]
    assert total(events, "latency_ns") == total(sites(report, "write_pages"), "total_ns")
    assert 0 < events[0]["time_ns"] < events[-1]["time_ns"] < report["run"]["duration_ns"]


def test_what_the_kernel_populates_is_counted_but_not_timed(memgazer):
    report = memgazer.json("faults", "--", memgazer.program("fault_habits"), "prefaulted")
    [row] = [row for row in report["tables"]["fault_sites"] if row["cause"] == "populated"]
    assert row["count"] == pytest.approx(16384, rel=0.01)
    assert (row["total_ns"], row["stack"]) == (None, [])


def test_a_running_process_has_its_earlier_mappings_and_only_its_later_faults(memgazer):
    before = "import mmap; kept = mmap.mmap(-1, 3000 * 4096, mmap.MAP_PRIVATE)\n"
    before += "kept.madvise(mmap.MADV_NOHUGEPAGE)\n"
    script = before + lines_after("kept[::4096] = bytes(3000)")
    with memgazer.start_other(PYTHON, "-c", script) as program:
        wait_until(lambda: "ready" in program.stdout, "the program to be ready")
        with memgazer.start("faults", "--format", "json", "-p", program.pid) as faults:
            wait_until_measuring(faults)
            program.signal(signal.SIGUSR1)
            wait_until(lambda: "done" in program.stdout, "the program's work")
            faults.signal(signal.SIGINT)
            report = faults.finish().json
    top = max(report["tables"]["fault_mappings"], key=lambda row: row["count"])
    assert (top["count"], top["mapping"]) == (pytest.approx(3000, abs=10), "[anonymous]")
    assert report["totals"]["complete_stack_share"] == 1
    assert all_faults(report) < 3100


def test_with_5000_call_paths_attributed_plus_lost_is_the_total(memgazer):
    report = memgazer.json("faults", "--", memgazer.program("fault_paths"), 5000, 2)
    rows = report["tables"]["fault_sites"]
    stackless = total(row for row in rows if not row["stack"] and row["cause"] != "populated")
    assert total(rows) + report["lost"]["events"] == all_faults(report)
    assert stackless == report["lost"]["stacks"]
    touches = sites(report, "touch_new_pages")
    assert total(touches) + stackless == pytest.approx(10000, rel=0.01)
    assert len({tuple(functions(row)) for row in touches}) > 1000


def test_ten_times_the_faults_make_no_more_sites_and_hardly_a_larger_recording(memgazer):
    def record(rounds):
        command = [memgazer.program("fault_rounds"), 1024, rounds]
        memgazer.run("record", "--collect", "faults", "-I", "1m", "--", *command)
        path = memgazer.folder / "memgazer.gaze"
        [(rows, faults)] = sqlite3.connect(path).execute("SELECT count(*), sum(count) FROM fault_counts")
        assert faults == pytest.approx(1024 * rounds, rel=0.01)
        return rows, path.stat().st_size

    few, many = record(25), record(250)
    assert many == pytest.approx(few, rel=0.5)


@pytest.mark.parametrize(
    ("habit", "finding", "store"),
    [
        ("churn", "fault-churn", "fill's store"),
        ("trim", "fault-churn", "fill's store"),
        ("large", "fault-small-pages", "fill's store"),
        ("scattered", "fault-scattered", "scattered's store"),
        ("fork_writes", "fault-fork-copy", "fill's store"),
    ],
)
def test_a_costly_habit_gets_its_finding_with_the_line_and_the_time(memgazer, habit, finding, store):
    report = memgazer.json("faults", "--", memgazer.program("fault_habits"), habit)
    [found] = report["findings"]
    assert found["id"] == finding
    assert found["stack"][0]["line"] == line_of("fault_habits", store)
    assert report["totals"]["fault_ns"] / 2 < found["saving_ns"] <= report["totals"]["fault_ns"]


def test_the_advice_for_mallocs_churn_ends_it(memgazer):
    command = [memgazer.program("fault_habits"), "large_blocks"]
    [found] = memgazer.json("faults", "--", *command)["findings"]
    advised = memgazer.json("faults", "--", "env", *re.findall(r"MALLOC_\w+=\d+", found["advice"]), *command)
    assert all_faults(advised) == pytest.approx(40 * 256, rel=0.05)


def test_workers_with_one_habit_make_one_finding_and_text_tells_their_mappings_apart(memgazer):
    memgazer.run("record", "--collect", "faults", "--", memgazer.program("fault_habits"), "workers")
    report = memgazer.json("report")
    [found] = report["findings"]
    assert "with 2 more like it" in found["text"]
    assert found["saving_ns"] == total(sites(report, "fill"), "total_ns")
    text = memgazer.run("report", "--table", "fault_mappings").stdout
    assert len([row for row in report["tables"]["processes"] if f" {row['pid']} " in text]) >= 3


def test_a_brief_child_of_a_long_run_gets_no_finding(memgazer):
    memgazer.run(
        "record", "--collect", "faults", "--", "sh", "-c", f"{memgazer.program('fault_habits')} large; :"
    )
    assert memgazer.json("report")["findings"]
    with sqlite3.connect(memgazer.folder / "memgazer.gaze") as recording:  # the shell worked for an hour
        recording.executescript(
            """UPDATE intervals SET end_ns = end_ns + 3600000000000
            WHERE id = (SELECT max(id) FROM intervals);
            UPDATE thread_counts SET value = value + 3600000000000
            WHERE counter_id = (SELECT id FROM counters WHERE name = 'cpu_ns')
            AND thread_id IN (SELECT id FROM threads WHERE name = 'sh')"""
        )
    assert memgazer.json("report")["findings"] == []


@pytest.mark.parametrize("habit", ["reuse", "prefaulted", "fork_spares"])
def test_a_healthy_twin_gets_no_finding(memgazer, habit):
    assert memgazer.json("faults", "--", memgazer.program("fault_habits"), habit)["findings"] == []


@pytest.mark.parametrize("limit", [14, 15, 16, 17, 24, 64])
def test_a_low_limit_on_files_is_named(memgazer, limit):
    script = f"ulimit -n {limit}; exec {memgazer.path} faults -- true"
    assert "ulimit -n" in memgazer.run_other("bash", "-c", script, status=125).stderr


def test_the_files_that_doctor_asks_for_are_enough(memgazer):
    [check] = [row for row in memgazer.json("doctor")["tables"]["checks"] if row["check"] == "open_files"]
    script = (
        f"ulimit -n {check['detail'].split()[-1]}; exec {memgazer.path} faults --pages --format json -- true"
    )
    assert memgazer.run_other("bash", "-c", script).json["totals"]["complete_stack_share"] > 0.9


@pytest.mark.parametrize("engine", ["perf", "procfs"])
def test_another_engine_is_wrong_usage(memgazer, engine):
    assert (
        "measurement needs BPF" in memgazer.run("faults", "--engine", engine, "-n", "none", status=2).stderr
    )


def test_without_root_it_names_the_remedy_and_starts_nothing(unprivileged):
    result = unprivileged.run("faults", "--", "touch", "ran", status=125)
    assert "sudo" in result.stderr
    assert not (unprivileged.folder / "ran").exists()
