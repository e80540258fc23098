"""Reading what tests/programs/wait_cases.c says of itself, and finding it in reports."""

from harness.stacks import functions


def told(output: str, what: str) -> dict[int, list[str]]:
    """By thread id, the words after `what`."""
    lines = [line.split() for line in output.splitlines()]
    return {int(words[0]): words[2:] for words in lines if words[1:2] == [what]}


def timed_ns(output: str, function: str) -> int:
    [words] = [words for line in output.splitlines() if function in (words := line.split())]
    return int(words[3])


def waits_in(report, function: str) -> list[dict]:
    return [row for row in report["tables"]["offcpu"] if function in functions(row)]


def class_of(report, function: str) -> str:
    blocked = [row for row in waits_in(report, function) if row["class"] != "cpu"]
    return max(blocked, key=lambda row: row["total_ns"])["class"]


def total_ns(rows) -> int:
    return sum(row["total_ns"] for row in rows)


def accounted_ns(row) -> int:
    return row["runtime_ns"] + row["runnable_ns"] + row["blocked_ns"]


def life_ns(report, row) -> int:
    """Its part of the report's period."""
    start = report["run"]["start_ns"]
    return (row["end_ns"] or start + report["run"]["duration_ns"]) - max(row["start_ns"], start)


def thread(report, name: str) -> dict:
    [row] = [row for row in report["tables"]["sched"] if row["name"] == name]
    return row


def finding_ids(report) -> list[str]:
    return [finding["id"] for finding in report["findings"]]
