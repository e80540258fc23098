"""The HTML report of a large recording: the time to write it, its size, and the time to open it."""

import random
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from operator import itemgetter
from pathlib import Path

from bench.measure import BUILD, MEMGAZER, BenchError, Context, Row, estimate, wall_seconds

PROCESSES, STACKS, FUNCTIONS, INTERVALS, SECOND = 5000, 100_000, 10_000, 60, 10**9
COUNTERS = ("cpu_ns", "minor_faults", "major_faults", "context_switches", "pages_allocated", "pages_freed")
CAUSES = ("first_touch", "copy_on_write", "file_cached")

Rows = dict[str, list[dict[str, object]]]

# How long each of these keeps the page busy, up to its next frame.
ACTIONS = """
const done = arguments[0], frame = () => new Promise(next => requestAnimationFrame(() => setTimeout(next)));
const type = (selector, text) => () =>
  Object.assign(document.querySelector(selector), {value: text}).dispatchEvent(new Event("input"));
const click = selector => () => document.querySelector(selector).click();
(async () => {
  const times = [];
  const sites = "[data-table=fault_sites]";
  for (const act of [type(".flame input", "function_12"), click(`${sites} [data-name=stack] button`),
                     type(`${sites} input`, "function_12"), click("[aria-label='Zoom in']"),
                     click(`${sites} button.link`)]) {
    const start = performance.now();
    act();
    await frame();
    times.push(performance.now() - start);
  }
  done(Math.max(...times) / 1000);
})();
"""


def make_processes(chance: random.Random) -> Rows:
    """Each lives in up to four intervals."""
    rows: Rows = {name: [] for name in ("processes", "threads", "thread_counts", "memory")}
    for number in range(1, PROCESSES + 1):
        start = chance.randrange((INTERVALS - 3) * SECOND)
        end = start + chance.randrange(3 * SECOND)
        life = {"id": number, "name": f"program{number % 40}", "start_ns": start, "end_ns": end}
        rows["processes"].append(life | {"pid": 1000 + number})
        rows["threads"].append(life | {"process_id": number, "tid": 1000 + number})
        for interval in range(start // SECOND + 1, end // SECOND + 2):
            sizes = {f"{kind}_bytes": chance.randrange(1 << 26) for kind in ("peak", "anonymous", "file")}
            rows["memory"].append({"interval_id": interval, "process_id": number, **sizes})
            key = {"interval_id": interval, "thread_id": number, "enabled_ns": 0, "running_ns": 0}
            rows["thread_counts"] += [
                {**key, "counter_id": counter + 1, "value": chance.randrange(10**7 if counter == 0 else 1000)}
                for counter in range(len(COUNTERS))
            ]
    return rows


def make_stacks(chance: random.Random) -> Rows:
    """Each stack branches off an earlier one and adds three frames, which makes them about 25 deep."""
    rows: Rows = {"stacks": [], "fault_counts": []}
    for _ in range(STACKS):
        caller = chance.randint(0, len(rows["stacks"])) or None
        for _ in range(3):
            rows["stacks"].append(
                {"caller_id": caller, "place_id": chance.randint(1, FUNCTIONS), "is_cut": 0}
            )
            caller = len(rows["stacks"])
        count, thread = int(chance.paretovariate(1.2)), chance.randint(1, PROCESSES)
        rows["fault_counts"].append(
            {"interval_id": chance.randint(1, INTERVALS), "thread_id": thread, "stack_id": caller}
            | {"region_id": thread, "cause": chance.choice(CAUSES), "is_major": 0, "count": count, "jumps": 0}
            | {"total_ns": count * chance.randrange(500, 3000), "max_ns": 3000}
        )
    rows["fault_counts"].sort(key=itemgetter("interval_id"))  # as a run writes them
    return rows


def write_recording(path: Path) -> None:
    chance, numbers = random.Random(1), range(1, FUNCTIONS + 1)
    heap = {"kind": "heap", "address": 1 << 32, "maps": 1, "largest_bytes": 1 << 26, "peak_bytes": 1 << 26}
    rows: Rows = {
        "facts": [{"key": "run.ended_by", "value": "exit"}, {"key": "faults.each", "value": 0}],
        "intervals": [{"start_ns": i * SECOND, "end_ns": (i + 1) * SECOND} for i in range(INTERVALS)],
        "counters": [
            {"name": name, "unit": "count", "source": "measured", "has_gaps": 0} for name in COUNTERS
        ],
        "modules": [{"path": "/usr/bin/server"}],
        "places": [{"module_id": 1, "address": 64 * number} for number in numbers],
        "frames": [
            {
                "place_id": n,
                "depth": 0,
                "function": f"function_{n}",
                "file": f"/src/{n // 20}.c",
                "line": n % 900,
            }
            for n in numbers
        ],
        "regions": [{"process_id": number + 1, **heap} for number in range(PROCESSES)],
        **make_processes(chance),
        **make_stacks(chance),
    }
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA application_id = {int.from_bytes(b'GAZE')}; PRAGMA user_version = 1;")
        database.executescript((BUILD.parent / "src/recording/schema.sql").read_text())
        for table, values in rows.items():
            names = list(values[0])
            database.executemany(
                f"INSERT INTO {table} ({','.join(names)}) VALUES (:{',:'.join(names)})", values
            )


def measure(context: Context) -> Iterator[Row]:
    recording, page, runs = context.folder / "large.gaze", context.folder / "large.html", context.pairs_or(7)
    write_recording(recording)
    writing = estimate([wall_seconds([MEMGAZER, "report", recording, "-o", page]) for _ in range(runs)])
    what = (
        f"HTML of a synthetic recording with {PROCESSES:,} processes and {STACKS:,} stacks: seconds to write"
    )
    yield Row(what, "", f"{writing:.2f}", "under 3", writing.median < 3)
    megabytes = page.stat().st_size / 1e6
    yield Row("its size in MB", "", f"{megabytes:.1f}", "under 10", megabytes < 10)
    if not shutil.which("chromedriver"):
        raise BenchError("chromedriver is not installed")
    from bench.browser import Browser  # the other cases need no Selenium

    with closing(Browser()) as browser:
        times = [(browser.open(page), browser.driver.execute_async_script(ACTIONS)) for _ in range(runs)]
        if complaints := browser.complaints():
            raise BenchError(f"the page failed: {complaints[0]}")
    opening, acting = (estimate(column) for column in zip(*times, strict=True))
    yield Row(
        "seconds until Chromium has drawn all of it", "", f"{opening:.2f}", "under 2", opening.median < 2
    )
    yield Row(
        "seconds for the slowest of search, sort, filter, zoom and choosing a process", "", f"{acting:.2f}"
    )
