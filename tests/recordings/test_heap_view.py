"""The heap's collector and view on fresh recordings, so that the sanitized build runs them too."""

import pytest

from harness.builds import program
from harness.heap import known_sites, under


def record(memgazer, *arguments) -> dict:
    """The programs are the plain build's: a sanitizer has a heap of its own."""
    memgazer.run("record", "--collect", "heap", *arguments)
    return memgazer.json("report")


def test_a_recording_has_the_known_sites_in_every_format(memgazer):
    report = record(memgazer, "--exact", "--", program("heap_sites"), 10)
    for function, (_, size) in known_sites(10).items():
        assert under(report, function, "allocated_bytes") == size
    for name in ("text", "markdown", "folded", "callgrind"):
        assert "summit" in memgazer.run("report", "--format", name).stdout, name
    for name in ("html", "pprof", "trace"):
        memgazer.run("report", "--format", name, "-o", name)
        assert (memgazer.folder / name).stat().st_size > 100


def test_findings_come_from_a_sampled_recording_of_several_processes(memgazer):
    habits = "$0 creep; $0 leak 2000"
    report = record(memgazer, "-I", "200ms", "--", "sh", "-c", habits, program("heap_habits"))
    assert {finding["id"] for finding in report["findings"]} >= {"heap-leak", "heap-realloc"}
    assert "summed over the processes" in report["sources"]["heap_live_bytes"]["note"]
    assert all(row["end_ns"] <= report["run"]["duration_ns"] for row in report["tables"]["heap_processes"])


@pytest.mark.parametrize(("case", "blocks"), [("fork", 2000), ("scribble", 100)])
def test_forks_and_an_overwritten_buffer_are_read_safely(memgazer, case, blocks):
    report = record(memgazer, "--exact", "--", program("heap_hazards"), case)
    assert under(report, "after", "allocations") == blocks
