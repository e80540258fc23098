"""Running `memgazer gpu` on the programs in tests/cuda, with the stand-in driver or a real one."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE
from typing import Any

from harness.builds import ROOT
from harness.memgazer import Memgazer
from harness.processes import Process, Result, wait_until
from harness.stacks import functions

SOURCES = ROOT / "tests/cuda"
KIB, MIB = 1 << 10, 1 << 20
NUMBERS = itertools.count()


def library_path(*folders) -> dict[str, str]:
    """The environment that puts these before the folders that are there already."""
    return {"LD_LIBRARY_PATH": ":".join(filter(None, [*map(str, folders), os.getenv("LD_LIBRARY_PATH")]))}


@dataclass
class Traced:
    result: Result  # the program's own output and status, and memgazer's alerts
    report: dict

    @property
    def truth(self) -> dict:
        """What the program says that it did."""
        return self.result.json

    def table(self, name: str) -> list[dict]:
        return self.report["tables"].get(name, [])

    def sites(self, function: str) -> list[dict]:
        return [row for row in self.table("gpu_sites") if function in functions(row)]

    def under(self, function: str, column: str) -> int:
        return sum(row[column] for row in self.sites(function))

    @property
    def transfers(self) -> dict[str, list[int]]:
        """The count and bytes of each direction that was used."""
        return {
            row["direction"]: [row["count"], row["bytes"]]
            for row in self.table("gpu_transfers")
            if row["count"]
        }

    @property
    def launches(self) -> dict[str, int]:
        return {row["name"]: row["launches"] for row in self.table("gpu_kernels")}

    @property
    def totals(self) -> dict:
        return self.report["totals"]

    @property
    def findings(self) -> list[dict]:
        return self.report["findings"]

    @property
    def notes(self) -> str:
        return "\n".join(self.report.get("notes", []))


@dataclass
class Gpu:
    """One device, real or not, and one engine. Methods take the options of processes.run."""

    memgazer: Memgazer
    engine: str
    is_real: bool
    environment: dict[str, str] = field(default_factory=dict)

    @classmethod
    def standin(cls, memgazer: Memgazer, engine: str) -> "Gpu":
        state = {"CUDA_STANDIN_STATE": str(memgazer.folder / "standin-state")}
        state["PYTHONPATH"] = str(SOURCES / "standin/torch/site-packages")
        state["PYTHONDONTWRITEBYTECODE"] = "1"
        folder = memgazer.build / "tests/cuda/standin"
        return cls(memgazer, engine, False, library_path(folder, folder / "torch") | state)

    def program(self, name: str) -> Path:
        return self.memgazer.build / "tests/cuda" / name

    def start_bare(self, *command, env=None, **options) -> Process:
        return self.memgazer.start_other(*command, env=self.environment | (env or {}), **options)

    def bare(self, *command, status=0, **options) -> Result:
        with self.start_bare(*command, **options) as process:
            return process.finish(status)

    def start(self, *arguments, **options) -> Process:
        return self.start_bare(self.memgazer.path, "gpu", "--engine", self.engine, *arguments, **options)

    def trace(self, *command, flags=(), status=0, **options) -> Traced:
        path = self._report_path()
        with self.start("-o", path, *flags, "--", *command, **options) as process:
            return Traced(process.finish(status), json.loads(path.read_text()))

    @contextlib.contextmanager
    def attached(self, *target) -> Iterator[Traced]:
        """Traces the target for the length of a `with` block, after which the value is filled in."""
        path = self._report_path()
        traced = Traced(Result("", 0, "", ""), {})
        with self.start("-o", path, *target, "--", "sh", "-c", "echo attached; cat", stdin=PIPE) as process:
            wait_for_output(process, "attached")
            yield traced
            process.popen.stdin.close()
            traced.result, traced.report = process.finish(), json.loads(path.read_text())

    def _report_path(self) -> Path:
        return self.memgazer.folder / f"report-{next(NUMBERS)}.json"

    def known(self, case: str, **options) -> Traced:
        return self.trace(self.program("gpu_known"), case, **options)

    def habit(self, name: str, **options) -> Traced:
        return self.trace(self.program("gpu_habits"), name, **options)

    def hazard(self, *arguments, **options) -> Traced:
        return self.trace(self.program("gpu_hazards"), *arguments, **options)


def place(row) -> tuple[str, int]:
    """The file and line of a site's or a finding's innermost frame."""
    frame = row["stack"][0]
    return Path(frame["file"] or "").name, frame["line"]


def marked(source: str, mark: str) -> tuple[str, int]:
    """The place in tests/cuda/SOURCE that has the comment "at MARK"."""
    lines = (SOURCES / source).read_text().splitlines()
    comments = f"/* at {mark} */", f"# at {mark}\n"
    [number] = [at for at, line in enumerate(lines, 1) if any(each in line + "\n" for each in comments)]
    return Path(source).name, number


def wait_for_output(process: Process, text: str, times: int = 1) -> None:
    def has_come():
        is_over = process.popen.poll() is not None
        found = process.stdout.count(text) >= times
        assert found or not is_over, process.stderr
        return found

    wait_until(has_come, f"'{text}' from {process.command}")


def side_by_side(*actions: Callable[[], Any]) -> list:
    """The results of the actions, run all at once."""
    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result() for future in [pool.submit(action) for action in actions]]


def assert_same_counts(traced: Traced) -> None:
    """The report's sites, copies and launches are those that the program printed."""
    columns = ("allocations", "allocated_bytes", "live_bytes")
    sites = {
        name: {column: site[column] for column in columns} for name, site in traced.truth["sites"].items()
    }
    assert {name: {column: traced.under(name, column) for column in columns} for name in sites} == sites
    assert sum(row["allocations"] for row in traced.table("gpu_sites")) == sum(
        site["allocations"] for site in sites.values()
    )
    assert traced.transfers == traced.truth["transfers"]
    assert traced.launches == traced.truth["launches"]
    assert not any(traced.report["lost"].values())
