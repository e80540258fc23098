"""What uprobes add to each call of the allocator, and how long they take to come and go."""

import subprocess
from collections.abc import Iterator
from functools import partial

from bench.measure import (
    MEMGAZER,
    Command,
    Context,
    Row,
    attach_and_detach_seconds,
    built_program,
    estimate,
    format_seconds,
    paired,
    wall_seconds,
)

BLOCKS = 200_000
LIMIT_S = 0.5


def loop_seconds(prefix: Command) -> float:
    """A run with no blocks is taken off, so that neither start-up nor the report counts."""
    busy, idle = (wall_seconds([*prefix, built_program("heap_threads"), "1", str(n)]) for n in (BLOCKS, 0))
    return busy - idle


def cost_per_call(context: Context, flags: list[str]) -> Row:
    heap = [MEMGAZER, "heap", "--engine", "uprobes", *flags, "--"]
    pairs = paired(partial(loop_seconds, heap), partial(loop_seconds, []), context.pairs_or(9))
    added = estimate(
        [(ours - bare) * 1e6 / (2 * BLOCKS) for ours, bare in zip(pairs.subject, pairs.peer, strict=True)]
    )
    return Row(
        f"`{' '.join(['heap', *flags])}` by uprobes, added to each malloc or free",
        "bare run",
        f"{added:.2f} µs",
    )


def coming_and_going(context: Context, style: str) -> Iterator[Row]:
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target:
        heap = ["env", f"MEMGAZER_UPROBES={style}", MEMGAZER, "heap", "-o", "/dev/null"]
        attaching = [*heap, "-p", str(target.pid), "--"]
        times = [attach_and_detach_seconds(attaching) for _ in range(context.pairs_or(9))]
    for what, values in zip(
        ("start until attached", "detach, report and exit"), zip(*times, strict=True), strict=True
    ):
        median = estimate(values).median
        yield Row(
            f"`heap -p`, {style} uprobes: {what}", "", format_seconds(median), "under 0.5 s", median < LIMIT_S
        )


def measure(context: Context) -> Iterator[Row]:
    yield cost_per_call(context, [])
    yield cost_per_call(context, ["--exact"])
    for style in ("multi", "single"):
        yield from coming_and_going(context, style)
