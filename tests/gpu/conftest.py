"""Each test runs with both engines: on the stand-in in the e2e tier and on a real GPU in the gpu tier."""

import contextlib
from pathlib import Path

import pytest

from bench.gpu import lacks_gpu, lacks_uprobes
from harness.gpu import Gpu, wait_for_output

CHOICES = {"device": ["standin", "real"], "engine": ["cupti", "uprobes"]}


def pytest_generate_tests(metafunc):
    only = {name for marker in metafunc.definition.iter_markers("only") for name in marker.args}
    for name, choices in CHOICES.items():
        metafunc.parametrize(name, [choice for choice in choices if choice in only] or choices)


@pytest.fixture(scope="session", autouse=True)
def awake_gpus(pytestconfig):
    """Without persistence mode, a GPU that nothing has open takes seconds to start for each program."""
    with contextlib.ExitStack() as stack:
        for path in Path("/dev").glob("nvidia[0-9]*") if "gpu" in (pytestconfig.option.tier or []) else []:
            with contextlib.suppress(OSError):
                stack.enter_context(path.open("rb", buffering=0))
        yield


@pytest.fixture(autouse=True)
def gpu(memgazer, device, engine) -> Gpu:
    if reason := (device == "real" and lacks_gpu()) or (engine == "uprobes" and lacks_uprobes()):
        pytest.skip(reason)
    return Gpu(memgazer, engine, True) if device == "real" else Gpu.standin(memgazer, engine)


@pytest.fixture
def waiting(gpu):
    """A program that holds 32 MiB. Each SIGUSR1 makes it do some work, and the first frees that block."""
    with gpu.start_bare(gpu.program("gpu_hazards"), "await") as process:
        wait_for_output(process, "ready")
        yield process
