"""Finding sites in a report of the heap."""

from harness.builds import ROOT
from harness.stacks import functions


def under(report, function: str, column: str) -> int:
    """The sum over the sites that have the function in their stack."""
    return sum(row[column] for row in report["tables"]["heap_sites"] if function in functions(row))


def marked_line(program: str, mark: str) -> int:
    """The line of tests/programs/PROGRAM.c that has the comment "at MARK"."""
    lines = (ROOT / "tests/programs" / f"{program}.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* at {mark} */" in line]
    return number


def known_sites(rounds: int) -> dict[str, tuple[int, int]]:
    """Of tests/programs/heap_sites.c: each function's allocations and bytes."""
    return {
        "every_function": (11, 1_111_143),
        "failures": (1, 77),
        "resized": (3, 200_150),
        "mapped": (1, 40_960),
        "most": (100 * rounds, 2400 * rounds),
        "some": (3 * rounds, 1200 * rounds),
        "few": (50 * rounds, 400 * rounds),
        "left_at_exit": (1000, 300_000),
        "summit": (30_000, 6_000_000),
    }
