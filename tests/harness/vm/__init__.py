"""Guests for the tests in tests/vm: Debian's 6.1 kernels under QEMU, in software emulation."""

from harness.vm.config import ARM64, X86_64, Config
from harness.vm.guest import Guest

STAT = "memgazer stat --format json"

__all__ = ["ARM64", "STAT", "X86_64", "Config", "Guest"]
