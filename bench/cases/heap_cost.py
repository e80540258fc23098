"""The time that `heap` adds to a program, against heaptrack's."""

import statistics
from collections.abc import Iterator

from bench.heaptrack import ENVIRONMENT, allocating_program, heaptrack
from bench.measure import (
    MEMGAZER,
    Command,
    Context,
    Row,
    built_program,
    estimate,
    format_seconds,
    wall_seconds,
)

MODES: dict[str, tuple[list[str], float]] = {"`heap`": ([], 0.25), "`heap --exact`": (["--exact"], 1.0)}


def added_seconds(
    tools: dict[str, Command], command: Command, rounds: int
) -> tuple[float, dict[str, list[float]]]:
    """The bare time, and what each tool adds in each round. The rounds start with each in turn."""
    setting = ["env", *(f"{name}={value}" for name, value in ENVIRONMENT.items())]
    order = ["bare", *tools]
    times: dict[str, list[float]] = {name: [] for name in order}
    for _ in range(rounds):
        for name in order:
            times[name].append(wall_seconds([*setting, *tools.get(name, []), *command]))
        order.append(order.pop(0))
    bare = times.pop("bare")
    return statistics.median(bare), {
        name: [with_tool - alone for with_tool, alone in zip(each, bare, strict=True)]
        for name, each in times.items()
    }


def measure(context: Context) -> Iterator[Row]:
    """Each time is from start to exit: memgazer's takes in its report, and heaptrack's does not."""
    programs: dict[str, Command] = {
        name: allocating_program(name, context.folder, 1) for name in ("sqlite3", "python3")
    }
    programs["eight threads"] = [built_program("heap_threads"), "8", "500000"]
    tools: dict[str, Command] = {mode: [MEMGAZER, "heap", *flags, "--"] for mode, (flags, _) in MODES.items()}
    tools["heaptrack"] = heaptrack(context.folder)
    for name, command in programs.items():
        bare_s, added = added_seconds(tools, command, context.pairs_or(8))
        for mode, (_, target) in MODES.items():
            ratio = estimate(
                [ours / theirs for ours, theirs in zip(added[mode], added["heaptrack"], strict=True)]
            )
            yield Row(
                f"{mode} on {name}, added time (bare: {format_seconds(bare_s)})",
                f"heaptrack, {format_seconds(statistics.median(added['heaptrack']))}",
                f"{format_seconds(statistics.median(added[mode]))}: {ratio:.2f} times",
                f"at most {target}",
                ratio.median <= target,
            )
