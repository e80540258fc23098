"""The heap shim on arm64 and on Linux 6.1, and under the kernel's out-of-memory killer."""

import pytest

from harness.heap import known_sites, under
from harness.stacks import functions
from harness.vm import ARM64, X86_64, Config

GUESTS = [Config(architecture, memory_mib=512) for architecture in (ARM64, X86_64)]
HEAP = "memgazer heap --format json"


def test_counts_are_exact_and_stacks_complete(guest):
    report = guest.run(f"{HEAP} --exact -- heap_sites 10").json
    for function, known in known_sites(10).items():
        assert (under(report, function, "allocations"), under(report, function, "allocated_bytes")) == known
    assert all(functions(row)[-1] == "_start" for row in report["tables"]["heap_sites"])


@pytest.mark.parametrize(
    ("case", "caller", "count"),
    [("handler", "main", 100), ("close", "main", 200), ("coroutine", "leave_coroutine", 100)],
)
def test_stacks_are_unwound_in_a_handler_a_forked_child_and_a_coroutine(guest, case, caller, count):
    report = guest.run(f"{HEAP} --exact -- heap_hazards {case}").json
    sites = [row for row in report["tables"]["heap_sites"] if functions(row)[0] == "after"]
    assert sum(row["allocations"] for row in sites) == count
    assert all(caller in functions(row) for row in sites)


def test_the_loaders_error_is_kept_for_the_program(guest):
    assert "cannot open" in guest.run("memgazer heap -- heap_hazards dlerror").stdout


def test_an_out_of_memory_kill_still_gives_the_report(guest):
    victim = "echo 1000 >/proc/self/oom_score_adj; exec heap_habits hoard"
    report = guest.run(f"{HEAP} -- sh -c '{victim}' || test $? = 137", kills=True).json
    assert report["run"]["exit_status"] == 137
    assert under(report, "hoard", "live_bytes") > 100 << 20
