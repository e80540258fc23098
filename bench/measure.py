"""Paired measurements, and the rows that a case reports."""

import json
import math
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.programs import ENVIRONMENT

BUILD = Path(__file__).resolve().parents[1] / "build"
MEMGAZER = str(BUILD / "memgazer")
FEWEST_PAIRS = 6  # fewer cannot bound a median with 95% confidence

Command = Sequence[str | Path]


class BenchError(Exception):
    """The case cannot be measured here. The message says why."""


@dataclass(frozen=True)
class Context:
    folder: Path  # empty, and removed afterwards
    pairs: int | None = None  # from --pairs

    def pairs_or(self, default: int) -> int:
        return self.pairs or default


@dataclass(frozen=True)
class Row:
    what: str
    peer: str  # what it is compared with, and that side's figure
    result: str
    target: str = ""
    met: bool | None = None  # None for a row that only informs


@dataclass(frozen=True)
class Estimate:
    """A median and its 95% confidence interval."""

    median: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        return f"{self.median:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def estimate(values: Sequence[float]) -> Estimate:
    """The interval is the sign test's, which assumes nothing about the distribution."""
    count = len(values)
    if count < FEWEST_PAIRS:
        raise BenchError(f"{count} values are too few for a confidence interval")
    trimmed = 0
    while sum(math.comb(count, below) for below in range(trimmed + 2)) <= 0.025 * 2**count:
        trimmed += 1
    ordered = sorted(values)
    return Estimate(statistics.median(ordered), ordered[trimmed], ordered[-1 - trimmed])


@dataclass(frozen=True)
class Pairs:
    subject: list[float]
    peer: list[float]

    @property
    def subject_median(self) -> float:
        return statistics.median(self.subject)

    @property
    def peer_median(self) -> float:
        return statistics.median(self.peer)

    @property
    def ratios(self) -> list[float]:
        """Subject over peer."""
        return [ours / theirs for ours, theirs in zip(self.subject, self.peer, strict=True)]

    @property
    def ratio(self) -> Estimate:
        return estimate(self.ratios)

    @property
    def speedup(self) -> Estimate:
        """Peer over subject."""
        return estimate([1 / ratio for ratio in self.ratios])


def paired(
    subject: Callable[[], float], peer: Callable[[], float], count: int, warm_up: bool = True
) -> Pairs:
    """Runs both sides `count` times, taking turns to go first, so that drift and order hit both alike."""
    if warm_up:
        subject()
        peer()
    pairs = Pairs([], [])
    sides = [(subject, pairs.subject), (peer, pairs.peer)]
    for _ in range(count):
        for measure, values in sides:
            values.append(measure())
        sides.reverse()
    return pairs


def run(command: Command) -> str:
    """Returns its standard output."""
    try:
        done = subprocess.run(
            command, env=os.environ | ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        complaint = " ".join(done.stderr.decode(errors="replace").split())[-300:]
        raise BenchError(f"`{shlex.join(map(str, command))}` ended with {done.returncode}: {complaint}")
    return done.stdout.decode(errors="replace")


def wall_seconds(command: Command) -> float:
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def built_program(name: str) -> Path:
    return BUILD / "tests/programs" / name


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int  # of the largest process


def usage(command: Command) -> Usage:
    """Through a small parent, because a child's peak starts at its parent's."""
    with tempfile.NamedTemporaryFile() as file:
        run([built_program("wait4_report"), file.name, *command])
        told = json.load(file)
    return Usage(told["elapsed_ns"] / 1e9, told["peak_rss_bytes"])


def format_bytes(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6)):
        if count >= size * 0.9995:
            return f"{count / size:.3g} {unit}"
    return f"{count / 1e3:.3g} kB"


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(seconds) >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def attach_and_detach_seconds(attaching: Command) -> tuple[float, float]:
    """`attaching` ends in `--`. The command after that starts when the probes are in, and tells the time."""
    start = time.time()
    attached = float(run([*attaching, "date", "+%s.%N"]))
    return attached - start, time.time() - attached
