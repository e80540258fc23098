"""`faults` on Linux 6.1, with a disk, swap and two NUMA nodes.

page_cases makes one fault for each page of one region, in the function of the step. A start of memgazer is
slow in a guest, so one report holds several cases, each a process with a name of its own. Those whose pages
are looked at say when they are ready, so nothing here depends on timing.
"""

from collections import Counter

import pytest

from harness import ROOT
from harness.vm import ARM64, X86_64, Config

PRELUDE = """
    swapoff /dev/vda 2>/dev/null || true; umount /dev/vda 2>/dev/null || true
    echo 'name=$1; shift; ln -s /build/tests/programs/page_cases $name; exec ./$name "$@"' >case
    echo 'mkfifo $1.ready; sh case "$@"=$1.ready & read -r _ <$1.ready; echo $! >>pids' >stay
"""
GUESTS = [
    Config(
        architecture,
        memory_mib=1024,  # below 512 MiB of usable memory, the kernel leaves huge pages off
        numa_nodes=2,  # CPU 0 is on node 0, and CPU 1 on node 1
        disk_mib=48,
        modules=("ext4",),
        kernel_arguments=("numa_balancing=disable", "transparent_hugepage=madvise"),
        prelude=PRELUDE,
    )
    for architecture in (ARM64, X86_64)
]
FAULTS = "memgazer faults --format json"
PAGES, PAGE_BYTES, REGION = 2048, 4096, "0x200000000"
BYTES, HUGE_PAGES = PAGES * PAGE_BYTES, PAGES // 512


def causes(report: dict, name: str, function: str, key: str = "count") -> Counter:
    """Of the faults in the region."""
    found = Counter()
    for row in report["tables"]["fault_sites"]:
        if row["name"] == name and row["stack"] and row["stack"][0]["function"] == function:
            found[row["cause"]] += row[key]
    return +found


def region(report: dict, name: str) -> dict:
    """A spinner is read now with one protection and now with another, and each has its row."""
    rows = [row for row in report["tables"]["residency"] if (row["name"], row["address"]) == (name, REGION)]
    return max(rows, key=lambda row: row["working_set_bytes"] or 0)


def findings(report: dict, kind: str) -> list[dict]:
    return [finding for finding in report["findings"] if finding["id"] == kind]


def blames_the_read(finding: dict) -> bool:
    frame = finding["stack"][0]
    lines = (ROOT / "tests/programs/page_cases.c").read_text().splitlines()
    return frame["function"] == "read_pages" and "(void)((volatile char *)REGION)" in lines[frame["line"] - 1]


# Without swap


@pytest.fixture(scope="module")
def run_and_truth(guest):
    return guest.run(f"""
        mke2fs -b {PAGE_BYTES} /dev/vda >&2; mkdir -p /tmp/disk; mount -t ext4 /dev/vda /tmp/disk
        dd if=/dev/zero of=/tmp/disk/data bs={BYTES} count=1 >&2
        umount /tmp/disk; mount -t ext4 /dev/vda /tmp/disk
        {FAULTS} --pages -- wait4_report truth sh -ec '
            sh case plain {PAGES} anon write anon read anon write
            sh case forked {PAGES} anon write fork write
            sh case reader {PAGES} anon write fork read
            sh case fresh {PAGES} anon fork write
            sh case huge {PAGES} huge write
            sh case cold {PAGES} file=/tmp/disk/data read
            sh case warm {PAGES} file=/tmp/disk/data read' | tr -d '\\n'
        echo; cat truth""").json_lines


@pytest.fixture(scope="module")
def run(run_and_truth):
    return run_and_truth[0]


def test_the_faults_are_those_of_wait4(run_and_truth):
    report, truth = run_and_truth
    timed = report["totals"]["timed_faults"]
    assert timed == pytest.approx(truth["minor_faults"] + truth["major_faults"], rel=0.01)
    assert report["totals"]["major_faults"] == truth["major_faults"]
    assert not any(report["lost"].values())


def test_each_function_has_its_faults_its_mapping_and_a_complete_stack(run):
    assert causes(run, "plain", "write_pages") == {"first_touch": 2 * PAGES}
    assert causes(run, "plain", "read_pages") == {"first_touch": PAGES}
    for row in run["tables"]["fault_sites"]:
        if row["name"] == "plain" and row["count"] >= PAGES:
            functions = [frame["function"] for frame in row["stack"]]
            assert (functions[1:3], functions[-1], row["stack_complete"]) == (
                ["do_step", "main"],
                "_start",
                True,
            )
            assert row["mapping"].startswith("[anonymous] from map")
            assert row["total_ns"] > 0


def test_faults_in_the_loader_and_the_c_library_have_complete_stacks_too(run):
    rows = [row for row in run["tables"]["fault_sites"] if row["name"] == "plain" and row["stack"]]
    rows = [row for row in rows if ".so" in (row["stack"][0]["module"] or "")]
    cut = [row for row in rows if not row["stack_complete"]]
    assert len(cut) < len(rows) / 10, [row["stack"] for row in cut]


def test_only_x86_tells_reads_from_writes(guest, run):
    (row,) = [row for row in run["tables"]["fault_causes"] if row["cause"] == "file_read"]
    assert (row["reads"], row["writes"]) == (
        (PAGES, 0) if guest.config.architecture is X86_64 else (None, None)
    )


