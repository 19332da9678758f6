"""One try at a delivery, and what it records so that a crash never leads to a second copy."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from tasks.execution.activity.attempt import Attempt
from tasks.models import FileDelivery, Run
from tasks.runs.waiting import with_reconnect
from tasks.state.locks import changing_run
from tasks.state.steps import holds
from workspaces import audit
from workspaces.errors import Refusal
from workspaces.utilities.prepared import fetch
from workspaces.utilities.supervision import Supervisor

COMMIT_DURABLY = "select set_config('synchronous_commit', 'on', true)"


class TakenAway(Exception):
    """Another worker has the gate now."""


class Postponed(Refusal):
    """A later try may succeed."""


class Unreachable(Postponed):
    """The store or the mail server fails, so other deliveries to it need not be tried now."""


@dataclass
class Try(Supervisor):
    attempt: Attempt
    delivery: FileDelivery

    @property
    def run(self) -> Run:
        return self.attempt.context.run

    def check(self) -> None:
        self.attempt.stop_if_asked()

    def note(self, **fields: Any) -> None:
        """Change the delivery durably, if this worker still has the gate."""
        with changing_run(self.run.pk):
            if not holds(self.attempt.claim):
                raise TakenAway
            fetch(COMMIT_DURABLY, [])
            self.update(fields)

    def succeed(self) -> None:
        """Record the success, whoever has the gate by now. It is the only proof, so this waits for the database."""

        @transaction.atomic
        def record() -> None:
            fetch(COMMIT_DURABLY, [])
            done = {"state": FileDelivery.State.DELIVERED, "delivered_at": Now(), "note": ""}
            if self.update(done | {"is_in_doubt": False, "due_at": None}):
                # The file's name may contain a controlled value.
                subject = f"file {self.delivery.file_id} of run {self.run.pk}"
                detail = f"To {self.delivery.address or self.delivery}. SHA-256 {self.delivery.file.sha256}."
                audit.record(self.run.started_by, "file.deliver", subject, self.run.workspace, detail)

        with_reconnect(record)

    def update(self, fields: dict[str, Any]) -> bool:
        for name, value in fields.items():
            setattr(self.delivery, name, value)
        return bool(FileDelivery.objects.filter(pk=self.delivery.pk, state__in=FileDelivery.OWED).update(**fields))

    def doubt(self, cause: str) -> Refusal:
        """Give up, because another try could deliver a second copy. Only a person's resume tries again."""
        self.note(
            is_in_doubt=False, state=FileDelivery.State.FAILED, note=(text := f"{cause} Check with the receiver.")
        )
        return Refusal(text)
