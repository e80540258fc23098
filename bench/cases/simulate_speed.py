"""`stat --simulate` on the four programs, against Cachegrind with cache simulation."""

import os
import statistics
from collections.abc import Iterator
from functools import partial

from bench.cachegrind import cachegrind
from bench.measure import MEMGAZER, Command, Context, Row, format_seconds, paired, wall_seconds
from bench.programs import PROGRAMS

TARGET_SPEEDUP = 2.5


def compare(context: Context, prefix: Command, where: str, target: float | None) -> Iterator[Row]:
    """Both sides take this machine's caches; memgazer also simulates L2, the TLB and the prefetcher."""
    speedups = []
    for name, prepare in PROGRAMS.items():
        command = prepare(context.folder, 1)
        pairs = paired(
            partial(wall_seconds, [*prefix, MEMGAZER, "stat", "--simulate", "--", *command]),
            partial(wall_seconds, [*prefix, *cachegrind(os.devnull), *command]),
            context.pairs_or(6),
            warm_up=False,
        )
        bare_s = min(wall_seconds(command) for _ in range(3))
        speedups.append(pairs.speedup.median)
        yield Row(
            f"`stat --simulate` on {name}{where}, wall time (bare: {format_seconds(bare_s)})",
            f"Cachegrind, {format_seconds(pairs.peer_median)}",
            f"{format_seconds(pairs.subject_median)}: {pairs.speedup:.2f} times as fast",
        )
    mean = statistics.geometric_mean(speedups)
    yield Row(
        f"`stat --simulate`{where}, geometric mean of the four",
        "Cachegrind",
        f"{mean:.2f} times as fast",
        f"at least {target}" if target else "",
        mean >= target if target else None,
    )


def measure(context: Context) -> Iterator[Row]:
    return compare(context, [], "", TARGET_SPEEDUP)


def measure_one_core(context: Context) -> Iterator[Row]:
    return compare(context, ["taskset", "-c", str(min(os.sched_getaffinity(0)))], " on one core", None)
