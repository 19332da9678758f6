"""What the watchdog knows about the running attempt: its deadline, its log and the reason to stop it."""

import threading
import time
from dataclasses import dataclass, field
from typing import Literal

from tasks.models import LogChunk
from tasks.state.steps import Claim, save_details
from tasks.transaction.record import Record
from variables.masking import Masker

MAX_LOG_CHARACTERS = 20_000_000
CHUNK_CHARACTERS = 64_000

StopReason = Literal["timeout", "cancelled", "lost"]


@dataclass(slots=True)
class Watch:
    claim: Claim
    timeout: int
    started: float = field(default_factory=time.monotonic)
    record: Record = field(default_factory=Record)
    globals_used: list[str] = field(default_factory=list)
    masker: Masker | None = None
    stop_reason: StopReason | None = None
    has_shutdown_notice: bool = False
    """Whether PostgreSQL announced the end of the connection."""
    large_row: str = ""
    """The first values of the latest row that PostgreSQL might refuse as too big."""
    unsaved: list[str] = field(default_factory=list)
    logged: int = 0
    is_shown: bool = False
    saving: threading.Lock = field(default_factory=threading.Lock)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def stop(self, reason: StopReason) -> None:
        self.stop_reason = self.stop_reason or reason

    def mask(self, text: str) -> str:
        return storable(self.masker.mask(text) if self.masker else text)

    def log(self, text: str) -> None:
        if self.logged <= MAX_LOG_CHARACTERS:
            self.logged += len(text)
            self.unsaved.append(self.masker.feed(text) if self.masker else text)
            if self.logged > MAX_LOG_CHARACTERS:
                self.unsaved.append(f"\n[The log ends here, at its limit of {MAX_LOG_CHARACTERS:,} characters.]\n")

    def close_log(self) -> None:
        if self.masker and (rest := self.masker.flush()):
            self.unsaved.append(rest)
        if self.unsaved:
            self.save()

    def save(self) -> None:
        """Save the record and the log, so that pages can show progress.

        The watchdog and the main thread both call it.
        """
        with self.saving:
            taken = len(self.unsaved)
            if taken or not self.is_shown:
                # The globals come first, as they decide who may read the log.
                self.is_shown = bool(self.record)
                if save_details(self.claim, record=self.record, globals_used=self.globals_used):
                    text = storable("".join(self.unsaved[:taken]))
                    LogChunk.objects.bulk_create(
                        LogChunk(step_id=self.claim.id, text=text[start : start + CHUNK_CHARACTERS])
                        for start in range(0, len(text), CHUNK_CHARACTERS)
                    )
                del self.unsaved[:taken]


def storable(text: str) -> str:
    return text.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace").decode()
