"""`faults` against `perf record` with stacks, on 262,144 faults: slowdown, size, losses and the report."""

import json
import os
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.measure import (
    MEMGAZER,
    Command,
    Context,
    Row,
    built_program,
    format_bytes,
    format_seconds,
    paired,
    run,
    usage,
)

PAGES, ROUNDS = 4096, 64
FAULTS = PAGES * ROUNDS
PERF = ["perf", "record", "-q", "-e", "page-faults", "-c1", "-d", "--call-graph", "dwarf"]


def loop(rounds: int = ROUNDS) -> Command:
    return [built_program("fault_rounds"), str(PAGES), str(rounds), "timed"]


def loop_seconds(*prefix: str | Path) -> float:
    return int(run([*prefix, *loop()])) / 1e9


def record(path: Path) -> Command:
    return [MEMGAZER, "record", "--collect", "faults", "-o", path, "--"]


def slowdown(context: Context, ours: Path, theirs: Path) -> Row:
    watched = paired(lambda: loop_seconds(*record(ours)), loop_seconds, context.pairs_or(21))
    peer = paired(lambda: loop_seconds(*PERF, "-o", theirs, "--"), loop_seconds, 6, warm_up=False)
    return Row(
        f"`faults`, slowdown of a loop of 262,144 faults (bare: {format_seconds(watched.peer_median)})",
        f"`perf record` with stacks, {peer.ratio:.2f} times",
        f"{watched.ratio:.2f} times",
        "at most 1.4",
        watched.ratio.median <= 1.4,
    )


def losses(ours: Path, theirs: Path) -> Row:
    report = json.loads(run([MEMGAZER, "report", ours, "--format", "json"]))
    lost = sum(report["lost"].values()) + max(0, FAULTS - report["totals"]["timed_faults"])
    samples = re.search(r"SAMPLE events: +(\d+)", run(["perf", "report", "--stats", "-i", theirs]))
    peer = f"{max(0, 1 - int(samples[1]) / FAULTS):.0%}" if samples else "unknown"
    return Row("`faults`, faults lost", peer, str(lost), "none", lost == 0)


def report_cost(ours: Path, theirs: Path) -> Row:
    costs = [usage([MEMGAZER, "report", ours]) for _ in range(5)]
    seconds, peak = statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs)
    peer = usage(["perf", "report", "--stdio", "-i", theirs])
    return Row(
        "`faults`, report",
        f"{format_seconds(peer.seconds)}, {format_bytes(peer.peak_bytes)}",
        f"{format_seconds(seconds)}, {format_bytes(peak)}",
        "at most 0.2 s and 50 MB",
        seconds <= 0.2 and peak <= 50e6,
    )


def growth(path: Path) -> Row:
    def sizes(rounds: int) -> str:
        peak = usage([*record(path), *loop(rounds)]).peak_bytes
        return f"{format_bytes(path.stat().st_size)}, {format_bytes(peak)}"

    return Row(
        "`faults`, recording and memory at ten times the faults",
        f"at once, {sizes(ROUNDS)}",
        sizes(10 * ROUNDS),
    )


def measure(context: Context) -> Iterator[Row]:
    ours, theirs = context.folder / "faults.gaze", context.folder / "perf.data"
    yield slowdown(context, ours, theirs)
    size = os.path.getsize(ours)
    yield Row(
        "`faults`, recording",
        format_bytes(os.path.getsize(theirs)),
        format_bytes(size),
        "at most 2 MB",
        size <= 2e6,
    )
    yield losses(ours, theirs)
    yield report_cost(ours, theirs)
    yield growth(ours)
