"""The four real programs that tests and benchmarks measure, with generated inputs that never vary.

At scale 1 each runs for about half a second, on one thread. Work is about proportional to the scale.
"""

import random
from collections.abc import Callable
from pathlib import Path


def write_text(path: Path, lines: int) -> Path:
    generator = random.Random(1)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["".join(generator.choices(letters, k=generator.randint(2, 10))) for _ in range(20_000)]
    path.write_text("".join(" ".join(generator.choices(words, k=6)) + "\n" for _ in range(lines)))
    return path


def xz(folder: Path, scale: float) -> list[str]:
    text = write_text(folder / "xz-input.txt", int(90_000 * scale))
    return ["xz", "-1", "--threads=1", "--keep", "--force", str(text)]


def sort(folder: Path, scale: float) -> list[str]:
    text = write_text(folder / "sort-input.txt", int(600_000 * scale))
    return ["sort", "--parallel=1", "--buffer-size=256M", "--output=/dev/null", str(text)]


def sqlite3(_folder: Path, scale: float) -> list[str]:
    script = f"""
        CREATE TABLE t(key INTEGER, name TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {int(250_000 * scale)})
        INSERT INTO t SELECT i * 2654435761 % 1000003, printf('row %d', i * 40503 % 65521) FROM n;
        CREATE INDEX by_key ON t(key);
        SELECT count(DISTINCT name) FROM t WHERE key > 1000;"""
    return ["sqlite3", "-init", "/dev/null", ":memory:", " ".join(script.split())]


def python3(_folder: Path, scale: float) -> list[str]:
    # Integer keys hash alike in every run, which strings do not.
    script = (
        f"table = {{i * 2654435761 % 1000003: [i, str(i)] for i in range({int(350_000 * scale)})}}; "
        "print(sum(len(table[key][1]) for key in sorted(table)))"
    )
    return ["/usr/bin/python3", "-I", "-S", "-c", script]


# Each writes its input into the folder and returns the command, which prints a line at most.
PROGRAMS: dict[str, Callable[[Path, float], list[str]]] = {
    "xz": xz,
    "sort": sort,
    "sqlite3": sqlite3,
    "python3": python3,
}

# The locale changes how much work sort does.
ENVIRONMENT = {"LC_ALL": "C"}
