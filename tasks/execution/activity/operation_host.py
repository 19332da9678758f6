"""An attempt as its operations see it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import IO

from tasks.documents.pieces import Piece
from tasks.engines.base import Engine
from tasks.engines.names import POSTGRESQL
from tasks.engines.postgresql import PostgreSQL
from tasks.execution.activity.attempt import Attempt
from tasks.execution.activity.failed_checks import keep_failed_check
from tasks.execution.activity.script_host import perform_script
from tasks.operations.base import ExportedFile, OffendingRows
from tasks.transaction.statements import FilledCode
from tasks.transaction.target import Target
from variables.placeholders import Value
from workspaces.errors import Refusal


class OperationHost:
    """The implementation of `RunningActivity`. Inside an operation loop, it has the values of one pass."""

    def __init__(self, attempt: Attempt, target: Target | None, values: Mapping[str, Value]) -> None:
        self.attempt, self.optional_target, self.values = attempt, target, values
        self.transaction, self.record, self.timezone = (
            attempt.transaction,
            attempt.record,
            attempt.context.site.timezone,
        )

    @property
    def engine(self) -> Engine:
        activity, node = self.attempt.activity, self.attempt.node
        if activity is None or activity.engine == POSTGRESQL:
            # A test may not even ask for the sizes of the real tables.
            reads = () if self.attempt.context.test else node.reads
            return PostgreSQL(self.transaction, reads, node.columns, node.costly)
        # Arrow takes long to import, and most processes never need it.
        from tasks.execution.activity.engine_host import outside_engine

        return outside_engine(self.attempt, activity.engine)

    @property
    def target(self) -> Target:
        if self.optional_target is None:
            raise Refusal("The activity has no target dataset. Choose one.")
        return self.optional_target

    @property
    def is_called(self) -> bool:
        return len(self.attempt.frame.dtps) > 1

    def fill(self, piece: Piece) -> FilledCode:
        code = self.attempt.fill(piece, self.values)
        # The statements of many passes run as one batch, so each must know its own pass.
        return replace(code, pass_suffix=self.attempt.pass_suffix) if self.attempt.pass_suffix else code

    def run_script(self, piece: Piece) -> None:
        perform_script(self.attempt, self.optional_target, piece, self.values)

    def keep_file(self, wanted: ExportedFile, write: Callable[[IO[bytes]], int]) -> None:
        from tasks.execution.activity.exported_files import keep_file

        keep_file(self.attempt, wanted, write)

    def keep_check(self, found: OffendingRows) -> None:
        keep_failed_check(self.attempt, found)

    def warn(self, warning: str) -> None:
        self.attempt.warn(warning)
