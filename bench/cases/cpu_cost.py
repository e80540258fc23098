"""What watching the CPUs takes of a core, and what sampling costs a program."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from bench.cases.stat_system import cpu_seconds, crowd
from bench.measure import (
    MEMGAZER,
    BenchError,
    Command,
    Context,
    Row,
    built_program,
    estimate,
    format_seconds,
    paired,
    run,
)
from bench.programs import PROGRAMS

SETTLE_S, WINDOW_S = 2, 15
HOUR_S = 3600


def light_share(context: Context) -> float:
    """Of one core, while it prints each second."""
    command = [MEMGAZER, "cpu", "--light", "-I", "1s", "-o", str(context.folder / "report.txt")]
    with subprocess.Popen(command) as memgazer:
        try:
            time.sleep(SETTLE_S)
            if memgazer.poll() is not None:
                raise BenchError(f"`cpu --light` ended with {memgazer.returncode}")
            before_s = cpu_seconds(memgazer.pid)
            time.sleep(WINDOW_S)
            return (cpu_seconds(memgazer.pid) - before_s) / WINDOW_S
        finally:
            memgazer.terminate()


def measure_light(context: Context) -> Iterator[Row]:
    ping_pong = [str(built_program("pipe_ping_pong")), str(10**9), os.devnull, os.devnull]
    with subprocess.Popen(ping_pong, start_new_session=True) as process:
        try:
            share = light_share(context)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    what = "`cpu --light -I 1s`, beside"
    yield Row(f"{what} a pipe ping-pong", "", f"{share:.2%} of a core", "under 0.5%", share < 0.005)
    for period_s, habit in ((HOUR_S, "sleep"), (10, "each wake every 10 s")):
        with crowd(5000, period_s):
            share = light_share(context)
        yield Row(f"{what} 5,000 processes that {habit}", "", f"{share:.2%} of a core")


def interruption_row(context: Context, record: Command) -> Row:
    """On a busy host this is far steadier than a program's whole time. perf here takes no stack."""
    loop: Command = [built_program("interruptions"), "300"]
    perf: Command = [
        "perf",
        "record",
        "-e",
        "cpu-clock",
        "-F",
        "1999",
        "-o",
        context.folder / "perf.data",
        "--",
    ]

    def added(prefix: Command) -> float:
        return float(run([*prefix, *loop])) - float(run(loop))

    pairs = paired(partial(added, record), partial(added, perf), context.pairs_or(12))
    ours = estimate(pairs.subject)
    return Row(
        "`record --collect samples` at 1,999 Hz: time that a loop loses to it",
        f"`perf record` without stacks: {estimate(pairs.peer):.1%}",
        f"{ours:.1%}",
        "at most 3%",
        ours.median <= 0.03,
    )


def measure_samples(context: Context) -> Iterator[Row]:
    told = context.folder / "usage.json"
    record: Command = [
        MEMGAZER,
        "record",
        "--collect",
        "samples",
        "-o",
        context.folder / "samples.gaze",
        "--",
    ]

    def seconds(command: Command, prefix: Command) -> float:
        """The program's own time, without memgazer's start and end."""
        run([*prefix, built_program("wait4_report"), told, *command])
        return float(json.loads(told.read_text())["elapsed_ns"]) / 1e9

    yield interruption_row(context, record)
    for name, make in PROGRAMS.items():
        command = make(context.folder, 1)
        pairs = paired(partial(seconds, command, record), partial(seconds, command, []), context.pairs_or(20))
        yield Row(
            f"`record --collect samples` at 1,999 Hz, {name}",
            f"alone: {format_seconds(pairs.peer_median)}",
            f"{pairs.ratio} times as long",
            "at most 1.03",
            pairs.ratio.median <= 1.03,
        )
