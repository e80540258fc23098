"""What the GPU tests and benchmarks need of the machine. Each `lacks_` gives a reason, or None."""

import functools
import importlib.util
import os
import subprocess
from pathlib import Path

from bench.measure import BUILD

JOBS = BUILD.parent / "tests/cuda/jobs"


def cuda_program(name: str) -> Path:
    return BUILD / "tests/cuda" / name


@functools.cache
def lacks_gpu() -> str | None:
    trial = subprocess.run([cuda_program("gpu_known"), "devices"], capture_output=True, check=False)
    return "no NVIDIA GPU and driver" if trial.returncode else None


def lacks_uprobes() -> str | None:
    if os.geteuid() != 0:
        return "uprobes need root"
    return None if Path("/sys/kernel/btf/vmlinux").exists() else "BPF: the kernel has no BTF"


def lacks_module(name: str) -> str | None:
    return None if importlib.util.find_spec(name) else f"Python has no {name}"
