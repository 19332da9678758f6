"""Giving a dataset or a column a new name in one environment, with all that is stored under the old one."""

from collections.abc import Callable, Mapping

from django.db.models import F

from workspaces import audit
from workspaces.datasets import published_names
from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import require_editor
from workspaces.datasets.matching import source_key
from workspaces.datasets.tables import require_turn
from workspaces.errors import Refusal
from workspaces.models import Dataset, FilledColumns, Share, Stewardship, User
from workspaces.spec import DatasetSpec
from workspaces.warehouse import ddl
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.locks import lock_against_readers
from workspaces.warehouse.names import Site, partition_name, quoted
from workspaces.warehouse.views import drop_view

OF_DATASET = "schema = any(%(schemas)s) and dataset = %(code)s"


def with_columns_renamed(spec: DatasetSpec, names: Mapping[str, str]) -> DatasetSpec:
    columns = {names.get(name, name): kind for name, kind in spec.columns.items()}
    key = tuple(names.get(name, name) for name in spec.key)
    update = {"columns": columns, "key": key, "column_properties": spec.properties_for(columns, names)}
    return spec.model_copy(update=update | spec.storage_for(columns, names))


def rename_dataset(change: Change, actor: User, dataset: Dataset, code: str) -> None:
    """Rename the tables, with their rows, history and rights. The change needs a turn for both codes."""
    workspace, old = dataset.workspace, dataset.code
    site = Site.of(workspace, dataset.environment)
    require_editor(actor, workspace, dataset.environment)
    for each in (old, code):
        require_turn(change, site, each)
    change.run_postponed()
    if dataset.view:
        drop_view(change.owner, site, old)
    else:
        _rename_tables(change, site, old, code)
    published_names.tie(dataset)
    published_names.note_former_code(dataset)
    _carry_rights(dataset, code)
    Dataset.objects.filter(pk=dataset.pk).update(code=code, revision=F("revision") + 1)
    for lock in workspace.row_locks.filter(environment=dataset.environment, reopened_at=None, datasets__contains=[old]):
        lock.datasets = list(dict.fromkeys(code if each == old else each for each in lock.datasets))
        lock.save(update_fields=["datasets"])
    filled = FilledColumns.objects.filter(dataset__workspace=workspace, dataset__environment=dataset.environment)
    filled.filter(source=source_key("dataset", code)).delete()
    filled.filter(source=source_key("dataset", old)).update(source=source_key("dataset", code))
    _follow_references(change, dataset, lambda to, column: (code if to == old else to, column))
    change.stale_access[workspace.pk].update([old, code])
    audit.record(actor, "dataset.rename", f"{site.schema}.{code}", workspace, old)


def follow_column_references(change: Change, dataset: Dataset, names: Mapping[str, str]) -> None:
    """Let the rules that refer to the dataset's columns use their new names."""
    _follow_references(change, dataset, lambda to, name: (to, names.get(name, name) if to == dataset.code else name))


def _follow_references(change: Change, renamed: Dataset, follow: Callable[[str, str], tuple[str, str]]) -> None:
    for dataset in renamed.workspace.datasets.filter(environment=renamed.environment).exclude(column_properties={}):
        properties = {
            name: each | {"references": ".".join(follow(*each["references"].split(".", 1)))}
            if each.get("references")
            else each
            for name, each in dataset.column_properties.items()
        }
        if properties != dataset.column_properties:
            Dataset.objects.filter(pk=dataset.pk).update(column_properties=properties, revision=F("revision") + 1)
            change.stale_access[dataset.workspace_id].add(dataset.code)


def _rename_tables(change: Change, site: Site, old: str, new: str) -> None:
    owner, schemas = change.owner, [site.schema, site.reporting_schema]
    tables = [table for schema in schemas for table in read_tables(owner, schema, [old]).values()]
    if not tables:
        # A crash between a change's two commits has left them renamed already.
        return
    if any(read_tables(owner, schema, [new]) for schema in schemas):
        raise Refusal(f"The database has a table {new} already, so nothing was changed. Choose another code.")
    deleted = {"schemas": schemas, "code": new}
    if owner.execute(f"select from tierflow.versions where {OF_DATASET} and kept_rows > 0 limit 1", deleted).rowcount:
        raise Refusal(
            f"The history of a deleted dataset {new} still keeps rows, and the two histories must not mix. "
            "Choose another code, or ask an admin to purge that history."
        )
    lock_against_readers(owner, [table.sql for table in tables], change.on_wait)
    owner.execute(";".join(statement for table in tables for statement in _renaming(table, new)))
    moving = "update tierflow.{} set dataset = %(to)s where " + OF_DATASET
    owner.execute(moving.format("versions"), deleted | {"to": f"{new}$deleted"})
    for records in ("kept_datasets", "closing_queries"):
        owner.execute(f"delete from tierflow.{records} where {OF_DATASET}", deleted)
    for records in ("versions", "kept_datasets", "closing_queries"):
        owner.execute(moving.format(records), {"schemas": schemas, "code": old, "to": new})


def _renaming(table: Table, code: str) -> list[str]:
    key = f"alter table {table.sql} rename constraint {ddl.key_name(table)} to {quoted(partition_name(code, ' key'))}"
    parts = (
        f"alter table {table.partition(typology)} rename to {quoted(partition_name(code, typology))}"
        for typology in (*table.typologies, None)
    )
    return [ddl.drop_debug_views(table), *([key] if table.key else []), *parts]


def _carry_rights(dataset: Dataset, code: str) -> None:
    """Shares and stewards go by the code in both environments, so each code has them while a dataset has that code."""
    others = dataset.workspace.datasets.exclude(pk=dataset.pk)
    for model in (Share, Stewardship):
        rows = model.objects.filter(workspace=dataset.workspace)
        if not others.filter(code=code).exists():
            rows.filter(dataset=code).delete()
            for row in rows.filter(dataset=dataset.code):
                row.pk, row.dataset = None, code
                row.save()
        if not others.filter(code=dataset.code).exists():
            rows.filter(dataset=dataset.code).delete()
