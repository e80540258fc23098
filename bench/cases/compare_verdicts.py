"""How often `compare` is wrong about real runs: a command against itself, and against a planted rise."""

import contextlib
import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator

from bench.measure import BUILD, MEMGAZER, Context, Row
from bench.programs import PROGRAMS

PLANTED: tuple[tuple[str, str, list[str], str, int], ...] = (
    ("faults", "minor_faults", [], "fault_rounds {} 4", 1000),
    ("simulated L1D misses", "l1d_load_misses", ["--simulate"], "load_rounds 4096 64 {}", 100),
)


def differing(*arguments: str) -> set[str]:
    """The metrics whose verdict is not "no difference", each as METRIC:VERDICT."""
    command = [MEMGAZER, "compare", "--format", "json", *arguments]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["tables"][
        "comparison"
    ]
    return {f"{row['metric']}:{row['verdict']}" for row in rows if row["verdict"] != "no difference"}


@contextlib.contextmanager
def load_after(seconds: float) -> Iterator[None]:
    """A memory-bound walk for each CPU, from then on."""
    script = f"sleep {seconds:.3f}; exec {shlex.quote(MEMGAZER)} workload random --passes 100000"
    walks = [
        subprocess.Popen(["sh", "-c", script], stdout=subprocess.DEVNULL) for _ in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for walk in walks:
            walk.kill()
            walk.wait()


def alarms_row(what: str, results: list[set[str]]) -> Row:
    alarms = sum(map(bool, results))
    result = f"{alarms} of {len(results)} trials differ"
    return Row(
        f"`compare` of xz with itself, {what}", "", result, "at most 1 in 20", alarms * 20 <= len(results)
    )


def measure(context: Context) -> Iterator[Row]:
    trials = context.pairs_or(40)
    command = shlex.join(PROGRAMS["xz"](context.folder, 0.03))
    start = time.monotonic()
    yield alarms_row("10 runs each", [differing(command, command) for _ in range(trials)])
    half = (time.monotonic() - start) / trials / 2
    loaded = []
    for _ in range(trials):
        with load_after(half):
            loaded.append(differing(command, command))
    yield alarms_row("with a load on every CPU from halfway", loaded)
    for what, metric, flags, template, size in PLANTED:
        folder = shlex.quote(str(BUILD / "tests/programs"))
        sides = [f"{folder}/{template.format(each)}" for each in (size, size * 11 // 10)]
        found = sum(f"{metric}:worse" in differing(*flags, *sides) for _ in range(trials))
        yield Row(
            f"`compare` with 10% more {what}",
            "",
            f"found in {found} of {trials} trials",
            "always",
            found == trials,
        )