def test_a_childs_writes_are_copies_only_of_pages_that_its_parent_had(run):
    assert causes(run, "forked", "write_pages") == {"first_touch": PAGES, "copy_on_write": PAGES}
    assert causes(run, "fresh", "write_pages") == {"first_touch": PAGES}
    (finding,) = findings(run, "fault-fork-copy")
    assert "forked" in finding["text"]


def test_a_childs_reads_fault_only_where_the_cpu_cannot_mark_a_page_as_accessed(guest, run):
    is_armv8_0 = guest.config.architecture is ARM64
    assert causes(run, "reader", "read_pages") == ({"other": PAGES} if is_armv8_0 else {})


def test_a_huge_page_takes_one_fault_and_one_allocation_of_its_order(run):
    assert causes(run, "huge", "write_pages") == {"huge_page": HUGE_PAGES}
    orders = {row["order"]: row for row in run["tables"]["page_orders"]}
    assert (orders[9]["size_bytes"], orders[9]["allocations"]) == (2**21, HUGE_PAGES)
    assert 7 * PAGES < orders[0]["allocations"] < 8 * PAGES  # six regions of writes, and the file


def test_a_file_is_read_from_the_disk_once_and_then_found_in_the_cache(run):
    assert causes(run, "cold", "read_pages") == causes(run, "cold", "read_pages", "major_count")
    assert causes(run, "cold", "read_pages") == {"file_read": PAGES}
    assert causes(run, "warm", "read_pages") == {"file_cached": PAGES // 16}  # each maps 16 pages
    assert not causes(run, "warm", "read_pages", "major_count")
    (finding,) = findings(run, "fault-major")
    assert "/tmp/disk/data" in finding["text"] and blames_the_read(finding)


# With swap

SWAPPED = 512  # pages
SWAPPED_BYTES = SWAPPED * PAGE_BYTES


@pytest.fixture(scope="module")
def swapping(guest):
    """Pages that have been written to swap stay in the swap cache until their cgroup is pressed once more."""
    out = f"{SWAPPED} 'run=sh move pressed' anon write evict 'run=sh move .; sh press'"
    return guest.run(f"""
        mkswap /dev/vda >&2; swapon /dev/vda; echo 0 >/proc/sys/vm/page-cluster
        echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p /sys/fs/cgroup/pressed
        echo 'for pid in $(cat self) $PPID; do echo $pid >/sys/fs/cgroup/$1/cgroup.procs; done' >move
        sed -i '1i echo $$ >self' case
        echo 'cd /sys/fs/cgroup/pressed; for _ in $(seq 5); do echo 64M >memory.reclaim
            grep -q "^swapcached 0" memory.stat && break; done 2>/dev/null; true' >press
        cat >cases <<'END'
            sh case disk {out} read
            sh case cache {out} fetch read
            sh stay absent {out} ready
END
        {FAULTS} -- sh -e cases""").json


def test_pages_come_back_from_swap_on_disk_or_in_its_cache(swapping):
    for name in ("disk", "cache"):
        assert causes(swapping, name, "write_pages") == {"first_touch": SWAPPED}
        assert causes(swapping, name, "read_pages") == {"swap_in": SWAPPED}
    assert causes(swapping, "disk", "read_pages", "major_count") == {"swap_in": SWAPPED}
    assert causes(swapping, "cache", "read_pages", "major_count")["swap_in"] < SWAPPED / 2
    assert any("disk" in each["text"] and blames_the_read(each) for each in findings(swapping, "fault-swap"))


def test_a_mapping_in_swap_is_not_resident(swapping):
    row = region(swapping, "absent")
    assert (row["resident_bytes"], row["swap_bytes"], row["huge_share"]) == (0, SWAPPED_BYTES, None)


def test_swap_is_in_the_memory_of_its_process(swapping):
    rows = [row for row in swapping["tables"]["memory"] if row["name"] == "absent"]
    assert SWAPPED_BYTES <= rows[-1]["swap_bytes"] < 1.25 * SWAPPED_BYTES, str(rows)
    assert rows[-1]["anonymous_bytes"] < SWAPPED_BYTES / 4


# Processes that were there before


def attach(guest, steps: str, flags: str = "") -> tuple[dict, dict]:
    """The report and the region. One process at a time: the budget for readings buys little in a guest."""
    report = guest.run(f"sh stay old {PAGES} {steps}; {FAULTS} {flags} -p $(cat pids) -- sleep 0.5").json
    return report, region(report, "old")


def test_memory_on_the_other_node_is_found(guest):
    report, row = attach(guest, "cpu=1 huge write cpu=0 ready")
    expected = {"resident_bytes": BYTES, "node0_share": 0, "node1_share": 1, "huge_share": 1}
    assert expected.items() <= row.items()
    (finding,) = findings(report, "numa-remote")
    assert "node 0" in finding["text"] and REGION in finding["text"]


def test_local_memory_is_no_finding_and_its_working_set_is_the_part_in_use(guest):
    report, row = attach(guest, "cpu=1 anon write spin", "--working-set")
    assert (row["node1_share"], row["huge_share"]) == (1, 0)
    assert not findings(report, "numa-remote")
    assert row["working_set_bytes"] == BYTES // 4
    assert set(causes(report, "old", "write_pages")) <= {"other"}  # arm64 faults to mark the pages again


def test_a_process_on_both_nodes_is_no_finding(guest):
    report, row = attach(guest, "cpu=1 anon write cpu=0 thread=1 ready")
    assert row["node1_share"] == 1
    assert not findings(report, "numa-remote")
