"""Runs Python and Shell operations in a sandbox."""

from tasks.execution.scripts.host import Host, Result
from tasks.execution.scripts.run import run_script

__all__ = ["Host", "Result", "run_script"]
