"""Choosing what runs already: -p, -t, -n, -G, -C and -a."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from harness.stat import PYTHON, lines_after, notes, rows, wait_until_measuring

pytestmark = pytest.mark.needs_bpf


@contextlib.contextmanager
def measuring(memgazer, *flags):
    """Measures while the block runs. The dictionary is the report once the block has ended."""
    report = {}
    with memgazer.start("stat", "--format", "json", "--engine", "bpf", *flags) as stat:
        wait_until_measuring(stat)
        yield report
        stat.signal(signal.SIGINT)
        report.update(stat.finish().json)


@contextlib.contextmanager
def waiting_program(memgazer, script, before=""):
    with memgazer.start_other(PYTHON, "-c", before + lines_after(script)) as program:
        wait_until(lambda: "ready" in program.stdout, "the program to be ready")
        yield program


def let_run(program):
    program.signal(signal.SIGUSR1)
    wait_until(lambda: "done" in program.stdout, "the program's work")


def copy_of(memgazer, program, name):
    return shutil.copy(memgazer.program(program), memgazer.folder / name)


THREAD = "t = threading.Thread(target=touch, args=(20000,)); t.start(); t.join()"


def test_threads_and_children_started_after_attaching_count_and_earlier_faults_do_not(memgazer):
    script = f"{THREAD}; subprocess.run(['{memgazer.program('fault_rounds')}', '7000', '1'])"
    with waiting_program(memgazer, script) as program, measuring(memgazer, "-p", program.pid) as report:
        let_run(program)
    [python] = [row for row in report["tables"]["processes"] if row["pid"] == program.pid]
    assert python["minor_faults"] == pytest.approx(20000, rel=0.02)
    assert (python["threads"], python["end_ns"]) == (2, None)
    assert python["start_ns"] < 0
    assert rows(report, "fault_rounds")[0]["minor_faults"] == pytest.approx(7000, rel=0.02)


def test_descendants_that_exist_already_are_included(memgazer):
    with memgazer.start_other("sh", "-c", "sh -c 'sleep 60 & echo ready; wait'; true") as shell:
        wait_until(lambda: "ready" in shell.stdout, "the grandchild")
        report = memgazer.json("stat", "--engine", "bpf", "-p", shell.pid, "-d", "50ms")
    assert len(report["tables"]["processes"]) == 3


def test_the_run_ends_with_the_last_of_several_pids(memgazer):
    with (
        memgazer.start_other("sleep", 60) as first,
        memgazer.start_other("sleep", 60) as second,
        memgazer.start("stat", "--format", "json", "-p", first.pid, second.pid) as stat,
    ):
        wait_until_measuring(stat)
        first.signal(signal.SIGTERM)
        second.signal(signal.SIGKILL)
        statuses = {row["pid"]: row["exit_status"] for row in stat.finish().json["tables"]["processes"]}
    assert statuses == {first.pid: 143, second.pid: 137}


def test_one_thread_leaves_out_its_siblings(memgazer):
    before = """import signal, threading
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
go = threading.Event()
other = threading.Thread(target=lambda: (go.wait(), touch(5000)))
other.start()
print(other.native_id)
"""
    with waiting_program(memgazer, "touch(20000); go.set(); other.join()", before) as program:
        tid = int(program.stdout.split()[0])
        assert f"-t {tid}" in memgazer.run("stat", "-p", tid, status=2).stderr
        with memgazer.start("stat", "--format", "json", "--by", "thread", "-t", tid) as stat:
            wait_until_measuring(stat)
            let_run(program)
            report = stat.finish().json
    assert [(row["pid"], row["tid"]) for row in report["tables"]["threads"]] == [(program.pid, tid)]
    assert report["totals"]["minor_faults"] == pytest.approx(5000, rel=0.02)


def test_a_pid_that_is_gone_or_a_zombie_is_refused(memgazer):
    with memgazer.start_other("true") as program:
        os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOWAIT)
        zombie = memgazer.run("stat", "-p", program.pid, status=1)
    for result in (zombie, memgazer.run("stat", "-p", program.pid, status=1)):
        assert f"no process {program.pid}" in result.stderr


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("mg-walker-with-a-long-name", True),
        ("mg-walker-with-", True),  # the task's name
        ("mg-wal*long-nam?", True),
        ("mg-[v-x]alker*", True),
        ("./mg-walker-with-a-long-name", True),
        ("mg-walker", False),
        ("mg-walker-with-a-long-name-too", False),
    ],
)
def test_a_name_is_matched_whole_in_processes_that_start_later(memgazer, pattern, matches):
    program = copy_of(memgazer, "fault_rounds", "mg-walker-with-a-long-name")
    with measuring(memgazer, "-n", pattern) as report:
        memgazer.run_other(program, 5000, 1)
        memgazer.run_other(memgazer.program("fault_rounds"), 5000, 1)
    assert len(report["tables"]["processes"]) == matches
    assert report["totals"]["minor_faults"] == pytest.approx(5000 * matches, rel=0.03)
    assert ("No process had that name" in notes(report)) != matches


def test_a_name_is_found_in_a_running_process_and_in_one_that_takes_it(memgazer):
    rename = "open('/proc/self/comm', 'w').write('mg-renamed')\n"
    with (
        waiting_program(memgazer, "touch(3000)", rename) as early,
        waiting_program(memgazer, rename + "touch(6000)") as late,
        measuring(memgazer, "-n", "mg-renamed") as report,
    ):
        let_run(early)
        let_run(late)
    faults = {row["pid"]: row["minor_faults"] for row in rows(report, "mg-renamed")}
    assert faults == pytest.approx({early.pid: 3000, late.pid: 6000}, rel=0.03)


@pytest.fixture
def cgroup():
    mounts = [Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified")]
    mount = next((path for path in mounts if (path / "cgroup.controllers").exists()), None)
    if not mount or not os.access(mount, os.W_OK):
        pytest.skip("no cgroup v2 tree to write to")
    folder = mount / f"memgazer-test-{os.getpid()}"
    (folder / "inner").mkdir(parents=True)
    yield folder
    (folder / "inner").rmdir()
    folder.rmdir()


def test_a_cgroup_counts_what_runs_inside_it_and_below(memgazer, cgroup):
    def move(to):
        return f"open('{to}/cgroup.procs', 'w').write('0')"

    script = f"touch(9000); {move(cgroup / 'inner')}; {THREAD}; {move(cgroup.parent)}; touch(9000)"
    with waiting_program(memgazer, script) as program, measuring(memgazer, "-G", cgroup.name) as report:
        let_run(program)
    assert [row["pid"] for row in report["tables"]["processes"]] == [program.pid]
    assert 20000 <= report["totals"]["minor_faults"] < 21000


def test_processes_are_grouped_by_the_cgroup_that_they_moved_to(memgazer, cgroup):
    script = f"echo 0 > {cgroup}/inner/cgroup.procs; sleep 0.1; true"
    report = memgazer.json("stat", "--engine", "bpf", "--by", "cgroup", "--", "sh", "-c", script)
    assert [(row["cgroup"], row["processes"]) for row in report["tables"]["cgroups"]] == [
        (f"/{cgroup.name}/inner", 2)
    ]


def test_a_missing_cgroup_is_named(memgazer):
    assert "cgroup" in memgazer.run("stat", "-G", "no/such/group", status=1).stderr


def test_cpus_narrow_a_target(memgazer):
    if len(cpus := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("needs two CPUs")
    script = f"os.sched_setaffinity(0, [{cpus[0]}]); touch(9000); "
    script += f"os.sched_setaffinity(0, [{cpus[1]}]); touch(4000)"
    with (
        waiting_program(memgazer, script) as program,
        measuring(memgazer, "-p", program.pid, "-C", cpus[1], "--by", "cpu") as report,
    ):
        let_run(program)
    assert [row["cpu"] for row in report["tables"]["cpus"]] == [cpus[1]]
    assert report["totals"]["minor_faults"] == pytest.approx(4000, rel=0.03)


def test_the_whole_system_takes_in_old_and_new_processes(memgazer):
    report = memgazer.json("stat", "-a", "--", copy_of(memgazer, "fault_rounds", "mg-new"), 8000, 1)
    assert rows(report, "mg-new")[0]["minor_faults"] == pytest.approx(8000, rel=0.02)
    assert os.getpid() in {row["pid"] for row in report["tables"]["processes"]}


def test_the_run_ends_when_the_last_thread_to_exit_was_beyond_the_limit(memgazer):
    script = """import ctypes, sys, threading, time
go = threading.Event()
def linger(delay): go.wait(); time.sleep(delay)
for delay in [0] * 40 + [0.3]: threading.Thread(target=linger, args=(delay,)).start()
print('ready', flush=True); sys.stdin.read(); go.set(); ctypes.CDLL(None).pthread_exit(None)"""
    with memgazer.start_other(PYTHON, "-c", script, stdin=subprocess.PIPE) as program:
        wait_until(lambda: "ready" in program.stdout, "the threads")
        with memgazer.start("stat", "--format", "json", "--max-threads", 16, "-p", program.pid) as stat:
            wait_until_measuring(stat)
            program.popen.stdin.close()
            program.finish()
            assert stat.finish(timeout=10).json["run"]["ended_by"] == "exit"


def test_as_a_containers_first_process_it_leaves_no_zombies(memgazer):
    script = "(true & echo $! >orphan); while [ -e /proc/$(cat orphan) ]; do sleep 0.01; done"
    stat = [memgazer.path, "stat", "--", "sh", "-c", script]
    memgazer.run_other("unshare", "-pf", "--mount-proc", *stat, timeout=10)
