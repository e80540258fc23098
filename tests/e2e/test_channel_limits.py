"""What a program writes into its ring cannot grow memgazer without bound."""

import pytest

from harness.stacks import functions


@pytest.mark.parametrize(
    ("kind", "count", "is_noted"),
    [("places", 16_000, False), ("places", 17_000, True), ("files", 33_000, True)],
)
def test_endless_segments_of_code_are_dropped_with_a_note(memgazer, kind, count, is_noted):
    report = memgazer.json("heap", "--exact", "--", memgazer.program("segment_flood"), kind, count)
    assert ("segments of code" in " ".join(report["notes"])) == is_noted
    [row] = [row for row in report["tables"]["heap_sites"] if row["allocated_bytes"] == 4321]
    assert functions(row)[0] == "main"
