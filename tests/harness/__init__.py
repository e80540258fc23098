"""What tests share. The fixtures are in tests/conftest.py."""

from harness.builds import BUILD, ROOT, program
from harness.memgazer import Memgazer
from harness.processes import Process, Result, run, wait_until

__all__ = ["BUILD", "ROOT", "Memgazer", "Process", "Result", "program", "run", "wait_until"]
