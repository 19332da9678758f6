"""Giving a dataset or a column a new name in one environment, with all that is stored under the old one."""

from collections.abc import Callable, Mapping

from django.db.models import F

from workspaces import audit
from workspaces.datasets import published_names
from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import require_editor, spec_of
from workspaces.datasets.matching import source_key
from workspaces.datasets.tables import require_turn
from workspaces.models import Dataset, FilledColumns, Share, Stewardship, User
from workspaces.spec import DatasetSpec
from workspaces.warehouse.names import Site
from workspaces.warehouse.stand_ins import drop_stand_in, put_stand_ins
from workspaces.warehouse.table_renames import rename_tables
from workspaces.warehouse.views import drop_view


def with_columns_renamed(spec: DatasetSpec, names: Mapping[str, str]) -> DatasetSpec:
    columns = {names.get(name, name): kind for name, kind in spec.columns.items()}
    key = tuple(names.get(name, name) for name in spec.key)
    properties = spec.properties_for({*columns, *spec.untyped, *names.values()}, names)
    update = {"columns": columns, "key": key, "column_properties": properties}
    return spec.model_copy(update=update | spec.storage_for(columns, names))


def rename_dataset(change: Change, actor: User, dataset: Dataset, code: str) -> None:
    """Rename the tables, with their rows, history and rights. The change needs a turn for both codes."""
    workspace, old = dataset.workspace, dataset.code
    site = Site.of(workspace, dataset.environment)
    require_editor(actor, workspace, dataset.environment)
    for each in (old, code):
        require_turn(change, site, each)
    change.run_postponed()
    if change.is_dry:
        drop_stand_in(change.owner, dataset)
        put_stand_ins(change.owner, [spec_of(dataset).model_copy(update={"code": code})])
    elif dataset.view:
        drop_view(change.owner, site, old)
    else:
        rename_tables(change.owner, site, old, code, change.on_wait)
    published_names.tie(dataset)
    published_names.note_former_code(dataset)
    _carry_rights(dataset, code)
    Dataset.objects.filter(pk=dataset.pk).update(code=code, revision=F("revision") + 1)
    for lock in workspace.row_locks.filter(environment=dataset.environment, reopened_at=None):
        lock.datasets = list(dict.fromkeys(code if each == old else each for each in lock.datasets))
        renamed = lock.renamed_columns.items()
        lock.renamed_columns = {code if each == old else each: names for each, names in renamed if each != code}
        lock.save(update_fields=["datasets", "renamed_columns"])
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
