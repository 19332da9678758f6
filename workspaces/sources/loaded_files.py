"""The record of the files that loadings with new_only have put into a dataset. store_files.sql writes it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

from psycopg.rows import class_row

from workspaces import audit
from workspaces.datasets.file_records import end_records
from workspaces.errors import Refusal
from workspaces.models import Dataset, User
from workspaces.permissions import action_to_change, require
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.connections import Connection, connect_as_owner


@dataclass(frozen=True, slots=True)
class LoadedFile:
    connection: str
    path: str
    typology: str
    size: int
    mark: str
    digest: str
    """The SHA-256 of its content."""
    run: int
    activity: str
    at: datetime


COLUMNS = [field.name for field in fields(LoadedFile)]
OF_DATASET = "schema = %s and dataset_id = %s"


def _select(owner: Connection, rest: str, values: Sequence[object]) -> list[LoadedFile]:
    with owner.cursor(row_factory=class_row(LoadedFile)) as cursor:
        query = f"select {', '.join(COLUMNS)} from tierflow.loaded_files where {OF_DATASET} and {rest}"
        return cursor.execute(query, values).fetchall()


def _key(dataset: Dataset) -> list[object]:
    return [dataset.workspace.schema(dataset.environment), dataset.pk]


def loaded_among(
    schema: str, dataset_id: int, typology: str, connection: str, paths: Collection[str]
) -> dict[str, LoadedFile]:
    # A dataset keeps its rows when it gains or loses typologies.
    rest = "connection = %s and path in (select unnest(%s::text[])) and (typology in ('', %s) or %s = '')"
    with connect_as_owner() as owner:
        found = _select(owner, rest, [schema, dataset_id, connection, list(paths), typology, typology])
    return {file.path: file for file in found}


def note_same_content(schema: str, dataset_id: int, file: LoadedFile, mark: str) -> None:
    """Note a file's new mark, so that its content need not be compared again."""
    with connect_as_owner() as owner:
        statement = f"update tierflow.loaded_files set mark = %s where {OF_DATASET} and connection = %s and path = %s"
        owner.execute(
            f"{statement} and digest = %s", [mark, schema, dataset_id, file.connection, file.path, file.digest]
        )


def loaded_files(dataset: Dataset, text: str = "", offset: int = 0, limit: int | None = None) -> list[LoadedFile]:
    """List the files whose path contains the text, latest first."""
    rest = "strpos(lower(path), lower(%s)) > 0 order by at desc, connection, path, typology offset %s limit %s"
    with connect_as_owner() as owner:
        return _select(owner, rest, [*_key(dataset), text, offset, limit])


def forget_files(actor: User, dataset: Dataset, paths: Collection[str], connection: str = "") -> str:
    """Let the next run load these files again. The rows that came from them stay."""
    require(actor, action_to_change(dataset.workspace, dataset.environment), dataset.workspace)
    with connect_as_owner() as owner, owner.transaction():
        forgotten = sorted(end_records(owner, dataset, paths, connection))
        if unknown := sorted(set(paths) - set(forgotten)):
            raise Refusal(f"{listed(unknown)} is not among the loaded files of {dataset}, so nothing was forgotten.")
        audit.record(
            actor, "dataset.forget_files", f"{_key(dataset)[0]}.{dataset}", dataset.workspace, "\n".join(forgotten)
        )
    return f"Forgot {counted(len(forgotten), 'file')}, which the next run will load again. No row was changed."


def rename_connection(old: str, new: str) -> None:
    with connect_as_owner() as owner:
        owner.execute("update tierflow.forgotten_files set connection = %s where connection = %s", [new, old])
        owner.execute(
            """update tierflow.loaded_files file set connection = %(new)s where connection = %(old)s and not exists (
                select from tierflow.loaded_files where (schema, dataset_id, connection, path, typology)
                    = (file.schema, file.dataset_id, %(new)s, file.path, file.typology)
            )""",
            {"old": old, "new": new},
        )
