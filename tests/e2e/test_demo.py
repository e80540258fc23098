"""`memgazer demo` on this machine. tests/unit/demo_test.c has the cases for its wording."""

import shlex

import pytest

from harness import machine

pytestmark = pytest.mark.skipif(
    bool(machine.lacks_pmu() and machine.lacks_valgrind()), reason="there is neither a PMU nor Valgrind"
)


def test_the_orders_differ_as_cache_lines_and_pages_say_they_must(memgazer):
    report = memgazer.json("demo")
    sequential, stride, random = rows = report["tables"]["patterns"]
    assert [row["pattern"] for row in rows] == ["sequential", "stride", "random"]
    assert random["slowdown"] == pytest.approx(random["access_ns"] / sequential["access_ns"])
    assert random["l1d_misses_per_access"] > 2 * sequential["l1d_misses_per_access"]
    if report["sources"]["patterns.l1d_load_misses"]["kind"] == "simulated":
        assert sequential["l1d_misses_per_access"] == pytest.approx(8 / 64, rel=0.02)
        assert stride["l1d_misses_per_access"] == pytest.approx(1, rel=0.02)
        assert random["dtlb_misses_per_access"] > 10 * stride["dtlb_misses_per_access"]


def test_without_root_it_fits_80_columns_and_ends_with_a_command_that_works(unprivileged):
    *lines, command = unprivileged.run("demo", "--size", "8M").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert any("first-level" in line for line in lines)
    assert "faults" in unprivileged.run_other(*shlex.split(command)).stderr


def test_a_size_too_small_to_show_anything_is_refused(memgazer):
    assert "at least 4K" in memgazer.run("demo", "--size", "8", status=2).stderr
