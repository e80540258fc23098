"""`perf stat` as an oracle. A shell is a callable that runs a script, here or in a guest."""

import json
import re
from collections.abc import Callable

from harness.processes import Result

Shell = Callable[[str], Result]
# perf lists these among the software events, but the kernel counts nothing for them.
PLACEHOLDERS = {"dummy", "bpf-output", "duration_time", "system_time", "user_time"}
# memgazer also sees the shell start and the command end, which take a few switches and migrations.
RARE_EVENT_SLACK = 10


def parse_counts(text: str) -> dict[str, float]:
    """The output of `perf stat -x,`, less what it could not count. Times are in nanoseconds."""
    lines = re.findall(r"^([\d.]+),(\w*),([^,]+),", text, re.M)
    return {event: float(count) * (1e6 if unit == "msec" else 1) for count, unit, event in lines}


def countable_events(shell: Shell, kinds: str) -> list[str]:
    """The events of kinds such as "sw" or "hw cache". perf lists only those that it could open."""
    return sorted(set(shell(f"perf list --raw-dump {kinds}").stdout.split()) - PLACEHOLDERS)


def key_of(report: dict, event: str) -> str:
    """The key of an event that was named with -e. Those follow the metrics."""
    return [key for key in report["totals"] if report["sources"].get(key, {}).get("event") == event][-1]


def count_with_both(shell: Shell, options: str, events: list[str], command: str) -> tuple[dict, dict]:
    """memgazer's counts and perf's, of one and the same run: a shell waits for perf, then execs it."""
    listed = ",".join(events)
    output = shell(f"""
        rm -f pid go done; mkfifo pid go done
        memgazer stat --format json {options} -e {listed} -- \\
            sh -c 'echo $$ >pid; read -r _ <go; exec {command} 3>done' &
        LC_ALL=C perf stat -x, -o perf.csv -e {listed} -p $(cat pid) -- sh -c 'echo >go; cat done'
        wait $!; echo @@; cat perf.csv""")
    own_text, _, perf_text = output.stdout.partition("@@")
    report = json.loads(own_text)
    return {event: report["totals"][key_of(report, event)] for event in events}, parse_counts(perf_text)
