"""A simulated program behaves as it does alone, and what cannot be simulated gets a clear message."""

import os
import platform
import resource
import shutil
import signal
import struct

import pytest

from harness import Memgazer, wait_until

pytestmark = pytest.mark.needs_valgrind
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the instruction is x86-64's")


def assert_unchanged(memgazer, *command, **options):
    bare = memgazer.run_other(*command, status=None, **options)
    simulated = memgazer.run(
        "stat", "--simulate", "-o", "report.json", "--", *command, status=bare.status, **options
    )
    assert (simulated.stdout, simulated.stderr) == (bare.stdout, bare.stderr)
    return bare


def report_text(memgazer) -> str:
    return (memgazer.folder / "report.json").read_text()


def executable(path, content: bytes):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("preload", [{}, {"LD_PRELOAD": "libm.so.6"}], ids=["plain", "preload"])
def test_environment_arguments_input_and_status_are_unchanged(memgazer, preload):
    script = 'echo "$0"; env; cat; ls /missing; cat /proc/self/cmdline /proc/self/comm; exit 3'
    assert assert_unchanged(memgazer, "sh", "-c", script, env=preload, input="typed\n").status == 3


def test_a_script_and_a_chosen_argv0_are_unchanged(memgazer):
    executable(
        memgazer.folder / "script",
        b'#!/bin/bash -e\necho "$0" "$@"\n(exec -a other cat /proc/self/cmdline)\n',
    )
    assert assert_unchanged(memgazer, "./script", "a b", "--help").stdout.startswith(
        "./script a b --help\nother\0"
    )


def test_descriptors_and_their_limit_are_unchanged(memgazer):
    script = "ulimit -n; sh -c 'ulimit -n; for fd in $(seq 3 255); do test -e /dev/fd/$fd && echo $fd; done'"
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    bare = assert_unchanged(
        memgazer,
        "sh",
        "-c",
        script,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)),
    )
    assert bare.stdout == "256\n256\n"


def test_the_program_can_lower_its_descriptor_limit(memgazer):
    assert (
        assert_unchanged(memgazer, "sh", "-c", "ulimit -n 64; ulimit -n; sh -c 'ulimit -n'").stdout
        == "64\n64\n"
    )


def test_a_stack_limit_beyond_valgrinds_own_is_kept(memgazer):
    limit = (64 << 20, resource.getrlimit(resource.RLIMIT_STACK)[1])
    command = [memgazer.program("odd_code"), "deep"]
    assert (
        assert_unchanged(
            memgazer, *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, limit)
        ).status
        == 0
    )


def test_a_script_whose_interpreter_is_a_script_runs_uncounted(memgazer):
    executable(memgazer.folder / "inner", b"#!/bin/echo flag\n")
    executable(memgazer.folder / "outer", b"#!./inner\n")
    assert assert_unchanged(memgazer, "sh", "-c", "./outer word").stdout == "flag ./inner ./outer word\n"
    assert "its interpreter is a script too" in report_text(memgazer)


def test_signals_are_handled_and_kill_silently(memgazer):
    script = "trap 'echo caught' USR1; kill -USR1 $$; kill -SEGV $$"
    bare = assert_unchanged(
        memgazer, "sh", "-c", script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    )
    assert (bare.stdout, bare.status) == ("caught\n", 128 + signal.SIGSEGV)


def test_a_handler_can_repair_a_fault_and_return(memgazer):
    assert assert_unchanged(memgazer, memgazer.program("odd_code"), "repair").status == 0


@x86_only
def test_the_flags_of_arithmetic_reach_the_next_block(memgazer):
    assert assert_unchanged(memgazer, memgazer.program("odd_code"), "flags").status == 0


def test_the_users_valgrind_settings_are_not_obeyed(memgazer):
    (memgazer.folder / ".valgrindrc").write_text("--no-such-option\n")
    settings = {
        "VALGRIND_OPTS": "--no-such-option",
        "VALGRIND_LIB": "/missing",
        "TMPDIR": "/missing",
        "HOME": str(memgazer.folder),
    }
    assert assert_unchanged(memgazer, "sh", "-c", "env", env=settings).status == 0


