"""What `gpu` costs a CUDA program, on a real GPU."""

import contextlib
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path

from bench.gpu import JOBS, cuda_program, lacks_gpu, lacks_module, lacks_uprobes
from bench.measure import (
    MEMGAZER,
    BenchError,
    Command,
    Context,
    Pairs,
    Row,
    attach_and_detach_seconds,
    built_program,
    estimate,
    format_bytes,
    format_seconds,
    paired,
    run,
)

Case = Callable[[Context], Iterator[Row]]

HAZARDS = cuda_program("gpu_hazards")
STEP_LIMITS = {"GPU-bound": 1.01, "host-bound": 1.05}
TENSOR_LIMITS = {"host-bound": (1.1, 32), "GPU-bound": (1.01, 8)}  # and the rounds
WORKERS = 3  # on each side, as one process can be a few percent faster than its twin for all its life
GROWTH_LIMIT = 1.25


def on_a_gpu(case: Case) -> Case:
    """Most machines have none, which is no failure."""

    @wraps(case)
    def checked(context: Context) -> Iterator[Row]:
        if reason := lacks_gpu():
            yield Row(f"`gpu`: {case.__name__.removeprefix('measure_')}", "", f"not measured: {reason}")
        else:
            yield from case(context)

    return checked


def engines() -> list[str]:
    return ["cupti"] if lacks_uprobes() else ["cupti", "uprobes"]


def tracing(engine: str, *flags: str, report: Path | str = "/dev/null") -> Command:
    return [MEMGAZER, "gpu", "--engine", engine, "-o", report, *flags, "--"]


def ratio_row(what: str, pairs: Pairs, limit: float) -> Row:
    return Row(
        what,
        f"bare, {format_seconds(pairs.peer_median)}",
        f"{format_seconds(pairs.subject_median)}: {pairs.ratio} times",
        f"at most {limit}",
        pairs.ratio.median <= limit,
    )


def launch_seconds(prefix: Command) -> float:
    return float(run([*prefix, HAZARDS, "launches", "50000"])) / 1e9


@on_a_gpu
def measure_launches(context: Context) -> Iterator[Row]:
    for engine in engines():
        sides = partial(launch_seconds, tracing(engine)), partial(launch_seconds, [])
        yield ratio_row(
            f"a kernel launch under `gpu`, {engine}", paired(*sides, context.pairs_or(6), False), 1.3
        )


class Worker:
    """A process that answers each line with a line, and ends with its input."""

    def __init__(self, stack: contextlib.ExitStack, command: Command) -> None:
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        )

    def read(self) -> str:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise BenchError(f"{self.process.args!r} ended early")
        return str(line)

    def ask(self, question: str) -> float:
        print(question, file=self.process.stdin)
        return float(self.read())


def ask_next(workers: Iterator[Worker], question: str) -> float:
    return next(workers).ask(question)


def ask_next_attached(workers: Iterator[Worker], question: str, *flags: str) -> float:
    worker = next(workers)
    with contextlib.closing(contextlib.ExitStack()) as stack:
        Worker(
            stack, [*tracing("uprobes", *flags, "-p", str(worker.process.pid)), "sh", "-c", "echo; cat"]
        ).read()
        return worker.ask(question)


@on_a_gpu
def measure_training(context: Context) -> Iterator[Row]:
    """PyTorch takes seconds to start, so the processes stay. Uprobes attach to a bare one each turn."""
    if reason := lacks_module("torch"):
        raise BenchError(reason)
    job: Command = [sys.executable, JOBS / "transformer.py"]
    with contextlib.ExitStack() as stack:
        bare = [Worker(stack, job) for _ in range(WORKERS)]
        injected = [Worker(stack, [*tracing("cupti", "--no-tensors"), *job]) for _ in range(WORKERS)]
        for worker in bare + injected:
            worker.read()
        for engine, (kind, limit) in itertools.product(engines(), STEP_LIMITS.items()):
            traced = partial(ask_next, itertools.cycle(injected), kind)
            if engine == "uprobes":
                traced = partial(ask_next_attached, itertools.cycle(bare), kind, "--no-tensors")
            pairs = paired(
                traced, partial(ask_next, itertools.cycle(bare), kind), context.pairs_or(12), False
            )
            yield ratio_row(f"a {kind} transformer step under `gpu --no-tensors`, {engine}", pairs, limit)


