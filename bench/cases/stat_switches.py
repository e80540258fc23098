"""`stat -p` on a pipe ping-pong pinned to one CPU: the worst case for a hook at every context switch."""

import os
import subprocess
import time
from collections.abc import Iterator

from bench.measure import (
    MEMGAZER,
    BenchError,
    Context,
    Pairs,
    Row,
    built_program,
    format_seconds,
    paired,
    run,
)

ROUND_TRIPS = 50_000
SWITCHES = 2 * ROUND_TRIPS


def seconds_per_switch(context: Context, watched: bool) -> float:
    """The players wait at a gate, which a command opens: with `watched`, once memgazer has attached."""
    start, result = context.folder / "start", context.folder / "result"
    for fifo in (start, result):
        fifo.unlink(missing_ok=True)
        os.mkfifo(fifo)
    play = ["sh", "-c", 'echo >"$0" && cat "$1" >"$1.text"', str(start), str(result)]
    with subprocess.Popen([built_program("pipe_ping_pong"), str(ROUND_TRIPS), start, result]) as players:
        try:
            watch = [MEMGAZER, "stat", "--engine", "bpf", "-p", str(players.pid), "--"]
            run(watch + play if watched else play)
        except BenchError:
            players.kill()
            raise
    time.sleep(0.1)  # the hooks are gone before the next run
    return int(result.with_suffix(".text").read_text()) / 1e9 / SWITCHES


def switch_pairs(context: Context, count: int) -> Pairs:
    return paired(
        lambda: seconds_per_switch(context, True), lambda: seconds_per_switch(context, False), count
    )


def measure(context: Context) -> Iterator[Row]:
    pairs = switch_pairs(context, context.pairs_or(21))
    yield Row(
        "`stat -p` on a pipe ping-pong pinned to one CPU",
        f"bare, {format_seconds(pairs.peer_median)} a switch",
        f"{format_seconds(pairs.subject_median)}: {pairs.ratio} times",
        "at most 1.15",
        pairs.ratio.median <= 1.15,
    )
