"""The heap through uprobes on Linux 6.1, which has one perf event for each probe, and with -a."""

from harness.heap import known_sites, under
from harness.stacks import functions
from harness.vm import ARM64, X86_64, Config

GUESTS = [Config(architecture, memory_mib=768) for architecture in (ARM64, X86_64)]
HEAP = "memgazer heap --exact --format json"


def attach(guest, case: str, target: str):
    return guest.run(f"""
        mkfifo go done ready
        heap_running {case} go done >ready & read -r _ <ready
        {HEAP} {target} -- sh -c 'echo >go; read -r _ <done'
    """).json


def assert_known_sites(report):
    for function, known in known_sites(10).items():
        assert (under(report, function, "allocations"), under(report, function, "allocated_bytes")) == known
    assert all(
        functions(row)[-1] == "_start" for row in report["tables"]["heap_sites"] if "main" in functions(row)
    )
    assert under(report, "main", "live_bytes") == 300_000 + 3 * 4096


def test_a_launched_commands_counts_are_exact(guest):
    assert_known_sites(guest.run(f"{HEAP} --engine uprobes -- heap_sites 10").json)


def test_a_running_programs_older_blocks_are_unknown(guest):
    [process] = attach(guest, "known", "-p $!")["tables"]["heap_processes"]
    assert (process["allocations"], process["frees"], process["unknown_frees"]) == (1001, 1000, 500)


def test_a_process_that_joins_a_cgroup_is_probed(guest):
    report = guest.run(f"""
        mkdir group; mount -t cgroup2 none group; mkdir -p group/heap; mkfifo go done ready
        heap_running fork go done >ready & read -r _ <ready
        join="echo $! >group/heap/cgroup.procs; sleep 2"
        {HEAP} -G $PWD/group/heap -- sh -c "$join; echo >go; read -r _ <done"
        umount group
    """).json
    assert under(report, "in_child", "allocated_bytes") == 3300


def test_the_whole_system_misses_no_call_of_a_new_process_and_leaves_out_memgazer(guest):
    report = guest.run(f"{HEAP} -a -- heap_sites 10").json
    assert_known_sites(report)
    assert "memgazer" not in {row["name"] for row in report["tables"]["heap_processes"]}
