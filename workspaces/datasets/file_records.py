"""Keeping a dataset's record of loaded files in step with its rows, when a person deletes, copies or restores them."""

from collections.abc import Collection, Sequence
from typing import Any

from workspaces.models import Dataset
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.versions import Version

FILE_COLUMNS = "connection, path, typology, size, mark, digest, run, activity"
# A record starts no later, and ends no earlier, than the change that does so. Undoing that change then reverses it.
CHANGED_AT = """coalesce(
    (select max(at) from tierflow.versions where (schema, dataset, id) = (%(schema)s, %(code)s, %(change)s)),
    clock_timestamp()
)"""
END_RECORDS = f"""
    with ended as (
        delete from tierflow.loaded_files file where (schema, dataset_id) = (%(schema)s, %(id)s) and {{}} returning *
    )
    insert into tierflow.forgotten_files select *, {CHANGED_AT} from ended returning path
"""
START_RECORDS = f"""
    insert into tierflow.loaded_files (schema, dataset_id, at, {FILE_COLUMNS})
    select %(schema)s, %(id)s, {CHANGED_AT}, {FILE_COLUMNS} from {{}} on conflict do nothing returning path
"""
# A file is recorded just before the version that has its rows, and the writers of a typology take turns.
IS_LATER = """file.at > coalesce((
    select at from tierflow.versions version
    where (schema, dataset) = (%(schema)s, %(code)s) and id < %(first)s and typology = file.typology
        and file.typology = any(%(parts)s)
    order by id desc limit 1
), (select max(at) from tierflow.versions where (schema, dataset) = (%(schema)s, %(code)s) and id < %(first)s))"""


def _values(dataset: Dataset, change: int | None = None) -> dict[str, Any]:
    schema = dataset.workspace.schema(dataset.environment)
    return {"schema": schema, "id": dataset.pk, "code": dataset.code, "change": change}


def end_records(owner: Connection, dataset: Dataset, paths: Collection[str], connection: str) -> set[str]:
    """Forget these files of one store, or of all, and return the paths that were known."""
    statement = END_RECORDS.format("path = any(%(paths)s) and %(connection)s in ('', connection)")
    values = _values(dataset) | {"paths": list(paths), "connection": connection}
    return {path for (path,) in owner.execute(statement, values)}


def replace_record(owner: Connection, dataset: Dataset, change: int, source: Dataset | None = None) -> None:
    """Follow a recorded change that has deleted the dataset, or has given it the rows of another."""
    values = _values(dataset, change)
    owner.execute(END_RECORDS.format("true"), values)
    if source:
        statement = START_RECORDS.format("tierflow.loaded_files where (schema, dataset_id) = (%(host)s, %(source)s)")
        owner.execute(statement, values | {"host": _values(source)["schema"], "source": source.pk})


def follow_undo(owner: Connection, dataset: Dataset, change: int, undone: Sequence[Version]) -> str:
    """Put the record back as it was before these versions of the dataset. Return what that means for the user."""
    parts = dataset.typologies or [""]
    ids = [dataset.pk, *(each.old_shape["id"] for each in undone if each.old_shape and "id" in each.old_shape)]
    values = _values(dataset, change) | {"first": undone[0].id, "since": min(each.at for each in undone), "ids": ids}
    values |= {"parts": parts, "untouched": list(set(parts) - {each.typology for each in undone})}
    is_touched = "typology <> all(%(untouched)s::text[])"
    earlier = f"""
        tierflow.forgotten_files file where schema = %(schema)s and dataset_id = any(%(ids)s)
            and until >= %(since)s and {is_touched} and not {IS_LATER}
    """
    ended, started = (
        {path for (path,) in owner.execute(statement, values)}
        for statement in (END_RECORDS.format(f"{is_touched} and {IS_LATER}"), START_RECORDS.format(earlier))
    )
    line = ""
    if paths := sorted(ended - started):
        line += f" The next run will load {listed(paths)} again, so correct or move any file that was wrong."
    if paths := sorted(started - ended):
        line += f" It counts {counted(len(paths), 'file')} as loaded again."
    return line
