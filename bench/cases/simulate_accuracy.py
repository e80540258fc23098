"""The simulator's counts on the four programs, against Cachegrind's."""

from collections.abc import Iterator

from bench.cachegrind import cachegrind_counts, simulated_counts
from bench.measure import MEMGAZER, Context, Row
from bench.programs import PROGRAMS

SCALE = 0.2
LLC_MIB = (2, 32)
MISSES = {"l1d_load_misses": "L1D", "llc_load_misses": "LLC"}


def measure(context: Context) -> Iterator[Row]:
    for name, prepare in PROGRAMS.items():
        command = prepare(context.folder, SCALE)
        for mib in LLC_MIB:
            theirs = cachegrind_counts(command, mib << 20, context.folder)
            ours = simulated_counts(MEMGAZER, command, mib << 20)
            errors = {level: ours[metric] / theirs[metric] - 1 for metric, level in MISSES.items()}
            yield Row(
                f"simulated load misses of {name}, with an LLC of {mib} MiB",
                "Cachegrind, " + " and ".join(f"{theirs[metric]:,}" for metric in MISSES),
                ", ".join(f"{level} {error:+.2%}" for level, error in errors.items()),
                "within 2%",
                all(abs(error) <= 0.02 for error in errors.values()),
            )
