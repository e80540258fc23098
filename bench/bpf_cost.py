"""What a process's BPF programs and maps cost, which its own CPU time and resident memory leave out."""

import contextlib
import ctypes
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

from bench.measure import BenchError

BPF_SYSCALL = 321 if platform.machine() == "x86_64" else 280
BPF_ENABLE_STATS = 32


@contextlib.contextmanager
def run_times_counted() -> Iterator[None]:
    """The kernel times BPF programs for as long as this descriptor is open. That slows them a little."""
    run_time_stats = ctypes.c_uint32(0)
    libc = ctypes.CDLL(None, use_errno=True)
    fd = libc.syscall(BPF_SYSCALL, BPF_ENABLE_STATS, ctypes.byref(run_time_stats), 4)
    if fd < 0:
        raise BenchError(f"cannot time BPF programs: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        os.close(fd)


def sum_over_objects(pid: int, key: str) -> int:
    values = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            text = path.read_text()
            identity = re.search(r"^(prog|map)_id:.*", text, re.M)
            value = re.search(rf"^{key}:\s*(\d+)", text, re.M)
            if identity and value:
                values[identity[0]] = int(value[1])
    if not values:
        raise BenchError(f"process {pid} has no BPF object that tells its {key}")
    return sum(values.values())


def run_time_ns(pid: int) -> int:
    return sum_over_objects(pid, "run_time_ns")


def memory_bytes(pid: int) -> int:
    """Exact since Linux 6.4; before, the kernel gives the most that each map could take."""
    return sum_over_objects(pid, "memlock")
