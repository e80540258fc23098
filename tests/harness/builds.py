"""Where the builds are."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SANITIZED_BUILD = ROOT / "build-sanitize"

SANITIZER_STATUS = 99
SANITIZER_ENVIRONMENT = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:halt_on_error=1:print_stacktrace=1",
}


def program(name: str, build: Path = BUILD) -> Path:
    """The executable made of tests/programs/NAME.c."""
    path = build / "tests/programs" / name
    assert path.exists(), f"{path} is not built: is it in tests/programs/meson.build?"
    return path


def runtime_files(build: Path) -> list[Path]:
    """memgazer, what it loads and the test programs, relative to the build folder."""
    found = []
    for folder, subfolders, names in os.walk(build):
        subfolders[:] = [name for name in subfolders if not name.endswith(".p") and "meson-" not in name]
        paths = (Path(folder, name) for name in names if not name.endswith("_test"))
        found += [path.relative_to(build) for path in paths if os.access(path, os.X_OK)]
    return found


def copy_runtime(build: Path, destination: Path) -> None:
    """Copies the runtime files so that any user can run them."""
    for name in runtime_files(build):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / name, destination / name)
    for path in [destination, *destination.rglob("*")]:
        path.chmod(0o755)
