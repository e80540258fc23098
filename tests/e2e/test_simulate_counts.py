"""The simulator's counts, against Cachegrind and against walks whose answer is known."""

import os
import platform
from pathlib import Path

import pytest

from bench.cachegrind import cachegrind_counts, simulated_counts
from bench.programs import PROGRAMS

pytestmark = pytest.mark.needs_valgrind

PAGE = os.sysconf("SC_PAGESIZE")
GEOMETRY = [
    *("--l1d", "48K,12,64", "--l2", "256K,8,64", "--llc", "1984K,16,64"),  # the LLC has 1,984 sets
    *("--dtlb", "64,4", "--stlb", "1536,12"),
]
LEVELS = ["l1d_load_misses", "l2_load_misses", "llc_load_misses"]
TLB_LEVELS = ["dtlb_l1_load_misses", "dtlb_load_misses"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_misses_agree_with_cachegrind(memgazer, name):
    command, llc_bytes = PROGRAMS[name](memgazer.folder, 0.1), 32 << 20
    theirs = cachegrind_counts(command, llc_bytes, memgazer.folder)
    assert simulated_counts(memgazer.path, command, llc_bytes) == pytest.approx(theirs, rel=0.02)


def per_round(memgazer, command, *flags) -> dict[str, float]:
    """What one more round adds. ROUNDS stands for their number; both runs start up and end alike."""
    few, many = (
        memgazer.json(
            "stat",
            "--simulate",
            *GEOMETRY,
            *flags,
            "--",
            *(rounds if word == "ROUNDS" else word for word in command),
        )["totals"]
        for rounds in (11, 19)
    )
    return {key: (many[key] - value) / 8 for key, value in few.items() if isinstance(value, int)}


def walk(memgazer, places: int, stride: int, *more, prefetch="off") -> dict[str, float]:
    command = [memgazer.program("load_rounds"), places, stride, "ROUNDS", *more]
    return per_round(memgazer, command, "--prefetch", prefetch)


# With LRU, a cyclic walk misses a level either never, if it fits, or always.
@pytest.mark.parametrize(
    ("pages", "misses"), [(64, [0, 0]), (80, [80, 0]), (1536, [1536, 0]), (1664, [1664, 1664])]
)
def test_tlb_misses_of_a_walk_over_pages(memgazer, pages, misses):
    counts = walk(memgazer, pages, PAGE)
    assert counts["dtlb_loads"] == pages
    assert [counts[level] for level in TLB_LEVELS] == misses


def test_five_pages_in_one_four_way_set_always_miss(memgazer):
    assert [walk(memgazer, 5, 16 * PAGE)[level] for level in TLB_LEVELS] == [5, 0]


@pytest.mark.parametrize(("kib", "levels_missed"), [(48, 0), (52, 1), (1984, 2), (2108, 3)])
def test_cache_misses_of_a_walk_over_lines(memgazer, kib, levels_missed):
    lines = kib * 16
    counts = walk(memgazer, lines, 64)
    assert counts["l1d_loads"] == lines
    assert [counts[level] for level in LEVELS] == [lines] * levels_missed + [0] * (3 - levels_missed)
    assert [counts["l2_loads"], counts["llc_loads"]] == [counts[level] for level in LEVELS[:2]]


def test_a_store_fills_the_caches_and_is_no_load(memgazer):
    counts = walk(memgazer, 4000, PAGE, "store")
    assert counts["l1d_loads"] == 4000
    assert [counts[level] for level in LEVELS + TLB_LEVELS] == [0] * 5


def test_the_prefetcher_hides_a_stream_from_the_last_level(memgazer):
    counts = walk(memgazer, 65536, 64, prefetch="on")
    assert counts["l1d_load_misses"] == 65536
    assert counts["llc_load_misses"] < 65536 / 1000


def test_instructions_of_a_known_loop(memgazer):
    few, many = (
        memgazer.json("stat", "--simulate", "--", memgazer.program("instruction_loop"), count)["totals"][
            "instructions"
        ]
        for count in (10_000_000, 50_000_000)
    )
    assert many - few == pytest.approx(40_000_000, abs=100)


@pytest.mark.skipif(
    platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text(), reason="needs AVX2"
)
def test_a_masked_load_counts_only_its_chosen_lanes(memgazer):
    assert per_round(memgazer, [memgazer.program("odd_code"), "masked", "ROUNDS"])["l1d_loads"] == 3


def test_every_number_says_where_it_came_from(memgazer):
    report = memgazer.json("stat", "--simulate", "--l1d", "48K,12,64", "--", "true")
    sources = report["sources"]
    assert sources["l1d_load_misses"]["kind"] == "simulated"
    assert sources["l1d_load_misses"]["event"] == "L1D of 48 KiB, 12-way, 64-byte lines"
    assert "assumed" in sources["dtlb_load_misses"]["event"]
    for name in ["cpu_ns", "cycles", "minor_faults", "context_switches", "pages_allocated", "peak_rss_bytes"]:
        assert report["totals"][name] is None
        assert "Valgrind" in sources[name]["reason"] and "--simulate" in sources[name]["remedy"]


def test_one_core_gives_the_same_counts(memgazer):
    command = ["stat", "--simulate", "--", memgazer.program("load_rounds"), 50_000, 192, 40]
    core = {min(os.sched_getaffinity(0))}
    pinned = memgazer.json(*command, preexec_fn=lambda: os.sched_setaffinity(0, core))["totals"]
    free = memgazer.json(*command)["totals"]
    assert pinned["l1d_load_misses"] >= 2_000_000
    assert [pinned[level] for level in LEVELS] == pytest.approx([free[level] for level in LEVELS], abs=20)
