"""heaptrack as the oracle and the peer of `heap`. Tests and benchmarks share it."""

from pathlib import Path

from bench.measure import Command, run
from bench.programs import PROGRAMS


def heaptrack(folder: Path) -> list[str]:
    return ["heaptrack", "--output", str(folder / "heaptrack")]


def heaptrack_totals(command: Command, folder: Path) -> tuple[int, int]:
    """Allocations and bytes, from its histogram of sizes."""
    run([*heaptrack(folder), *command])
    [recording] = folder.glob("heaptrack.*")
    run(["heaptrack_print", "--print-histogram", folder / "sizes", recording])
    sizes = [tuple(map(int, line.split())) for line in (folder / "sizes").read_text().splitlines()]
    return sum(count for _, count in sizes), sum(size * count for size, count in sizes)


def allocating_program(name: str, folder: Path, scale: float) -> list[str]:
    """To be run with ENVIRONMENT, which python3 would ignore with -I."""
    return [word for word in PROGRAMS[name](folder, scale) if word != "-I"]


ENVIRONMENT = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "1"}
