"""How much `stat` slows the four programs, start-up aside.

The slowdown is below most machines' noise. So a bare-against-bare control shows that noise, and the target is
judged by the cost of one event, taken from loops that do nothing else, times each program's events.
"""

import json
import statistics
from collections.abc import Iterator
from functools import partial

from bench.cases.stat_switches import switch_pairs
from bench.measure import MEMGAZER, Command, Context, Pairs, Row, built_program, format_seconds, paired, run
from bench.programs import PROGRAMS

STAT = [MEMGAZER, "stat", "--engine", "bpf"]
FAULT_PAGES, FAULT_ROUNDS = 4096, 32
TARGET = 0.02


def inner_seconds(context: Context, prefix: Command, command: Command) -> float:
    """The command is timed by its own parent, which leaves memgazer's start and report out."""
    report = context.folder / "usage.json"
    run([*prefix, built_program("wait4_report"), report, *command])
    return float(json.loads(report.read_text())["elapsed_ns"]) / 1e9


def against_bare(context: Context, prefix: Command, command: Command) -> Pairs:
    bare = partial(inner_seconds, context, [], command)
    return paired(partial(inner_seconds, context, prefix, command), bare, context.pairs_or(15))


def added_seconds(pairs: Pairs) -> float:
    return statistics.median(ours - bare for ours, bare in zip(pairs.subject, pairs.peer, strict=True))


def measure(context: Context) -> Iterator[Row]:
    fault_loop = [str(built_program("fault_rounds")), str(FAULT_PAGES), str(FAULT_ROUNDS)]
    fault_pairs = against_bare(context, [*STAT, "--"], fault_loop)
    faults_in_loop = FAULT_PAGES * FAULT_ROUNDS
    fault_s = added_seconds(fault_pairs) / faults_in_loop
    yield Row(
        "`stat`, cost of a fault with its page's allocation and release",
        f"bare, {format_seconds(fault_pairs.peer_median / faults_in_loop)}",
        f"{format_seconds(fault_s)} more: {fault_pairs.ratio} times",
    )
    ping_pong = switch_pairs(context, context.pairs_or(11))
    switch_s = added_seconds(ping_pong)
    yield Row(
        "`stat`, cost of a context switch",
        f"bare, {format_seconds(ping_pong.peer_median)}",
        f"{format_seconds(switch_s)} more: {ping_pong.ratio} times",
    )
    for name, prepare in PROGRAMS.items():
        yield measure_program(context, name, prepare(context.folder, 1), fault_s, switch_s)


def measure_program(context: Context, name: str, command: Command, fault_s: float, switch_s: float) -> Row:
    totals = json.loads(run([*STAT, "--format", "json", "--", *command]))["totals"]
    # File writes allocate pages without a fault; each is charged as if it had one.
    pages = max(totals["minor_faults"] + totals["major_faults"], totals["pages_allocated"])
    switches = totals["context_switches"]
    pairs = against_bare(context, [*STAT, "--"], command)
    control = against_bare(context, [], command)
    share = (pages * max(fault_s, 0) + switches * max(switch_s, 0)) / pairs.peer_median
    return Row(
        f"`stat` on {name}, start-up aside",
        f"bare, {format_seconds(pairs.peer_median)}; bare against bare {control.ratio}",
        f"{pairs.ratio} times; computed from {pages:,} pages and {switches:,} switches: {share:.2%} slower",
        f"at most {TARGET:.0%}",
        share <= TARGET and pairs.ratio.low <= 1 + TARGET,
    )
