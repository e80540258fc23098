"""Stacks and their names, as `memgazer faults` reports them."""

import contextlib
import http.server
import lzma
import re
import shutil
import threading
from pathlib import Path

import pytest

from harness import run, wait_until
from harness.stacks import LINES, SOURCE, Runs, compile_cases, is_cut, names_in, rows_of, touching_stacks

pytestmark = pytest.mark.needs_bpf

CHAIN = ["touch_pages", "inner", "middle", "outer", "main"]
CHAIN_OF_SYMBOLS = ["touch_pages", "outer", "main"]
BUILDS = {
    "gcc": ("gcc", "-g"),
    "dwarf4": ("gcc", "-gdwarf-4", "-gz", "-no-pie"),
    "clang": ("clang", "-gdwarf-5"),
    "static": ("gcc", "-g", "-static"),
    "lto": ("gcc", "-g", "-flto"),
    "debug_frame": ("gcc", "-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
}
CASES = ["rust", "signal", "altstack", "thread", "context", "vdso", "deep", "jit", "memfd"]
LINGER = 30  # rounds of 10 ms, for a file that can be reached only through its process


def assert_whole_chain(stack):
    found = [(frame["function"], frame["file"], frame["line"], frame["inlined"]) for frame in stack[:5]]
    assert found == [(name, str(SOURCE), LINES[name], name in ("inner", "middle")) for name in CHAIN]
    assert stack[-1]["function"] == "_start" and not is_cut(stack)


def build_id(path: Path) -> str:
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def in_own_mounts(mount: str, command: str) -> str:
    return f"unshare -m sh -ec '{mount}; exec {command}'"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The builds. `other` has the layout of `gcc` under another name, so a mix-up shows as a wrong name."""
    folder = tmp_path_factory.mktemp("symbols")
    for name, (compiler, *flags) in BUILDS.items():
        compile_cases(folder / name, *flags, compiler=compiler)
    compile_cases(folder / "other", "-g", "-Dtouch_pages=other_pages")
    compile_cases(
        folder / "cxx", "-g", "-fno-exceptions", compiler="clang", source=SOURCE.with_name("stack_names.cpp")
    )
    for name in ("first", "other"):
        compile_cases(folder / f"{name}.so", "-shared", "-fPIC", f"-Dtouch_pages={name}_pages")

    def objcopy(*arguments):
        run("objcopy", *arguments, cwd=folder)

    objcopy("--only-keep-debug", "gcc", "gcc.debug")
    objcopy("--strip-all", "gcc", "stripped")
    objcopy("--strip-debug", "--strip-symbol=outer", "gcc", "gap")
    objcopy("--add-gnu-debuglink=gcc.debug", "stripped", "debuglink")
    objcopy("--remove-section=.note.gnu.build-id", "debuglink", "crc")
    (folder / "stale").mkdir()
    objcopy("--only-keep-debug", "other", "stale/gcc.debug")
    for name in ("debuglink", "crc"):
        shutil.copy(folder / name, folder / "stale")
    objcopy("--strip-debug", "gcc.debug", "symbols")
    (folder / "symbols.xz").write_bytes(lzma.compress((folder / "symbols").read_bytes()))
    objcopy("--add-section=.gnu_debugdata=symbols.xz", "stripped", "minidebug")
    objcopy(f"--update-section=.debug_info={folder / 'symbols.xz'}", "gcc", "damaged")
    return folder


@pytest.fixture(scope="module")
def runs(folder):
    """One recording. Every process in it has exited by the time that its frames are named."""
    programs = [*BUILDS, "cxx", "stripped", "gap", "debuglink", "crc", "minidebug", "damaged"]
    commands = {name: f"{{run}} ./{name} plain 1" for name in programs}
    commands |= {case: f"{{run}} ./gcc {case} 1" for case in CASES}
    commands |= {f"static_{case}": f"{{run}} ./static {case} 1" for case in ("signal", "thread")}
    commands |= {f"stale_{name}": f"{{run}} stale/{name} plain 1" for name in ("debuglink", "crc")}
    commands |= {
        "libraries": "{run} ./gcc libraries 1 ./first.so ./other.so",
        "deleted": f"cp gcc gone; exec 3<gone; rm gone; {{run}} /proc/self/fd/3 plain {LINGER}; exec 3<&-",
        "replaced": f"cp gcc program; {{run}} ./program plain {LINGER}",
        "replacement": "cp other new; mv new program; {run} ./program plain 1",
        "overwritten": "cp gcc twice; {run} ./twice plain 1",
        "overwriter": "sleep 0.02; cp other twice; {run} ./twice plain 1",
        "mounted": "cp other covered; {run} "
        + in_own_mounts("mount --bind gcc covered", f"./covered plain {LINGER}"),
    }
    runs = Runs(folder, commands)
    for label in ("jit", "memfd"):
        Path(f"/tmp/perf-{runs.pid(label)}.map").unlink()
    return runs


@pytest.mark.parametrize("label", [*BUILDS, "debuglink", "crc", "deleted", "replaced", "mounted"])
def test_frames_have_their_functions_files_and_lines(runs, label):
    assert_whole_chain(runs.stack(label))


def test_addresses_are_those_that_addr2line_takes(runs, folder):
    addresses = [frame["address"] for frame in runs.stack("stripped")[:3]]
    assert run("addr2line", "-fie", folder / "gcc", *addresses).stdout.splitlines()[::2] == CHAIN


def test_cxx_names_are_spelled_out(runs):
    names = ["shelf::Store<char>::put(long)", "shelf::Store<char>::fill(long, int)", "main"]
    assert names_in(runs.stack("cxx"))[:3] == names


def test_rust_names_are_spelled_out_without_hashes(runs):
    assert names_in(runs.stack("rust"))[4:7] == ["shelf::Store::fill", "shelf::stock::refill", "main"]


@pytest.mark.parametrize("label", ["minidebug", "damaged"])
def test_symbols_name_frames_where_dwarf_cannot(runs, label):
    stack = runs.stack(label)
    assert names_in(stack)[:3] == CHAIN_OF_SYMBOLS and not is_cut(stack)


@pytest.mark.parametrize("label", ["stripped", "stale_debuglink", "stale_crc"])
def test_without_its_own_debug_file_a_stripped_program_is_unwound_but_not_named(runs, label):
    stack = runs.stack(label)
    assert [(frame["function"], frame["file"], frame["line"]) for frame in stack[:3]] == [
        (None, None, None)
    ] * 3
    assert not is_cut(stack)


def test_a_frame_without_a_symbol_is_module_and_offset_not_its_neighbour(runs, memgazer, folder):
    stack = runs.stack("gap")
    assert names_in(stack)[:3] == ["touch_pages", None, "main"]
    folded = memgazer.run("faults", "--format", "folded", "--", folder / "gap", "plain", 1).stdout
    assert f";main;gap+{stack[1]['address']};touch_pages" in folded


@pytest.mark.parametrize("label", ["signal", "static_signal"])
def test_a_handlers_stack_goes_on_into_the_code_that_it_interrupted(runs, label):
    stack = runs.stack(label)
    assert [name for name in names_in(stack) if name in ("handler", "in_handler", "main", "_start")] == [
        "handler",
        "in_handler",
        "main",
        "_start",
    ]
    assert not is_cut(stack)


@pytest.mark.parametrize(
    ("label", "last"), [("thread", "worker"), ("static_thread", "worker"), ("context", "outer")]
)
def test_a_thread_or_a_coroutine_is_complete_at_its_own_start(runs, label, last):
    stack = runs.stack(label)
    assert last in names_in(stack) and "main" not in names_in(stack) and not is_cut(stack)


def test_stacks_lead_out_of_the_vdso(runs):
    stack = runs.stack("vdso")
    assert stack[0]["module"] == "[vdso]" and "in_vdso" in names_in(stack) and not is_cut(stack)


@pytest.mark.parametrize("label", ["jit", "memfd"])
def test_a_perf_map_names_made_code(runs, label):
    stack = runs.stack(label)
    assert names_in(stack)[3:6] == ["outer", "JS:*made code.js:1", "run_made_code"] and not is_cut(stack)


def test_a_stack_too_deep_to_copy_is_marked_as_cut(runs):
    stack = runs.stack("deep")
    assert set(names_in(stack)[4:]) == {"descend"} and 100 < len(stack) < 200 and is_cut(stack)
    assert not any(row["stack_complete"] for row in rows_of(runs.report) if row["stack"] == stack)


def test_a_handler_on_a_stack_of_its_own_is_marked_as_cut(runs):
    stack = runs.stack("altstack")
    assert names_in(stack)[3:5] == ["outer", "handler"] and is_cut(stack)


def test_two_libraries_at_one_address_keep_their_own_names(runs, folder):
    first, second = (folder / "libraries.out").read_text().split()
    assert first == second
    found = {(stack[0]["function"], Path(stack[0]["module"]).name) for stack in runs.stacks("libraries")}
    assert found == {("first_pages", "first.so"), ("other_pages", "other.so")}


@pytest.mark.parametrize("label", ["replacement", "overwriter"])
def test_a_new_program_at_an_old_path_has_its_own_names(runs, label):
    assert runs.stack(label)[0]["function"] == "other_pages"


def test_a_program_overwritten_in_place_never_gets_the_names_of_its_successor(runs):
    assert runs.stack("overwritten")[0]["function"] in ("touch_pages", None)


def test_running_processes_are_named_whatever_is_at_their_paths(memgazer, folder):
    here = memgazer.folder
    for name, source in {"deleted": "gcc", "replaced": "gcc", "new": "other", "covered": "other"}.items():
        shutil.copy(folder / source, here / name)
    commands = {
        "deleted": "./deleted plain 99999",
        "replaced": "./replaced plain 99999",
        "covered": in_own_mounts(f"mount --bind {folder}/gcc covered", "./covered plain 99999"),
    }
    with contextlib.ExitStack() as started:
        pids = []
        for name, command in commands.items():
            pids.append(started.enter_context(memgazer.start_other("sh", "-c", f"exec {command}")).pid)
            wait_until(lambda name=name: Path(f"/proc/{pids[-1]}/comm").read_text() == f"{name}\n", name)
        (here / "deleted").unlink()
        (here / "new").rename(here / "replaced")
        report = memgazer.json("faults", "-p", ",".join(map(str, pids)), "-d", "500ms")
    for pid in pids:
        (stack,) = touching_stacks(report, pid)
        assert_whole_chain(stack)


@pytest.mark.parametrize("seen_by", ["memgazer", "process"])
def test_debug_files_are_found_by_build_id(memgazer, folder, seen_by):
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("there is no /usr/lib/debug to mount over")
    name = build_id(folder / "gcc")
    place = memgazer.folder / "debug/.build-id" / name[:2]
    place.mkdir(parents=True)
    shutil.copy(folder / "gcc.debug", place / f"{name[2:]}.debug")
    mounted = ["unshare", "-m", "sh", "-ec", 'mount --bind debug /usr/lib/debug; exec "$@"', "sh"]
    faults = [memgazer.path, "faults", "--format", "json", "--"]
    prefix = mounted + faults if seen_by == "memgazer" else faults + mounted
    report = memgazer.run_other(*prefix, folder / "stripped", "plain", 2 * LINGER).json
    assert_whole_chain(max(rows_of(report), key=lambda row: row["count"])["stack"])


@contextlib.contextmanager
def debuginfod(files: dict[str, bytes]):
    """A server on loopback. Gives its URL and the list of the paths asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("flags", "served"), [([], "gcc"), (["--debuginfod"], "gcc"), (["--debuginfod"], "other")]
)
def test_debuginfod_is_asked_only_on_request_and_its_answer_is_checked(folder, tmp_path, flags, served):
    path = f"/buildid/{build_id(folder / 'gcc')}/debuginfo"
    with debuginfod({path: (folder / served).read_bytes()}) as (url, asked):
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "no_proxy": "*"}
        stack = Runs(tmp_path, {"it": f"{{run}} {folder}/stripped plain 1"}, *flags, env=env).stack("it")
    assert asked.count(path) == 1 if flags else asked == []
    if flags and served == "gcc":
        assert_whole_chain(stack)
    else:
        assert stack[0]["function"] is None


