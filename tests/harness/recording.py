"""Recordings written by hand, as docs/recording.md describes them, for cases that no machine here gives."""

import sqlite3
from pathlib import Path

from harness.builds import ROOT

SECOND = 10**9


class Recording:
    """A finished run of `intervals` seconds."""

    def __init__(self, path: Path, intervals: int = 1):
        self.path = path
        self.database = sqlite3.connect(path, isolation_level=None)
        self.database.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA application_id = {int.from_bytes(b'GAZE')}; "
            "PRAGMA user_version = 1;" + (ROOT / "src/recording/schema.sql").read_text()
        )
        self.add("facts", key="run.ended_by", value="exit")
        for index in range(intervals):
            self.add("intervals", start_ns=index * SECOND, end_ns=(index + 1) * SECOND)

    def add(self, table: str, **row) -> int:
        """Bytes are stored as text, valid or not."""
        marks = ", ".join("CAST(? AS TEXT)" if isinstance(value, bytes) else "?" for value in row.values())
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        return self.database.execute(sql, list(row.values())).lastrowid

    def process(self, pid: int, name="program", **fields) -> int:
        """Adds a process with one thread, and returns the thread."""
        process = self.add("processes", pid=pid, name=name, **({"start_ns": 0} | fields))
        return self.add("threads", process_id=process, tid=pid, name=name, start_ns=0)

    def counter(self, name: str, has_gaps: bool = False) -> int:
        found = self.database.execute("SELECT id FROM counters WHERE name = ?", [name]).fetchone()
        if found:
            return found[0]
        return self.add("counters", name=name, unit="count", source="measured", has_gaps=has_gaps)

    def count(self, thread: int, interval: int = 1, **values) -> None:
        """Each value is a count, or a count with its enabled and running times."""
        for name, value in values.items():
            fields = value if isinstance(value, tuple) else (value, 0, 0)
            row = (interval, thread, self.counter(name), *fields)
            self.database.execute("INSERT INTO thread_counts VALUES (?, ?, ?, ?, ?, ?)", row)
