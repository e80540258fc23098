"""The C unit tests once more on arm64, where they run the NEON code and char is unsigned."""

import pytest

from harness import ROOT
from harness.cmocka import case_names
from harness.vm import ARM64, Config

GUESTS = [Config(ARM64, build_files=("tests/unit/*_test",), source_folders=("tests/fixtures",))]
SOURCES = sorted((ROOT / "tests/unit").glob("*_test.c"))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_every_case_passes(guest, source):
    output = guest.run(f"/build/tests/unit/{source.stem}").stdout
    for name in case_names(source):
        assert f"[       OK ] {name}\n" in output or f"[  SKIPPED ] {name}\n" in output