@on_a_gpu
def measure_tensors(context: Context) -> Iterator[Row]:
    """Each round times every side once, in turning order; a ratio pairs two sides of one round."""
    if reason := lacks_module("torch"):
        raise BenchError(reason)
    job: Command = [sys.executable, JOBS / "transformer.py"]
    prefixes = {"bare": [], "gpu": tracing("cupti")}
    prefixes |= {f"gpu {flag}": tracing("cupti", flag) for flag in ("--memory-only", "--no-tensors")}
    with contextlib.ExitStack() as stack:
        teams = {
            name: [Worker(stack, [*each, *job]) for _ in range(WORKERS + 1)]
            for name, each in prefixes.items()
        }
        for worker in itertools.chain(*teams.values()):
            worker.read()
        for kind, (limit, rounds) in TENSOR_LIMITS.items():
            sides = {name: partial(ask_next, itertools.cycle(team), kind) for name, team in teams.items()}
            sides["_record_memory_history"] = partial(
                ask_next, itertools.cycle(teams["bare"]), f"{kind} history"
            )
            if not lacks_uprobes():
                sides["gpu -p"] = partial(ask_next_attached, itertools.cycle(teams["bare"]), kind)
            times: dict[str, list[float]] = {name: [] for name in sides}
            for turn in range(context.pairs_or(rounds)):
                for name in list(sides)[:: -1 if turn % 2 else 1]:
                    times[name].append(sides[name]())
            for name, peer in [*((name, "bare") for name in list(sides)[1:]), ("gpu", "gpu --no-tensors")]:
                pairs = Pairs(times[name], times[peer])
                is_judged = name in ("gpu", "gpu --memory-only")
                yield Row(
                    f"a {kind} transformer step under `{name}`",
                    f"{peer}, {format_seconds(pairs.peer_median)}",
                    f"{pairs.ratio} times",
                    f"at most {limit}" if is_judged else "",
                    pairs.ratio.median <= limit if is_judged else None,
                )


@on_a_gpu
def measure_attaching(context: Context) -> Iterator[Row]:
    if reason := lacks_uprobes():
        raise BenchError(reason)
    with contextlib.ExitStack() as stack:
        target = Worker(stack, [HAZARDS, "await"])
        stack.callback(target.process.terminate)
        target.read()
        attaching = tracing("uprobes", "-p", str(target.process.pid))
        times = [attach_and_detach_seconds(attaching) for _ in range(context.pairs_or(7))]
    for index, what in enumerate(("start until attached", "detach, report and exit")):
        median = estimate([each[index] for each in times]).median
        yield Row(f"`gpu -p`: {what}", "", format_seconds(median), "under 0.5 s", median < 0.5)


def flood_peak_bytes(folder: Path, engine: str, events: int) -> tuple[int, int]:
    """The peaks of memgazer and of the program. wait4 would give only the larger."""
    usage, report = (folder / f"{engine}-{events}-{name}.json" for name in ("usage", "report"))
    flood: Command = [built_program("wait4_report"), usage, HAZARDS, "flood", str(events)]
    own_bytes = 0
    with subprocess.Popen([*tracing(engine, report=report), *flood], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                own_bytes = int(peak[1]) * 1024
            time.sleep(0.005)
    if process.returncode:
        raise BenchError(f"{events} events by {engine} ended with {process.returncode}")
    seen = sum(site["allocations"] for site in json.loads(report.read_text())["tables"]["gpu_sites"])
    if seen != events * 4 // 10:
        raise BenchError(f"{engine} saw {seen} of {events * 4 // 10} allocations")
    return own_bytes, json.loads(usage.read_text())["peak_rss_bytes"]


@on_a_gpu
def measure_memory(context: Context) -> Iterator[Row]:
    """No time is measured, so the engines run side by side."""

    def few_and_many(engine: str) -> list[tuple[int, int]]:
        return [flood_peak_bytes(context.folder, engine, events) for events in (1_000_000, 10_000_000)]

    with ThreadPoolExecutor() as pool:
        for engine, (few, many) in zip(engines(), pool.map(few_and_many, engines()), strict=True):
            for who, before, after in zip(("memgazer", "the program"), few, many, strict=True):
                yield Row(
                    f"peak memory of {who} over ten million GPU events, {engine}",
                    f"one million, {format_bytes(before)}",
                    f"{format_bytes(after)}: {after / before:.2f} times",
                    f"at most {GROWTH_LIMIT}",
                    after / before <= GROWTH_LIMIT,
                )