def test_the_program_runs_on_when_memgazer_is_killed(memgazer):
    walker = memgazer.program("load_rounds")
    script = f"touch started; until test -e go; do :; done; {walker} 1000 64 5000 && touch done"
    with memgazer.start("stat", "--simulate", "--", "sh", "-c", script) as process:
        wait_until((memgazer.folder / "started").exists, "the program to start")
        process.signal(signal.SIGKILL)
        process.finish(128 + signal.SIGKILL, survivors=True)
        (memgazer.folder / "go").touch()
        wait_until((memgazer.folder / "done").exists, "the program to finish")
        assert process.stderr == ""


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_program_that_scribbles_over_its_ring_harms_nothing(memgazer, seed):
    script = f"{memgazer.program('ring_scribbler')} {seed}; {memgazer.program('load_rounds')} 1000 64 1000"
    result = memgazer.run("stat", "--simulate", "--format", "json", "--", "sh", "-c", script)
    assert result.stderr == "not shrunk\nscribbled\n"
    assert "'ring_scribbler' overwrote the simulator's trace buffer" in result.stdout
    [walker] = [row for row in result.json["tables"]["processes"] if row["name"] == "load_rounds"]
    assert walker["l1d_loads"] == pytest.approx(1_000_000, rel=0.2)


@x86_only
@pytest.mark.parametrize(("kind", "is_noted"), [("avx512", True), ("trap", False)])
def test_an_instruction_that_valgrind_cannot_run_is_named(memgazer, kind, is_noted):
    result = memgazer.run(
        "stat",
        "--simulate",
        "--",
        memgazer.program("odd_code"),
        kind,
        status=128 + signal.SIGILL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    )
    text = " ".join(result.stderr.split())
    assert ("AVX-512 instruction that Valgrind cannot run (bytes 62 f1" in text) == is_noted
    assert ("Valgrind cannot run" in text) == is_noted and "==" not in text


@pytest.fixture
def setuid_echo(memgazer):
    copy = shutil.copy("/bin/echo", memgazer.folder)
    os.chmod(copy, 0o4700)
    return copy


def test_a_setuid_command_is_refused(memgazer, setuid_echo):
    result = memgazer.run("stat", "--simulate", "--", setuid_echo, "ran", status=125)
    assert "setuid" in result.stderr and "without --simulate" in result.stderr and not result.stdout


def test_a_setuid_child_runs_uncounted_and_is_noted(memgazer, setuid_echo):
    assert assert_unchanged(memgazer, "sh", "-c", f"{setuid_echo} ran; true").stdout == "ran\n"
    assert "'echo' and its children ran without simulation" in report_text(memgazer)


def test_a_32_bit_command_is_refused(memgazer):
    i386_header = struct.pack("<4s3B9xHHI", b"\x7fELF", 1, 1, 1, 2, 3, 1).ljust(52, b"\0")
    program = executable(memgazer.folder / "old", i386_header)
    assert "32-bit" in memgazer.run("stat", "--simulate", "--", program, status=125).stderr


def test_a_missing_interpreter_is_status_127(memgazer):
    script = executable(memgazer.folder / "script", b"#!/missing\n")
    assert "interpreter" in memgazer.run("stat", "--simulate", "--", script, status=127).stderr


def test_bad_geometry_is_wrong_usage(memgazer):
    result = memgazer.run("stat", "--simulate", "--l1d", "32K,7,64", "--", "touch", "ran", status=2)
    assert "--l1d 32K,7,64: the size must be a multiple" in result.stderr
    assert not (memgazer.folder / "ran").exists()


def test_a_build_without_the_tool_names_the_remedy(memgazer):
    shutil.copy(memgazer.path, memgazer.folder)
    result = Memgazer(memgazer.folder, memgazer.folder).run("stat", "--simulate", "--", "true", status=125)
    assert "Valgrind's development files" in result.stderr and "Debian: valgrind" in result.stderr
