"""The resource limits of a script, and the checks that apply them to all its processes together."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MB = 1024 * 1024
TEMPORARY_FOLDERS = ("/tmp", "/dev/shm")


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 1024
    processes: int = 128
    output_mb: int = 10
    temporary_mb: int = 512
    temporary_files: int = 50_000

    @property
    def memory_message(self) -> str:
        return f"The script exceeded its memory limit of {self.memory_mb:,} MB. Work on fewer rows at a time."

    @property
    def processes_message(self) -> str:
        return f"The script exceeded its limit of {self.processes} processes and threads. Start fewer at a time."

    @property
    def output_message(self) -> str:
        return f"The script exceeded its output limit of {self.output_mb} MB. Print less, and store rows with write."

    @property
    def temporary_files_message(self) -> str:
        return (
            f"The script exceeded its limit of {self.temporary_mb} MB or {self.temporary_files:,} temporary files. "
            "Stream the data through a pipe instead."
        )

    def explain(self, error: str) -> str:
        """Return the message of the limit that explains an error, if the kernel enforced it before the monitor did."""
        signs = {
            r"MemoryError|(?i:cannot allocate|memory exhausted|out of memory)": self.memory_message,
            r"(fork|BlockingIOError):.*Resource temporarily unavailable|can't start new thread": self.processes_message,
            r"No space left on device": self.temporary_files_message,
        }
        return next((limit for sign, limit in signs.items() if re.search(sign, error)), "")

    def exceeded_in(self, root: Path) -> str:
        """Return the message of the limit that the sandbox with this root has exceeded, or an empty text."""
        # The sandbox may end at any moment.
        with suppress(OSError):
            processes = [path for path in (root / "proc").iterdir() if path.name.isdigit() and path.name != "1"]
            statuses = [_read(process / "status") for process in processes]
            if _total("Threads", statuses) > self.processes:
                return self.processes_message
            if _total("RssAnon|RssShmem|VmSwap", statuses) > self.memory_mb * 1024:
                # Forked processes share pages. Counting each once is slow, so it is done only above the limit.
                shares = [_read(process / "smaps_rollup") for process in processes]
                if _total("Pss_Anon|Pss_Shmem|SwapPss", shares) > self.memory_mb * 1024:
                    return self.memory_message
            usages = [os.statvfs(f"{root}{folder}") for folder in TEMPORARY_FOLDERS]
            if sum(usage.f_files - usage.f_ffree for usage in usages) > self.temporary_files:
                return self.temporary_files_message
        return ""


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _total(fields: str, reports: list[str]) -> int:
    return sum(map(int, re.findall(rf"(?m)^(?:{fields}):\s*(\d+)", "\n".join(reports))))
