"""`stat -a` and `serve -a` beside 5,000 mostly idle processes: their share of a core, and their memory."""

import contextlib
import http.client
import json
import os
import socket
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import bpf_cost
from bench.measure import MEMGAZER, BenchError, Context, Row, built_program, format_seconds, run

PROCESSES = 5000
WAKE_PERIOD_S = 10
SETTLE_S, WINDOW_S, SCRAPE_S = 3, 30, 15
FIRST_AGE_S, FIRST_LENGTH_S = 300, 10  # of thinning
MB = 1e6


@dataclass
class Cost:
    own_share: float  # of one core, in the steady state
    bpf_share: float
    bpf_bytes: int
    peak_rss_bytes: int  # over the whole run, with the report
    other_cpu_s: float  # start-up and report


def cpu_seconds(pid: int) -> float:
    """Reads the process's CPU clock, as clock_getcpuclockid(3) names it."""
    return time.clock_gettime((~pid << 3) | 2)


def child_of(pid: int) -> int:
    return int(run(["ps", "-o", "pid=", "--ppid", str(pid)]))


def scrape(address: str) -> None:
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/metrics")
        if b"memgazer_processes{" not in connection.getresponse().read():
            raise BenchError("/metrics has no processes")


def watch(arguments: list[str], folder: Path, scrapes: str | None) -> Cost:
    # The command only sets the run's length: it ends when its input does.
    command = [MEMGAZER, *arguments, "--", "cat"]
    # Through a small parent, because a child's peak starts at its parent's.
    told = folder / "usage.json"
    with subprocess.Popen([built_program("wait4_report"), told, *command], stdin=subprocess.PIPE) as memgazer:
        time.sleep(SETTLE_S)
        if memgazer.poll() is not None:
            raise BenchError(f"`{arguments[0]} -a` ended with {memgazer.returncode}")
        pid = child_of(memgazer.pid)
        own_s, bpf_ns = cpu_seconds(pid), bpf_cost.run_time_ns(pid)
        for _ in range(WINDOW_S // SCRAPE_S):
            time.sleep(SCRAPE_S)
            if scrapes:
                scrape(scrapes)
        own_s, bpf_ns = cpu_seconds(pid) - own_s, bpf_cost.run_time_ns(pid) - bpf_ns
        bpf_bytes = bpf_cost.memory_bytes(pid)
        assert memgazer.stdin
        memgazer.stdin.close()
        _, status, usage = os.wait4(memgazer.pid, 0)
    if status:
        raise BenchError(f"`{arguments[0]} -a` ended with {os.waitstatus_to_exitcode(status)}")
    other_s = usage.ru_utime + usage.ru_stime - own_s
    return Cost(
        own_s / WINDOW_S,
        bpf_ns / 1e9 / WINDOW_S,
        bpf_bytes,
        json.loads(told.read_text())["peak_rss_bytes"],
        other_s,
    )


@contextlib.contextmanager
def crowd(count: int, wake_period_s: int) -> Iterator[None]:
    command = [str(built_program("idle_crowd")), str(count), str(wake_period_s * 1000)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            raise BenchError(f"cannot start {count} processes")
        yield


@contextlib.contextmanager
def idle_crowd() -> Iterator[None]:
    with crowd(PROCESSES, WAKE_PERIOD_S), bpf_cost.run_times_counted():
        yield


def judge(command: str, cost: Cost, limit_mb: int) -> Iterator[Row]:
    what = f"`{command} -a`, {PROCESSES:,} processes that each wake every {WAKE_PERIOD_S} s"
    share = cost.own_share + cost.bpf_share
    yield Row(
        f"{what}: CPU over {WINDOW_S} s",
        "",
        f"{share:.2%} of a core: {cost.own_share:.2%} memgazer, {cost.bpf_share:.2%} BPF programs; "
        f"start-up and report take {format_seconds(cost.other_cpu_s)} more",
        "under 1%",
        share < 0.01,
    )
    total_mb = (cost.peak_rss_bytes + cost.bpf_bytes) / MB
    yield Row(
        f"{what}: memory",
        "",
        f"{total_mb:.1f} MB: {cost.peak_rss_bytes / MB:.1f} peak RSS, {cost.bpf_bytes / MB:.1f} BPF maps",
        f"under {limit_mb} MB",
        total_mb < limit_mb,
    )


def measure(context: Context) -> Iterator[Row]:
    with idle_crowd():
        cost = watch(["stat", "-a", "-o", str(context.folder / "report.txt")], context.folder, None)
    return judge("stat", cost, 50)


def service_arguments(address: str, recording: Path) -> list[str]:
    """As packaging/systemd/memgazer.service has them."""
    return ["serve", "-a", "--listen", address, "--save", str(recording), "--keep", "7d", "--max-size", "1G"]


def record_aged(arguments: list[str], recording: Path) -> None:
    """Leaves a history that the next run thins second by second, as one that has run for long does."""
    with subprocess.Popen([MEMGAZER, *arguments, "--", "cat"], stdin=subprocess.PIPE):
        time.sleep(WINDOW_S + 2 * FIRST_LENGTH_S)
    zero_ns = time.time_ns() - (FIRST_AGE_S + FIRST_LENGTH_S - SETTLE_S) * 10**9
    with contextlib.closing(sqlite3.connect(recording)) as database, database:
        database.execute("UPDATE facts SET value = ? WHERE key = 'clock.zero_ns'", (zero_ns,))


def check_thinned(recording: Path) -> None:
    with contextlib.closing(sqlite3.connect(recording)) as database:
        sql = "SELECT total(end_ns - start_ns) / 1e9 FROM intervals WHERE end_ns - start_ns > 1.5e9"
        (seconds,) = database.execute(sql).fetchone()
    if seconds < WINDOW_S - 2:
        raise BenchError(f"only {seconds:.0f} s of history were thinned")


def measure_serve(context: Context) -> Iterator[Row]:
    """As the service runs it, and scraped as Prometheus does by default."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    recording = context.folder / "host.gaze"
    arguments = service_arguments(address, recording)
    with idle_crowd():
        record_aged(arguments, recording)
        cost = watch(arguments, context.folder, address)
    check_thinned(recording)
    return judge("serve", cost, 60)
