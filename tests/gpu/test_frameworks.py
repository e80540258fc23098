"""Programs on the CUDA runtime, which needs a real driver."""

import re
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest

from bench.gpu import JOBS, lacks_gpu, lacks_module
from harness import run
from harness.gpu import SOURCES, assert_same_counts, marked, place, side_by_side

pytestmark = pytest.mark.only("real")

BUILDS = {
    "static": ["--cudart=static"],
    "shared": ["--cudart=shared"],
    "per-thread": ["--default-stream=per-thread"],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory) -> Path:
    """A folder with runtime_known.cu built in each way."""
    nvcc = shutil.which("nvcc")
    if reason := lacks_gpu() or (not nvcc and "nvcc is not installed"):
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("runtime")
    libraries = Path(nvcc).resolve().parents[1] / "lib64"
    build = partial(
        run, nvcc, "-g", "-arch=native", f"-Xlinker=-rpath={libraries}", SOURCES / "runtime_known.cu"
    )
    side_by_side(*(partial(build, *flags, "-o", folder / name) for name, flags in BUILDS.items()))
    return folder


@pytest.mark.parametrize("name", BUILDS)
def test_counts_are_the_programs_own_however_cudart_is_linked(gpu, built, name):
    traced = gpu.trace(built / name)
    assert traced.truth["result"] == 10
    assert_same_counts(traced)
    [lost] = traced.sites("lose_blocks")
    assert marked("runtime_known.cu", "lost") in [place({"stack": [frame]}) for frame in lost["stack"]]


@pytest.mark.needs_tool("compute-sanitizer")
def test_blocks_never_freed_are_those_that_compute_sanitizer_finds(gpu, built):
    command = [built / "static", "reset"]
    checked = gpu.bare("compute-sanitizer", "--leak-check=full", *command, status=None)
    leaked = [int(size.replace(",", "")) for size in re.findall(r"Leaked ([\d,]+) bytes", checked.stdout)]
    assert leaked, checked
    traced = gpu.trace(*command)
    assert sorted(row["bytes"] for row in traced.table("gpu_blocks")) == sorted(leaked)
    assert traced.totals["gpu_unfreed_bytes"] == sum(leaked)


@pytest.mark.parametrize("module", ["torch", "jax", "cupy"])
def test_a_frameworks_results_are_unchanged(gpu, module):
    if reason := lacks_module(module):
        pytest.skip(reason)
    job = [sys.executable, JOBS / f"{module}_job.py"]
    sharing = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.2"}
    bare, traced = side_by_side(partial(gpu.bare, *job, env=sharing), partial(gpu.trace, *job, env=sharing))
    assert traced.truth["result"] == bare.json["result"]
    assert traced.totals["gpu_peak_bytes"] >= traced.truth["held_bytes"] > 0
    assert traced.transfers["h2d"][1] >= traced.truth["sent_bytes"]
    assert traced.totals["gpu_launches"] >= 20
    assert [each for each in traced.findings if each["severity"] != "info"] == []
    assert not any(traced.report["lost"].values())
