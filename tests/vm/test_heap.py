"""The heap shim on arm64 and on Linux 6.1, and under the kernel's out-of-memory killer."""

from harness.heap import functions, known_sites, under
from harness.vm import ARM64, X86_64, Config

GUESTS = [Config(architecture, memory_mib=512) for architecture in (ARM64, X86_64)]
HEAP = "memgazer heap --format json"


def test_counts_are_exact_and_stacks_complete(guest):
    report = guest.run(f"{HEAP} --exact -- heap_sites 10").json
    for function, known in known_sites(10).items():
        assert (under(report, function, "allocations"), under(report, function, "allocated_bytes")) == known
    assert all(functions(row)[-1] == "_start" for row in report["tables"]["heap_sites"])


def test_a_handlers_stack_and_a_forked_childs_heap(guest):
    report = guest.run(
        f"{HEAP} -- sh -c 'heap_hazards handler && heap_hazards close && heap_hazards coroutine'"
    ).json
    assert under(report, "in_handler", "allocations") == 100
    assert under(report, "close_everything", "allocations") == 200
    assert under(report, "leave_coroutine", "allocations") == 100


def test_an_out_of_memory_kill_still_gives_the_report(guest):
    victim = "echo 1000 >/proc/self/oom_score_adj; exec heap_habits hoard"
    report = guest.run(f"{HEAP} -- sh -c '{victim}' || test $? = 137").json
    assert report["run"]["exit_status"] == 137
    assert under(report, "hoard", "live_bytes") > 100 << 20