def test_debuginfod_without_a_server_is_refused(memgazer):
    result = memgazer.run("faults", "--debuginfod", "--", "true", env={"DEBUGINFOD_URLS": ""}, status=None)
    assert result.status != 0 and "DEBUGINFOD_URLS is not set" in result.stderr


PYTHON = """
import argparse, asyncio, decimal, email.parser, json, sqlite3, unittest
rows = json.loads(json.dumps([{"id": i, "tags": [str(i)] * 5} for i in range(50000)]))
def descend(levels):  # map makes each level a call in C too
    return [bytearray(50000), *map(descend, [levels - 1] if levels else [])]
descend(150)
"""
SQL = f"""
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000)
  SELECT i, hex(randomblob(40)) AS text FROM n;
CREATE INDEX by_text ON t(text);
CREATE VIEW v0 AS SELECT * FROM t;
{"".join(f"CREATE VIEW v{i + 1} AS SELECT DISTINCT * FROM v{i} LIMIT 2000;" for i in range(60))}
SELECT count(*) FROM v60 WHERE {" + ".join(["i"] * 300)};
"""


@pytest.mark.parametrize(
    "command", [["/usr/bin/python3", "-c", PYTHON], ["sqlite3", ":memory:", SQL]], ids=["python3", "sqlite3"]
)
def test_97_percent_of_a_real_programs_faults_reach_its_entry_point(memgazer, command):
    report = memgazer.json("faults", "--", "sh", "-c", 'exec "$@" >/dev/null', "sh", *command)
    rows = [row for row in rows_of(report) if row["name"] == Path(command[0]).name and row["stack"]]
    program = Path(shutil.which(command[0])).resolve()
    entry = int(re.search(r"Entry point address: +(\w+)", run("readelf", "-h", program).stdout)[1], 16)

    def is_entry(frame):
        is_loader = Path(frame["module"] or "").name.startswith("ld-")
        return is_loader or (frame["module"] == str(program) and 0 <= int(frame["address"], 16) - entry < 64)

    reached = sum(row["count"] for row in rows if row["stack_complete"] and is_entry(row["stack"][-1]))
    total = sum(row["count"] for row in rows_of(report) if row["name"] != "sh")
    assert total > 3000 and max(len(row["stack"]) for row in rows) > 100
    assert reached / total >= 0.97
    assert report["totals"]["complete_stack_share"] >= 0.97
