"""Creating, changing and deleting datasets, inside a `changing` block."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial

from django.db import IntegrityError

from workspaces import audit
from workspaces.datasets.changes import Change, both_layers
from workspaces.datasets.file_records import replace_record
from workspaces.datasets.file_rules import check_files
from workspaces.datasets.recording import Origin, Recording, recording
from workspaces.datasets.seeds import stored_rows
from workspaces.datasets.tables import StaleDataset, create_tables, drop_tables, reconcile, require_turn
from workspaces.datasets.uses import columns_changing, published_users_of, uses_of
from workspaces.datasets.views import views_of, views_over
from workspaces.errors import Refusal
from workspaces.models import Dataset, Environment, Share, User, Workspace
from workspaces.permissions import Action, action_to_change, require
from workspaces.spec import ColumnProperties, DatasetSpec, FilesSpec
from workspaces.utilities.phrases import counted, listed
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.history import inherited_settings, set_history
from workspaces.warehouse.names import Site
from workspaces.warehouse.stand_ins import drop_stand_in, put_stand_ins
from workspaces.warehouse.versions import Kind
from workspaces.warehouse.views import drop_view


def spec_of(dataset: Dataset) -> DatasetSpec:
    return DatasetSpec.model_construct(
        code=dataset.code,
        description=dataset.description,
        columns={} if dataset.view else dict(dataset.columns),
        column_properties={name: ColumnProperties(**each) for name, each in dataset.column_properties.items()},
        key=tuple(dataset.key),
        typologies=tuple(dataset.typologies),
        history=dataset.history,
        indexes=tuple(map(tuple, dataset.indexes)),
        partition_by=dataset.partition_by,
        files=dataset.files and FilesSpec.model_validate(dataset.files),
        view=dataset.view,
        columns_from_query=dataset.columns_from_query,
        seed=dataset.seed,
    )


def create_datasets(
    change: Change,
    actor: User,
    workspace: Workspace,
    environment: str,
    specs: Sequence[DatasetSpec],
    allow_data_loss: bool = False,
) -> list[str]:
    """Create the datasets with a fixed number of statements, and return a sentence for each dataset."""
    require_editor(actor, workspace, environment)
    site, codes = Site.of(workspace, environment), [spec.code for spec in specs]
    specs = _with_inherited_history(change, site, specs)
    for spec in specs:
        check_files(workspace, spec)
    try:
        Dataset.objects.bulk_create(
            Dataset(workspace=workspace, environment=environment, code=spec.code, **_shape(spec)) for spec in specs
        )
    except IntegrityError:
        raise StaleDataset(listed(codes)) from None
    _create_storage(change, actor, site, specs, allow_data_loss)
    change.stale_access[workspace.pk].update(codes)
    lines = {spec.code: f"Created the {'view' if spec.view else 'dataset'} {spec.code}." for spec in specs}
    audit.record_all((actor, "dataset.save", f"{site.schema}.{code}", workspace, lines[code]) for code in codes)
    return list(lines.values())


def _with_inherited_history(change: Change, site: Site, specs: Sequence[DatasetSpec]) -> list[DatasetSpec]:
    """Otherwise deleting a dataset and creating it again would shorten its history, which only an admin may do."""
    inherited = inherited_settings(change.owner, site.schema, [spec.code for spec in specs if not spec.view])
    return [
        spec.model_copy(update={"history": max(spec.history, inherited.get(spec.code, 0), key=_days)}) for spec in specs
    ]


def _create_storage(
    change: Change, actor: User, site: Site, specs: Sequence[DatasetSpec], allow_data_loss: bool
) -> None:
    if change.is_dry:
        put_stand_ins(change.owner, specs)
        return
    # Views are built at the end of the change, when all that they read exists.
    create_tables(change, site, [spec for spec in specs if not spec.view], allow_data_loss, str(actor))
    change.held.update(each for spec in specs for each in both_layers(site, spec.code))
    # A deleted dataset of the same code may have left its setting.
    change.owner.execute(
        "delete from tierflow.kept_datasets where schema in (%s, %s) and dataset = any(%s)",
        [site.schema, site.reporting_schema, [spec.code for spec in specs if not spec.view]],
    )
    for spec in (spec for spec in specs if spec.history):
        _set_history(change, site, spec)


def save_dataset(
    change: Change,
    actor: User,
    workspace: Workspace,
    environment: str,
    spec: DatasetSpec,
    allow_data_loss: bool = False,
    renames: Mapping[str, str] | None = None,
    revision: int | None = None,
    recorded: Recording | None = None,
) -> list[str]:
    """Create or change a dataset, and return sentences that describe the changes.

    `renames` maps old column names to new ones. `revision` is 0 for a new dataset. Pass `recorded` to make this part
    of a larger change in the history.
    """
    require_editor(actor, workspace, environment)
    dataset = workspace.datasets.filter(environment=environment, code=spec.code).first()
    if revision not in (None, dataset.revision if dataset else 0):
        raise StaleDataset(spec.code)
    if not dataset:
        return create_datasets(change, actor, workspace, environment, [spec], allow_data_loss)
    site, renames = Site.of(workspace, environment), renames or {}
    if bool(dataset.view) != bool(spec.view):
        return _change_kind(change, actor, dataset, spec, allow_data_loss)
    if _days(spec.history) < _days(dataset.history):
        # Shortening the time removes kept rows, as a purge does.
        require(actor, Action.ADMINISTER, workspace)
    if spec.view:
        return _save_view(change, actor, dataset, spec)
    check_files(workspace, spec, dataset)
    drops_columns = any(renames.get(name, name) not in spec.columns for name in dataset.columns)
    if lines := differences(spec_of(dataset), spec, renames):
        what_writers_need = [(tuple(each.key), tuple(each.typologies), each.seed) for each in (dataset, spec)]
        if environment == workspace.editing_environment and len(set(what_writers_need)) > 1:
            change.checks.append(partial(_check_writers_still_fit, workspace, spec))
        if spec.seed and not dataset.seed and dataset.columns and not change.is_dry:
            # This refuses a dataset that is too large, which would prevent every export.
            stored_rows(change.owner, dataset)
        if drops_columns or renames:
            columns_changing.send(Workspace, workspace=workspace, dataset=spec.code)
        same = Dataset.objects.filter(pk=dataset.pk, revision=dataset.revision)
        if not same.update(**_shape(spec), revision=dataset.revision + 1):
            raise StaleDataset(spec.code)
        dataset.refresh_from_db()
    if change.is_dry:
        put_stand_ins(change.owner, [spec])
    else:
        origin = Origin(Kind.COLUMNS, str(actor), comment="\n".join(lines))
        with nullcontext(recorded) if recorded else recording(change.owner, origin) as recorded:
            if reconcile(change, site, spec, allow_data_loss, renames, recorded):
                lines = lines or [f"Dataset {spec.code}: repaired its tables to match its definition."]
        if lines:
            _set_history(change, site, spec)
    if lines:
        change.stale_access[workspace.pk].add(spec.code)
        audit.record(actor, "dataset.save", f"{site.schema}.{spec.code}", workspace, "\n".join(lines))
    if (drops_columns or renames) and (uses := uses_of(workspace, spec.code)):
        lines.append(f"Dataset {spec.code}: check the code that uses its columns, in {listed(uses)}.")
    return lines


def _change_kind(change: Change, actor: User, dataset: Dataset, spec: DatasetSpec, allow_data_loss: bool) -> list[str]:
    """Turn a table into a view, or a view into an empty table. What reads it stays as it is."""
    workspace, site = dataset.workspace, Site.of(dataset.workspace, dataset.environment)
    require_turn(change, site, spec.code)
    if spec.view and workspace.shares.filter(dataset=spec.code).exists():
        raise Refusal(f"{dataset} is shared, and a view cannot be. An admin must stop sharing it first.")
    check_files(workspace, spec)
    lines, earlier_query = differences(spec_of(dataset), spec, {}), dataset.view
    _drop_storage(change, actor, dataset, allow_data_loss)
    change.run_postponed()
    [spec] = _with_inherited_history(change, site, [spec])
    same = Dataset.objects.filter(pk=dataset.pk, revision=dataset.revision)
    if not same.update(**_shape(spec), view_reads=[], revision=dataset.revision + 1):
        raise StaleDataset(spec.code)
    _create_storage(change, actor, site, [spec], allow_data_loss)
    if dataset.environment == workspace.editing_environment:
        change.checks.append(partial(_check_writers_still_fit, workspace, spec))
    change.stale_access[workspace.pk].add(spec.code)
    audit.record(actor, "dataset.save", f"{site.schema}.{spec.code}", workspace, "\n".join([*lines, earlier_query]))
    return lines


def _save_view(change: Change, actor: User, dataset: Dataset, spec: DatasetSpec) -> list[str]:
    workspace, site = dataset.workspace, Site.of(dataset.workspace, dataset.environment)
    if dataset.view != spec.view:
        require_turn(change, site, spec.code)
    change.stale_access[workspace.pk].add(spec.code)
    if lines := differences(spec_of(dataset), spec, {}):
        same = Dataset.objects.filter(pk=dataset.pk, revision=dataset.revision)
        # Only a new query builds the view again, and so gives it its columns.
        shape = _shape(spec) | ({"columns": dataset.columns} if dataset.view == spec.view else {})
        if not same.update(**shape, revision=dataset.revision + 1):
            raise StaleDataset(spec.code)
        # The audit log is where a view's earlier queries can be looked up.
        audit.record(actor, "dataset.save", f"{site.schema}.{spec.code}", workspace, "\n".join([*lines, dataset.view]))
    return lines


def delete_dataset(change: Change, actor: User, dataset: Dataset, allow_data_loss: bool = False) -> None:
    workspace, site = dataset.workspace, Site.of(dataset.workspace, dataset.environment)
    require_editor(actor, workspace, dataset.environment)
    if uses := uses_of(workspace, dataset.code):
        raise Refusal(f"The dataset {dataset} is used by {listed(uses)}. Change or delete those first.")
    if over := views_over(views_of(workspace.pk, dataset.environment), [dataset.code]):
        raise Refusal(f"The dataset {dataset} is read by the view {listed(over)}. Change or delete that first.")
    if dataset.environment == Environment.PROD and (dtps := published_users_of(workspace, dataset=dataset.code)):
        raise Refusal(
            f"The dataset {dataset} is used by the live version of {listed(dtps)}. Publish one without it first."
        )
    is_last = not workspace.datasets.filter(code=dataset.code).exclude(pk=dataset.pk).exists()
    if is_last and Share.objects.filter(workspace=workspace, dataset=dataset.code).exists():
        raise Refusal(f"The dataset {dataset} is shared with another workspace. An admin must stop sharing it first.")
    _drop_storage(change, actor, dataset, allow_data_loss)
    audit.record(actor, "dataset.delete", f"{site.schema}.{dataset}", workspace, dataset.view)
    dataset.delete()


def _drop_storage(change: Change, actor: User, dataset: Dataset, allow_data_loss: bool) -> None:
    site = Site.of(dataset.workspace, dataset.environment)
    if change.is_dry:
        drop_stand_in(change.owner, dataset)
        return
    if dataset.view:
        drop_view(change.owner, site, dataset.code)
        return
    with recording(change.owner, Origin(Kind.DROP, str(actor))) as recorded:
        drop_tables(change, site, dataset, allow_data_loss, recorded)
        if shape := recorded.old_shapes.get(site.schema):
            shape |= {"id": dataset.pk, "definition": spec_of(dataset).document()}
    replace_record(change.owner, dataset, recorded.id)


def differences(old: DatasetSpec, new: DatasetSpec, renames: Mapping[str, str]) -> list[str]:
    if bool(old.view) != bool(new.view):
        what = "is a view now, and stores no rows" if new.view else "is no longer a view, and starts without rows"
        return [f"Dataset {new.code}: {what}."]
    if new.view:
        found = ["changed its query"] if old.view != new.view else []
        found += _changed_properties(old.column_properties, new.column_properties)
        return [f"View {new.code}: {each}." for each in (*found, *_changed_description(old, new))]
    kept = {renames.get(name, name): name for name in old.columns if name not in renames.values() or name in renames}
    kept = {name: source for name, source in kept.items() if name in new.columns}
    found = [f"dropped the column {name}" for name in old.columns if name not in kept.values()]
    found += [f"renamed the column {source} to {name}" for name, source in kept.items() if name != source]
    for name, kind in new.columns.items():
        if name not in kept:
            found.append(f"added the column {name} ({kind})")
        elif kind != old.columns[kept[name]]:
            found.append(f"changed the column {name} from {old.columns[kept[name]]} to {kind}")
    described = {*new.columns, *new.untyped, *old.untyped}
    found += _changed_properties(old.properties_for(described, renames), new.column_properties)
    if list(kept) != [name for name in new.columns if name in kept]:
        found.append("reordered the columns")
    if tuple(kept.get(name) for name in new.key) != old.key:
        found.append(f"set the key to ({', '.join(new.key)})" if new.key else "removed the key")
    if old.typologies != new.typologies:
        found.append(
            f"set the typologies to {', '.join(new.typologies)}" if new.typologies else "removed the typologies"
        )
        if not old.typologies and "typology" not in old.columns:
            found.append(f"its rows now belong to {new.typologies[0]}")
    before = {tuple(kept.get(name, "") for name in index): index for index in new.indexes}
    found += [f"dropped the index on ({', '.join(index)})" for index in old.indexes if index not in before]
    found += [f"added an index on ({', '.join(index)})" for was, index in before.items() if was not in old.indexes]
    if (kept.get(new.partition_by, " ") if new.partition_by else "") != old.partition_by:
        found.append(f"partitioned it by {new.partition_by}" if new.partition_by else "removed the partitions")
    if new.files and (old.files and old.files.document()) != new.files.document():
        options = "".join(f", {key} {value!r}" for key, value in new.files.options.document().items())
        found.append(f"reads the files {new.files.path} in {new.files.connection}{options}")
    elif old.files and not new.files:
        found.append("no longer reads files")
    if old.columns_from_query != new.columns_from_query:
        found.append(f"{'takes' if new.columns_from_query else 'no longer takes'} its columns from its query")
    if old.seed != new.seed:
        found.append("is a seed now" if new.seed else "is no longer a seed")
    if old.history != new.history:
        span = "forever" if new.history == "forever" else f"for {counted(new.history, 'day')}"
        found.append(
            f"keeps what activities change {span}" if new.history else "no longer keeps what activities change"
        )
    return [f"Dataset {new.code}: {each}." for each in (*found, *_changed_description(old, new))]


def _changed_description(old: DatasetSpec, new: DatasetSpec) -> Iterator[str]:
    if old.description != new.description:
        text = json.dumps(new.description, ensure_ascii=False)
        yield f"set its description to {text}" if new.description else "removed its description"


def _changed_properties(old: Mapping[str, ColumnProperties], new: Mapping[str, ColumnProperties]) -> Iterator[str]:
    for name in {**old, **new}:
        before, after = (each[name].document() if name in each else {} for each in (old, new))
        for key in (key for key in {**before, **after} if before.get(key) != after.get(key)):
            if key in after:
                yield f"set {key} to {json.dumps(after[key], ensure_ascii=False)} for the column {name}"
            else:
                yield f"removed {key} from the column {name}"


def require_editor(actor: User, workspace: Workspace, environment: str) -> None:
    require(actor, action_to_change(workspace, environment), workspace)


def _shape(spec: DatasetSpec) -> dict[str, object]:
    return {
        "description": spec.description,
        "columns": {} if spec.view else dict(spec.columns),
        "column_properties": {name: each.document() for name, each in spec.column_properties.items()},
        "key": list(spec.key),
        "typologies": list(spec.typologies),
        "history": spec.history,
        "indexes": list(map(list, spec.indexes)),
        "partition_by": spec.partition_by,
        "files": spec.files and spec.files.document(),
        "view": spec.view,
        "columns_from_query": spec.columns_from_query,
        "seed": spec.seed,
    }


def _set_history(change: Change, site: Site, spec: DatasetSpec) -> None:
    for table in layers(site.schema, site.reporting_schema, spec):
        set_history(change.owner, table, spec.history, change.postponed.get(table.sql))


def _days(history: int | str) -> float:
    return float("inf" if history == "forever" else history)


def _check_writers_still_fit(workspace: Workspace, spec: DatasetSpec) -> None:
    for use in (each for each in uses_of(workspace, spec.code) if each.writes or each.watches):
        if spec.view:
            role = "writes" if use.writes else "starts at each change of"
            raise Refusal(
                f"{use} {role} {spec.code}, so that cannot be a view. Change it first, or in the same import."
            )
        if not use.writes:
            if use.typology and use.typology not in spec.typologies:
                raise Refusal(
                    f"{use} starts when the typology {use.typology} of {spec.code} changes. Remove that trigger on "
                    "its Schedule tab first, or in the same import."
                )
            continue
        if spec.seed:
            conflict = "would write the seed"
        elif use.typology not in (spec.typologies or ("",)):
            conflict = f"writes the typology {use.typology} of" if use.typology else "names no typology of"
        elif use.merges and not spec.key:
            conflict = "merges by the key of"
        else:
            continue
        raise Refusal(f"The activity {use} {conflict} {spec.code}. Change or delete it first, or in the same import.")
