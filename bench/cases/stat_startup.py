"""`stat -- true` from start to exit, against `perf stat`."""

import time
from collections.abc import Iterator

from bench.measure import MEMGAZER, Command, Context, Row, format_seconds, paired, wall_seconds

PAUSE_S = 0.2  # lets the kernel finish detaching the previous run's programs


def after_pause(command: Command) -> float:
    time.sleep(PAUSE_S)
    return wall_seconds(command)


def measure(context: Context) -> Iterator[Row]:
    pairs = paired(
        lambda: after_pause([MEMGAZER, "stat", "--engine", "bpf", "--", "true"]),
        lambda: after_pause(["perf", "stat", "--", "true"]),
        context.pairs_or(31),
    )
    yield Row(
        f"`stat -- true`, start to exit, {PAUSE_S} s between runs",
        f"`perf stat`, {format_seconds(pairs.peer_median)}",
        f"{format_seconds(pairs.subject_median)}: {pairs.ratio:.2f} times",
        "at most 1.5",
        pairs.ratio.median <= 1.5,
    )
