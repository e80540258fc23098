"""What the tests of stat share."""

import json
from pathlib import Path

from harness.processes import wait_until

PYTHON = "/usr/bin/python3"


def rows(report, name, table="processes"):
    return [row for row in report["tables"][table] if row["name"] == name]


def notes(report):
    return " ".join(report["notes"])


def stat_beside_wait4(user, *command, flags=(), wrapper=()):
    """memgazer's report of a command, and what wait4 told its parent in the same run."""
    stat = [user.path, "stat", "--format", "json", *flags]
    report = user.run_other(*wrapper, *stat, "--", user.program("wait4_report"), "usage", *command).json
    return report, json.loads((user.folder / "usage").read_text())


def lines_after(script):
    """A Python program that says "ready", runs the script on SIGUSR1, says "done", and ends on another."""
    wait = "signal.sigwait([signal.SIGUSR1])"
    return (
        "import mmap, os, signal, subprocess, threading\n"
        "def touch(pages):\n"
        "    region = mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE)\n"
        "    region.madvise(mmap.MADV_NOHUGEPAGE)\n"
        "    region[:: mmap.PAGESIZE] = bytes(pages)\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n"
        f"touch(30000)\nprint('ready', flush=True)\n{wait}\n{script}\nprint('done', flush=True)\n{wait}\n"
    )


def wait_until_measuring(process):
    """Waits until memgazer is in its event loop, where alone it waits for signals with a time limit."""
    wchan = Path(f"/proc/{process.pid}/wchan")

    def is_waiting():
        assert process.popen.poll() is None, process.stderr
        return "sigtimedwait" in wchan.read_text()

    wait_until(is_waiting, "memgazer to start measuring")
