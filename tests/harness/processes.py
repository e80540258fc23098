"""Running a command under a time limit, and noticing what it leaves behind."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.builds import SANITIZER_ENVIRONMENT

TIMEOUT_S = 120


def reject_constant(name):
    raise AssertionError(f"the JSON holds {name}")


@dataclass
class Result:
    command: str
    status: int  # as a shell shows it: 128 + signal
    stdout: str
    stderr: str

    def __str__(self):
        return (
            f"{self.command}\nstatus {self.status}\n"
            f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}"
        )

    def expect(self, status: int | None) -> "Result":
        """None accepts any status."""
        assert status is None or self.status == status, f"expected status {status} of {self}"
        return self

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=reject_constant)

    @property
    def json_lines(self):
        return [json.loads(line, parse_constant=reject_constant) for line in self.stdout.splitlines()]


def wait_until(condition: Callable[[], object], what: str, timeout: float = 30):
    """Polls until the condition is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(0.01)
    return value


def session_members(session: int) -> dict[int, str]:
    """The names of the session's live processes, by pid."""
    members = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError):
            head, _, tail = Path("/proc", pid, "stat").read_text(errors="replace").rpartition(") ")
            state, _parent, _group, its_session = tail.split()[:4]
            if int(its_session) == session and state != "Z":
                members[int(pid)] = head.partition("(")[2]
    return members


def read_whole(file) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Process:
    """A command in a session of its own. Leaving its `with` block kills all that is left of the session.

    `env` adds to the environment, `input` is its standard input, and other options go to Popen.
    """

    def __init__(self, *argv, env=None, input="", **options):
        argv = [str(argument) for argument in argv]
        self.command = shlex.join(argv)
        self._files = contextlib.ExitStack()
        stdin, self._stdout, self._stderr = (
            self._files.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
            for _ in range(3)
        )
        stdin.write(input.encode())
        stdin.seek(0)
        options = {"stdin": stdin, "stdout": self._stdout, "stderr": self._stderr} | options
        environment = {**os.environ, **SANITIZER_ENVIRONMENT, **(env or {})}
        self.popen = subprocess.Popen(argv, env=environment, start_new_session=True, **options)
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        while members := session_members(self.pid):
            for pid in members:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.popen.wait()
        self._files.close()

    @property
    def stdout(self) -> str:
        """What it has written so far."""
        return read_whole(self._stdout)

    @property
    def stderr(self) -> str:
        return read_whole(self._stderr)

    def signal(self, number: int, group: bool = False) -> None:
        """With `group`, the signal reaches its children too, as Ctrl-C does."""
        (os.killpg if group else os.kill)(self.pid, number)

    def finish(self, status: int | None = 0, timeout: float = TIMEOUT_S, survivors: bool = False) -> Result:
        """Waits for its end, then checks its status and, unless `survivors`, that no child lives on."""
        try:
            code = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s: {self.command}\n{self.stderr}") from None
        result = Result(self.command, code if code >= 0 else 128 - code, self.stdout, self.stderr)
        assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, str(result)
        result.expect(status)
        if not survivors and (left := session_members(self.pid)):
            wait_until(lambda: not session_members(self.pid), f"the end of {left}, left by {result}", 5)
        return result


def run(*argv, status: int | None = 0, timeout: float = TIMEOUT_S, survivors=False, **options) -> Result:
    with Process(*argv, **options) as process:
        return process.finish(status, timeout, survivors)
