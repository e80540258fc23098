"""`sched` and `offcpu` on the whole system, kernel threads, NUMA nodes and a disk, on each kernel."""

import pytest

from harness.stacks import functions
from harness.vm import ARM64, X86_64, Config
from harness.waits import accounted_ns, class_of, life_ns, thread, waits_in

GUESTS = [
    Config(ARM64, cpus=4, numa_nodes=2, disk_mib=32, prelude="export MEMGAZER_DEBUG=1"),
    Config(X86_64, later_kernel=True, prelude="export MEMGAZER_DEBUG=1"),
]


def test_with_no_target_every_thread_of_the_system_is_accounted_for(guest):
    guest_script = (
        "wait_cases stuck >/dev/null & sleep 0.3; "
        "memgazer record --collect sched,offcpu -a -d 1; memgazer report --format json"
    )
    report = guest.run(guest_script).json
    rows = report["tables"]["sched"]
    assert len(rows) > 20
    for row in rows:
        assert accounted_ns(row) == pytest.approx(life_ns(report, row), rel=0.02), row
    assert class_of(report, "stuck") == "sleep" and functions(waits_in(report, "stuck")[0])[-1] == "_start"
    assert class_of(report, "smpboot_thread_fn") == "idle"
    assert guest.run("memgazer sched --format json 0.1").json["run"]["target"] == "the whole system"


def test_kernel_threads_are_chosen_by_a_name_with_a_slash(guest):
    one, every = (
        guest.run(f"memgazer sched --format json -n '{name}' 0.1").json
        for name in ("ksoftirqd/1", "ksoftirqd/*")
    )
    assert [row["name"] for row in one["tables"]["sched"]] == ["ksoftirqd/1"]
    assert sorted(row["name"] for row in every["tables"]["sched"]) == [
        f"ksoftirqd/{cpu}" for cpu in range(guest.config.cpus)
    ]


def test_moves_between_nodes_are_told_from_those_within_one(guest):
    for cpu in range(1, min(guest.config.cpus, 3)):
        row = thread(
            guest.run(f"taskset 1 memgazer sched --format json -- wait_cases moves {cpu}").json, "wait_cases"
        )
        assert (row["migrations"], row["node_migrations"]) == (40, 40 if cpu == 2 else 0)


def test_a_plain_record_loads_all_its_programs_and_finds_the_objects_of_accesses(guest):
    script = (
        "memgazer record -- memgazer workload chase --size 4M --passes 60 >&2; memgazer report --format json"
    )
    report = guest.run(script).json
    assert {"data", "faults", "sched"} <= set(report["run"]["collectors"].split(","))
    assert sum(row["share"] for row in report["tables"]["time_breakdown"]) == pytest.approx(1)
    assert report["totals"]["unclassed_share"] < 0.5 and report["tables"]["data_objects"]


def test_waits_have_their_classes(guest):
    report = guest.run("memgazer offcpu --format json -- wait_cases classes").json
    assert [class_of(report, name) for name in ("in_pipe", "for_child", "for_thread", "nap")] == [
        "poll",
        "child",
        "child",
        "sleep",
    ]
    if guest.config.disk_mib:
        mount = "mke2fs /dev/vda >&2; mkdir disk; mount -t ext4 /dev/vda disk"
        report = guest.run(
            f"{mount}; memgazer offcpu --format json -- wait_cases disk disk/file; umount disk"
        ).json
        assert (class_of(report, "write_through"), class_of(report, "fault_in")) == ("disk", "page_fault")
        assert any(
            "virtio" in (row["waker"] or "") or "BLOCK" in (row["waker"] or "")
            for row in waits_in(report, "fault_in")
        )
