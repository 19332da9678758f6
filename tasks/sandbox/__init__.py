"""Runs Python and Shell operations in a sandbox."""

from tasks.sandbox.host import Host, Result
from tasks.sandbox.run import run_script

__all__ = ["Host", "Result", "run_script"]
