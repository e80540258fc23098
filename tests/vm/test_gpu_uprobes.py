"""The GPU's uprobes on the stand-in drivers: on Linux 6.1, on arm64, and with -a and -G."""

from harness.gpu import MIB, Traced, assert_same_counts
from harness.stacks import functions
from harness.vm import ARM64, X86_64, Config

PRELUDE = "export LD_LIBRARY_PATH=/build/tests/cuda/standin PATH=$PATH:/build/tests/cuda"
GUESTS = [Config(each, memory_mib=768, prelude=PRELUDE) for each in (ARM64, X86_64)]
GPU = "memgazer gpu --engine uprobes -o report.json"


def trace(guest, script: str) -> Traced:
    return Traced(guest.run(f"{script}; cp report.json /last.json"), guest.run("cat /last.json").json)


def quirk(guest, arguments: str) -> Traced:
    folder = "/build/tests/cuda/quirky"
    return trace(guest, f"LD_LIBRARY_PATH={folder} {GPU} -- {folder}/gpu_quirks {arguments}")


def test_the_whole_system_has_exact_counts(guest):
    assert_same_counts(trace(guest, f"{GPU} -a -- gpu_known counts"))


def test_a_running_process_in_a_cgroup_is_probed(guest):
    traced = trace(
        guest,
        f"""
        mkdir group; mount -t cgroup2 none group; mkdir -p group/gpu; mkfifo said
        gpu_hazards await >said & exec 3<said; read -r _ <&3
        echo $! >group/gpu/cgroup.procs
        {GPU} -G $PWD/group/gpu -- sh -c "kill -USR1 $!; read -r _" <&3
        umount group""",
    )
    [process] = traced.table("gpu_processes")
    assert (process["allocated_bytes"], process["unknown_frees"], traced.launches) == (2 * MIB, 1, {None: 4})


def test_nested_calls_count_once(guest):
    traced = quirk(guest, "nest")
    assert sorted(row["allocated_bytes"] for row in traced.table("gpu_sites")) == [1000, 2000]
    assert (traced.transfers, traced.launches) == ({"h2d": [3, 300], "d2d": [1, 50]}, {})


def test_a_launchs_stream_is_found_among_its_arguments(guest):
    assert quirk(guest, "kernels").launches["beside"] == 6


def test_known_stacks_tell_two_callers_apart(guest):
    traced = quirk(guest, "callers 3000")
    sites = {"first_caller" in functions(row): row["allocated_bytes"] for row in traced.table("gpu_sites")}
    assert sites == {True: 3000 * 100, False: 3000 * 300}
