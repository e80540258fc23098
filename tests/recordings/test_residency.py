"""The residency tables and the finding numa-remote, on recordings of machines that are not here."""

import pytest

from harness.recording import SECOND

MIB = 2**20
PROCESS = 1  # the id of the first


@pytest.fixture
def two_nodes(recording):
    """Process 42, whose one thread was seen on node 0."""
    recording.add("facts", key="residency.working_set", value=0)
    recording.add("nodes", id=0, cpus="0-3")
    recording.add("nodes", id=2, cpus="4-7")
    recording.process(42)
    recording.add("thread_nodes", process_id=PROCESS, tid=42, node=0)
    return recording


def add_mapping(recording, local_mib, remote_mib, **fields):
    size = (local_mib + remote_mib) * MIB
    row = {"process_id": PROCESS, "name": "", "permissions": "rw-p", "address": 0x7F0000000000, "read_ns": 5}
    row |= {"size_bytes": size, "resident_bytes": size, "swap_bytes": 0, "huge_bytes": 0} | fields
    mapping = recording.add("residency", **row)
    for node, mib in [(0, local_mib), (2, remote_mib)]:
        if mib:
            recording.add("residency_nodes", residency_id=mapping, node=node, bytes=mib * MIB)


def remote_findings(memgazer) -> list[dict]:
    return [finding for finding in memgazer.json("report")["findings"] if finding["id"] == "numa-remote"]


def test_shares_are_of_what_is_resident_and_null_if_nothing_is(memgazer, two_nodes):
    add_mapping(two_nodes, 0, 0, name="[heap]", swap_bytes=MIB)
    add_mapping(two_nodes, 30, 10, huge_bytes=20 * MIB, size_bytes=100 * MIB)
    rows = memgazer.json("report")["tables"]["residency"]
    keys = ["mapping", "address", "huge_share", "node0_share", "node2_share", "working_set_bytes"]
    assert [[row[key] for key in keys] for row in rows] == [
        ["[anonymous]", "0x7f0000000000", 0.5, 0.75, 0.25, None],
        ["[heap]", "0x7f0000000000", None, None, None, None],
    ]


@pytest.mark.parametrize(("local", "remote", "found"), [(89, 11, 1), (91, 9, 0), (1, 3, 0)])
def test_remote_memory_is_found_above_a_tenth_unless_it_is_tiny(memgazer, two_nodes, local, remote, found):
    add_mapping(two_nodes, local, remote)
    assert len(remote_findings(memgazer)) == found


def test_the_finding_names_the_node_the_share_and_the_largest_part(memgazer, two_nodes):
    add_mapping(two_nodes, 50, 10)
    add_mapping(two_nodes, 0, 40, name="[heap]", address=0x5000)
    (finding,) = remote_findings(memgazer)
    assert all(words in finding["text"] for words in ["pid 42", "node 0", "50.0%", "[heap] at 0x5000"])


@pytest.mark.parametrize(
    ("seen_on", "lived_ns", "found"),
    [(0, SECOND, 1), (2, SECOND, 0), (None, SECOND, 0), (None, SECOND // 100, 1)],
    ids=["same node", "other node", "never seen", "never seen and brief"],
)
def test_every_thread_that_matters_must_be_on_the_one_node(memgazer, two_nodes, seen_on, lived_ns, found):
    add_mapping(two_nodes, 50, 50)
    two_nodes.add("threads", process_id=PROCESS, tid=43, start_ns=0, end_ns=lived_ns)
    if seen_on is not None:
        two_nodes.add("thread_nodes", process_id=PROCESS, tid=43, node=seen_on)
    assert len(remote_findings(memgazer)) == found


def test_a_remote_library_is_no_finding(memgazer, two_nodes):
    add_mapping(two_nodes, 10, 0)
    add_mapping(two_nodes, 0, 20, name="/lib/libbig.so", permissions="r-xp")
    add_mapping(two_nodes, 0, 20, name="/lib/libbig.so", permissions="r--p")
    assert remote_findings(memgazer) == []


def test_memory_has_a_row_for_each_reading_and_an_unread_process_is_told_of(memgazer, two_nodes):
    parts = {"anonymous_bytes": 60 * MIB, "file_bytes": 3 * MIB, "shared_bytes": MIB, "swap_bytes": None}
    two_nodes.add("memory", interval_id=2, process_id=PROCESS, peak_bytes=64 * MIB, **parts)
    report = memgazer.json("report")
    whose = {"start_ns": SECOND, "end_ns": 2 * SECOND, "pid": 42, "name": "program"}
    assert report["tables"]["memory"] == [whose | parts | {"resident_bytes": 64 * MIB}]
    assert report["tables"]["residency"] == []
    assert "1 were never read" in report["sources"]["residency.resident_bytes"]["note"]


def test_text_shows_mappings_only_when_they_say_something(memgazer, two_nodes):
    add_mapping(two_nodes, 2, 0)
    assert "[anonymous]" not in memgazer.run("report").stdout
    add_mapping(two_nodes, 2, 0, swap_bytes=8 * MIB)
    assert "[anonymous]" in memgazer.run("report").stdout


def test_a_recording_without_residency_has_none_of_its_tables(memgazer, recording):
    recording.process(42)
    recording.database.execute("DROP TABLE residency")
    assert not {"memory", "residency", "working_set"} & set(memgazer.json("report")["tables"])
