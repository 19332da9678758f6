"""Reviewing and saving an edit. Saving waits for its turn, as a load does, and is all or nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import errors

from workspaces import audit
from workspaces.datasets.changes import changing
from workspaces.datasets.recording import Origin, recording
from workspaces.datasets.tables import StaleDataset
from workspaces.edits.comparing import Outcome, Review, RowReview, compare, describe_values
from workspaces.edits.spec import RowsEdit, Values
from workspaces.edits.stored_rows import StoredRows
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource
from workspaces.models import Dataset, User
from workspaces.permissions import Action, require
from workspaces.utilities.option_names import option
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site
from workspaces.warehouse.queries import reading
from workspaces.warehouse.versions import Kind

MAX_REPORTED_ROWS = 10


class EditRefused(Refusal):
    """An edit has invalid cells or stale rows, which `review` lists."""

    def __init__(self, review: Review) -> None:
        rows = review.having(Outcome.INVALID, Outcome.STALE)
        lines = [line for row in rows[:MAX_REPORTED_ROWS] for line in _explanations(review, row)]
        rest = [f"{len(rows) - MAX_REPORTED_ROWS:,} more rows are not listed."] * (len(rows) > MAX_REPORTED_ROWS)
        super().__init__("\n".join(["Nothing was changed.", *lines, *rest]))
        self.review = review


def editable_table(actor: User, dataset: Dataset) -> Table:
    """Return the dataset's table if the actor may edit it and it has a key."""
    require(actor, Action.WRITE, dataset)
    if not dataset.key:
        raise Refusal(f"The rows of {dataset} cannot be edited, because it has no key. Give it a key, or load a file.")
    return Table.declared(dataset.workspace.schema(dataset.environment), dataset)


def review_edit(actor: User, dataset: Dataset, edit: RowsEdit) -> Review:
    """Compare the edit with the stored rows, without changing them or taking a turn."""
    table, site = editable_table(actor, dataset), Site.of(dataset.workspace, dataset.environment)
    with reading(site) as connection, _explaining_values():
        return compare(StoredRows(connection, table), edit, site)


def require_savable(review: Review) -> Review:
    if review.having(Outcome.INVALID, Outcome.STALE):
        raise EditRefused(review)
    return review


def save_edit(actor: User, dataset: Dataset, edit: RowsEdit, on_wait: OnWait = None) -> list[str]:
    """Save the edit as one change, and return the lines of a report. There are none if no row changed."""
    table, workspace, comment = editable_table(actor, dataset), dataset.workspace, edit.comment.strip()
    if not comment:
        raise Refusal(f"An edit needs a reason. Give it in {option('comment')}.")
    parts = [Resource(table.schema, dataset.code, each) for each in _named_typologies(dataset, edit) or [EVERY]]
    with changing(workspace, dataset.environment, parts, f"an edit of {dataset}", on_wait) as change:
        if not Dataset.objects.filter(pk=dataset.pk, revision=dataset.revision).exists():
            raise StaleDataset(dataset.code)
        stored = StoredRows(change.owner, table)
        with _explaining_values():
            review = require_savable(compare(stored, edit, Site.of(workspace, dataset.environment)))
            if not review.changes:
                return []
            with recording(change.owner, Origin(Kind.EDIT, str(actor), comment=comment)) as recorded:
                recorded.will_write(table, _changed_typologies(dataset, review))
                _write(stored, review)
        line = f"Edited {dataset}: {review.summary}."
        audit.record(actor, "dataset.edit", f"{table.schema}.{dataset}", workspace, f"{line}\n{comment}")
    return [line, *review.notes]


def _write(stored: StoredRows, review: Review) -> None:
    # A row whose key changes is deleted and inserted, so that two rows can swap their keys.
    leaving, staying, arriving = list[Values](), list[Values](), list[Values]()
    for row in review.changes:
        if row.stored and review.leaves_key(row):
            leaving.append(row.stored)
        if row.result:
            (staying if row.stored and not review.leaves_key(row) else arriving).append(row.result)
    stored.delete(leaving)
    stored.update(staying)
    stored.insert(arriving)


def _named_typologies(dataset: Dataset, edit: RowsEdit) -> list[str]:
    named = {side.get(TYPOLOGY_COLUMN) for row in edit.rows for side in (row.before, row.after) if side}
    return [each for each in dataset.typologies if each in named]


def _changed_typologies(dataset: Dataset, review: Review) -> list[str]:
    changed = {side.get(TYPOLOGY_COLUMN) for row in review.changes for side in (row.stored, row.result) if side}
    return [each for each in dataset.typologies if each in changed] or [""]


def _explanations(review: Review, row: RowReview) -> Iterator[str]:
    place = f"Row {row.position + 1} ({review.describe_key(row)})"
    for name, problem in row.problems.items():
        yield f"{place}{f', column {name}' if name else ''}: {problem}"
    if row.outcome == Outcome.STALE:
        expected = row.seen or row.values
        now = {name: value for name, value in (row.stored or {}).items() if expected.get(name, value) != value}
        yield f"{place}: {row.conflict}" + (f" It has {describe_values(now)}." if now else "")


@contextmanager
def _explaining_values() -> Iterator[None]:
    try:
        yield
    except (errors.DataError, errors.StatementTooComplex) as error:
        raise Refusal(f"PostgreSQL refuses a value: {error.diag.message_primary}. Correct it.") from None
