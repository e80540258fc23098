"""`memgazer workload`. Word or link i holds i, so the checksum tells which ones a walk has loaded."""

import csv
import os
import re

import pytest

MIB = 2**20


def checksum(memgazer, *arguments) -> int:
    return int(memgazer.json("workload", *arguments)["run"]["checksum"], 16)


@pytest.mark.parametrize(
    ("arguments", "item_bytes"),
    [
        (["sequential"], 8),
        (["stride"], 8),
        (["stride", "--stride", "4K"], 8),
        (["stride", "--stride", "24"], 8),
        (["chase"], 64),
        (["pointer-chase", "--seed", "7", "--write"], 64),
    ],
)
def test_each_pass_loads_every_item_once(memgazer, arguments, item_bytes):
    items = 100_003 // item_bytes
    report = memgazer.json("workload", *arguments, "--size", "100003", "--passes", "3")
    assert report["run"]["size_bytes"] == items * item_bytes
    assert report["totals"]["accesses"] == 3 * items
    assert int(report["run"]["checksum"], 16) == 3 * sum(range(items))


@pytest.mark.parametrize("pattern", ["sequential", "stride"])
def test_a_later_pass_sees_what_an_earlier_one_wrote(memgazer, pattern):
    expected = sum(word + earlier_passes for word in range(1024) for earlier_passes in range(3))
    assert checksum(memgazer, pattern, "--size", "8K", "--passes", "3", "--write") == expected


def test_random_draws_evenly_and_as_its_seed_says(memgazer):
    first, again, other = (
        checksum(memgazer, "random", "--size", "3M", "--passes", "1", "--seed", seed) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert [first, other] == pytest.approx([sum(range(3 * MIB // 8))] * 2, rel=0.01)


def test_the_default_is_64_mib_and_the_time_is_per_access(memgazer):
    report = memgazer.json("workload", "sequential")
    totals = report["totals"]
    assert report["run"]["size_bytes"] == 64 * MIB
    assert totals["access_ns"] == pytest.approx(totals["walk_ns"] / totals["accesses"])


def test_without_passes_there_is_no_time_per_access(memgazer):
    report = memgazer.json("workload", "chase", "--size", "64", "--passes", "0")
    assert report["totals"]["access_ns"] is None
    assert report["sources"]["access_ns"]["kind"] == "unavailable"


def test_text_and_csv_give_the_time_per_access(memgazer):
    arguments = ["workload", "random", "--size", "8K", "--passes", "2"]
    assert re.search(r"time per access +[\d.]+ [num]?s", memgazer.run(*arguments).stdout)
    (row,) = csv.DictReader(memgazer.run(*arguments, "--format", "csv").stdout.splitlines())
    assert row["accesses"] == "2048"
    assert float(row["access_ns"]) > 0


def faults_and_report(memgazer, switch: str) -> tuple[int, dict]:
    walk = [memgazer.path, "workload", "sequential", "--size", "32M", "--format", "json"]
    report = memgazer.run_other(memgazer.program("wait4_report"), "usage", *walk, "--huge-pages", switch).json
    return memgazer.run_other("cat", "usage").json["minor_faults"], report


def test_without_huge_pages_every_page_faults(memgazer):
    faults, report = faults_and_report(memgazer, "off")
    assert faults >= 32 * MIB // os.sysconf("SC_PAGESIZE")
    assert report["totals"]["huge_page_bytes"] < 32 * MIB
    assert not report["findings"]


def test_huge_pages_save_the_faults_or_their_absence_is_reported(memgazer):
    faults, report = faults_and_report(memgazer, "on")
    if report["totals"]["huge_page_bytes"] >= 32 * MIB:
        assert faults < 2000
        assert not report["findings"]
    else:
        assert [finding["id"] for finding in report["findings"]] == ["huge-pages-refused"]


@pytest.mark.needs_valgrind
@pytest.mark.parametrize(
    ("pattern", "misses_per_access"),
    [("sequential", 1 / 8), ("stride", 1), ("random", 1 - 32 / 1024), ("chase", 1)],
)
def test_cachegrind_sees_one_load_for_each_access_and_the_misses_that_must_be(
    memgazer, pattern, misses_per_access
):
    def reads_and_misses(passes: int) -> list[int]:
        tool = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--D1=32768,8,64", "--LL=8388608,16,64"]
        walk = [memgazer.path, "workload", pattern, "--size", "1M", "--passes", passes]
        summary = memgazer.run_other(*tool, *walk).stderr.replace(",", "")
        return [int(re.search(rf"{label}:.*\( *(\d+) rd", summary)[1]) for label in ("D +refs", "D1 +misses")]

    accesses = 40 * MIB // (64 if pattern == "chase" else 8)
    reads, misses = (
        more - less for more, less in zip(reads_and_misses(41), reads_and_misses(1), strict=True)
    )
    assert reads == pytest.approx(accesses, rel=0.01)
    assert misses == pytest.approx(accesses * misses_per_access, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a pattern"),
        (["zigzag"], "no pattern 'zigzag'"),
        (["random", "chase"], "one pattern"),
        (["random", "--size", "0"], "'0'"),
        (["chase", "--size", "63"], "at least 64 bytes"),
        (["stride", "--stride", "12"], "multiple of 8"),
        (["stride", "--stride", "2M", "--size", "1M"], "at most the size"),
        (["random", "--stride", "64"], "only to the stride pattern"),
        (["random", "--passes", "-1"], "'-1'"),
        (["random", "--passes", str(2**62)], "fewer"),
        (["random", "--huge-pages", "maybe"], "neither on nor off"),
    ],
)
def test_wrong_usage_is_explained(memgazer, arguments, message):
    assert message in memgazer.run("workload", *arguments, status=2).stderr


def test_more_than_the_machine_has_is_refused(memgazer):
    assert "smaller --size" in memgazer.run("workload", "random", "--size", "900000G", status=1).stderr
