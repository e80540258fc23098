"""Building tests/programs/stack_cases.c in many ways, and finding its stacks in a report of faults."""

import re
import shlex
from pathlib import Path

from harness.builds import BUILD, ROOT
from harness.memgazer import Memgazer
from harness.processes import run

SOURCE = ROOT / "tests/programs/stack_cases.c"
PAGES = 100
LINES = {
    found[1]: number
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"/\* at (\w+) \*/", line))
}
FLAGS = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread", "-D_GNU_SOURCE"]


def compile_cases(output: Path, *flags, compiler="gcc", source=SOURCE) -> Path:
    run(compiler, *FLAGS, "-Wl,--build-id", *flags, source, "-o", output)
    return output


def rows_of(report) -> list[dict]:
    return report["tables"]["fault_sites"]


def touching_stacks(report, pid: int) -> list[list[dict]]:
    """The stacks under which the process touched its pages."""
    return [
        row["stack"]
        for row in rows_of(report)
        if row["pid"] == pid and row["mapping"].startswith("[anonymous]") and row["count"] >= PAGES // 2
    ]


def names_in(stack) -> list[str | None]:
    return [frame["function"] for frame in stack]


def functions(row) -> list[str | None]:
    return names_in(row["stack"])


def is_cut(stack) -> bool:
    return stack[-1].get("cut", False)


class Runs:
    """Shell commands, run in turn in one recording. `{run}` stands before the program to watch."""

    def __init__(self, folder: Path, commands: dict[str, str], *flags, **options):
        self.folder = folder
        lines = [
            command.replace(
                "{run}", "sh -c " + shlex.quote(f'echo $$ >{label}.pid; exec "$@" >{label}.out') + " sh"
            )
            for label, command in commands.items()
        ]
        self.report = Memgazer(BUILD, folder).json(
            "faults", *flags, "--", "sh", "-ec", "\n".join(lines), **options
        )

    def pid(self, label: str) -> int:
        return int((self.folder / f"{label}.pid").read_text())

    def stacks(self, label: str) -> list[list[dict]]:
        return touching_stacks(self.report, self.pid(label))

    def stack(self, label: str) -> list[dict]:
        (stack,) = self.stacks(label)
        return stack
