"""`data` gives each heap block to the line that allocated it, and the shim leaves the program as it is."""

import signal

import pytest

from harness import ROOT, wait_until
from harness.data import EACH_READS_ITS_OWN, parts, read_objects

ENGINES = [
    pytest.param("bpf", marks=pytest.mark.needs_bpf),
    pytest.param("perf", marks=pytest.mark.needs_user_perf),
]
each_engine = pytest.mark.parametrize("engine", ENGINES)
ONLY_MAPPINGS = {"read_first": {"mapping"}, "read_second": {"mapping"}}


@each_engine
def test_the_shims_own_time_is_apart_from_the_programs(memgazer, engine):
    report = memgazer.json("data", "--engine", engine, "--", memgazer.program("heap_threads"), 1, 2_000_000)
    assert parts(report)["tagging"] > 0 and sum(filter(None, parts(report).values())) == pytest.approx(1)
    assert [row for row in report["tables"]["data_objects"] if "memgazer-" in row["object"]] == []


@each_engine
def test_the_shims_memory_is_no_object_whoever_reads_it(memgazer, engine):
    report = memgazer.json("data", "--engine", engine, "--", memgazer.program("tag_cases"), "shim")
    assert [row for row in report["tables"]["data_objects"] if "memgazer-" in row["object"]] == []
    assert parts(report)["tagging"] > 0


@each_engine
@pytest.mark.parametrize("case", ["reuse", "realloc", "threads", "fork"])
def test_an_access_goes_to_the_block_that_held_its_address_then(memgazer, engine, case):
    report = memgazer.json("data", "--engine", engine, "--", memgazer.program("tag_cases"), case)
    assert read_objects(report) == EACH_READS_ITS_OWN


@each_engine
@pytest.mark.parametrize("case", ["exec", "diverge"])
def test_a_block_never_gets_the_site_that_another_program_has_at_its_address(memgazer, engine, case):
    """It may show as its mapping just before an exec, and in a child once the parent has freed its own."""
    command = [memgazer.program("tag_cases"), case]
    found = read_objects(memgazer.json("data", "--engine", engine, "--", *command))
    assert found["read_first"] <= {"allocate_first", "mapping"}
    assert found["read_second"] == {"allocate_second"}


@each_engine
def test_a_static_program_gets_mappings_and_a_note(memgazer, engine):
    source = ROOT / "tests/programs/tag_cases.c"
    memgazer.run_other("gcc", "-static", "-O1", "-fno-inline", "-w", source, "-o", "static")
    report = memgazer.json("data", "--engine", engine, "--", "./static", "reuse")
    assert read_objects(report) == ONLY_MAPPINGS
    assert any("statically linked" in note and "show as their mappings" in note for note in report["notes"])


@pytest.mark.needs_bpf
def test_a_child_with_a_cleared_environment_gets_mappings_and_is_named(memgazer):
    report = memgazer.json("data", "--", "sh", "-c", "env -i $0 reuse; true", memgazer.program("tag_cases"))
    assert read_objects(report) == ONLY_MAPPINGS
    assert any("without the shim" in note and "tag_cases" in note for note in report["notes"])


@each_engine
def test_output_status_descriptors_limits_and_signals_are_as_without_it(memgazer, engine):
    script = "ls /proc/self/fd; cat /proc/self/limits; grep -E '^(Sig[BIC]|Threads)' /proc/self/status"
    command = ["sh", "-c", f"{script}; echo aside >&2; exit 7"]
    alone = memgazer.run_other(*command, status=7)
    watched = memgazer.run("data", "--engine", engine, "-o", "report.txt", "--", *command, status=7)
    assert watched.stdout == alone.stdout and watched.stderr.startswith(alone.stderr)


@each_engine
def test_the_program_outlives_a_killed_memgazer(memgazer, engine):
    """It goes on to allocate more than the shim's log can hold."""
    program = memgazer.program("heap_hazards")
    with memgazer.start("data", "--engine", engine, "--", program, "outlive") as process:
        wait_until(lambda: "ready" in process.stdout, "the program")
        process.signal(signal.SIGKILL)
        process.finish(128 + signal.SIGKILL, survivors=True)
        (memgazer.folder / "go").touch()
        wait_until(lambda: "done" in process.stdout, "the program's end", 20)
        assert process.stderr == ""


@pytest.mark.needs_bpf
@pytest.mark.parametrize("collectors", ["heap,data", "data,heap"])
def test_heap_and_data_together_need_no_tags_and_say_so(memgazer, collectors):
    command = ["--", memgazer.program("tag_cases"), "reuse"]
    assert "--no-tags" in memgazer.run("record", "--collect", collectors, *command, status=2).stderr
    memgazer.run("record", "--collect", collectors, "--no-tags", *command)
    report = memgazer.json("report")
    assert read_objects(report) == ONLY_MAPPINGS
    sites = {row["stack"][0]["function"] for row in report["tables"]["heap_sites"]}
    assert {"allocate_first", "allocate_second"} <= sites
