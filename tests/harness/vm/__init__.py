"""Guests for the tests in tests/vm: Debian's 6.1 kernels under QEMU, in software emulation."""

from harness.vm.config import ARM64, X86_64, Config
from harness.vm.guest import Guest

__all__ = ["ARM64", "X86_64", "Config", "Guest"]
