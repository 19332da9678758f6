"""Creating, changing and deleting datasets, inside a `changing` block."""

from collections.abc import Mapping
from functools import partial

from django.db import IntegrityError

from workspaces import audit
from workspaces.changes import Change, both_layers
from workspaces.errors import Refusal
from workspaces.models import Dataset, Share, User, Workspace
from workspaces.parts import note_change
from workspaces.permissions import Action, require
from workspaces.spec import DatasetSpec
from workspaces.uses import listed, uses_of
from workspaces.warehouse import ddl, reshaping
from workspaces.warehouse.catalog import Table, layers, read_tables
from workspaces.warehouse.locks import lock_against_readers
from workspaces.warehouse.losses import DataLoss, find_losses
from workspaces.warehouse.names import Site


class StaleDataset(Refusal):
    def __init__(self, code: str) -> None:
        super().__init__(f"Someone else has changed the dataset {code} meanwhile. Look at it, and try again.")


def spec_of(dataset: Dataset) -> DatasetSpec:
    return DatasetSpec.model_construct(
        code=dataset.code, columns=dataset.columns, key=tuple(dataset.key), typologies=tuple(dataset.typologies)
    )


def save_dataset(
    change: Change,
    actor: User,
    workspace: Workspace,
    environment: str,
    spec: DatasetSpec,
    allow_data_loss: bool = False,
    renames: Mapping[str, str] | None = None,
    revision: int | None = None,
) -> list[str]:
    """Returns what changed, for people. `renames` maps old column names to new; `revision` is 0 for a new dataset."""
    _require_editor(actor, workspace, environment)
    place = {"workspace": workspace, "environment": environment, "code": spec.code}
    dataset = Dataset.objects.filter(**place).first() or Dataset(**place, revision=0)
    if revision is not None and revision != dataset.revision:
        raise StaleDataset(spec.code)
    site, renames, is_new = Site.of(workspace, environment), renames or {}, not dataset.pk
    lines = [f"Created the dataset {spec.code}."] if is_new else differences(spec_of(dataset), spec, renames)
    drops_columns = any(renames.get(name, name) not in spec.columns for name in dataset.columns)
    if is_new:
        change.held |= both_layers(site, spec.code)
    elif environment == workspace.editing_environment and set(dataset.typologies) != set(spec.typologies):
        change.checks.append(partial(_refuse_lost_targets, workspace, spec))
    if lines:
        _store(dataset, spec)
    if _reconcile(change, site, spec, allow_data_loss, renames):
        change.stale_access[workspace.pk].add(spec.code)
        lines = lines or [f"Dataset {spec.code}: brought its tables back to its definition."]
        if not is_new:
            dataset.parts.exclude(typology__in=spec.typologies or [""]).delete()
            note_change(dataset)
    if lines:
        audit.record(actor, "dataset.save", f"{site.schema}.{spec.code}", workspace, "\n".join(lines))
    if (drops_columns or renames) and (uses := uses_of(workspace, spec.code)):
        lines.append(f"Dataset {spec.code}: check the code that uses its columns, in {listed(uses)}.")
    return lines


def delete_dataset(change: Change, actor: User, dataset: Dataset, allow_data_loss: bool = False) -> None:
    workspace, site = dataset.workspace, Site.of(dataset.workspace, dataset.environment)
    _require_editor(actor, workspace, dataset.environment)
    if not both_layers(site, dataset.code) <= change.held:
        raise StaleDataset(dataset.code)
    if uses := uses_of(workspace, dataset.code):
        raise Refusal(f"The dataset {dataset} is used by {listed(uses)}. Change or delete those first.")
    is_last = not workspace.datasets.filter(code=dataset.code).exclude(pk=dataset.pk).exists()
    if is_last and Share.objects.filter(workspace=workspace, dataset=dataset.code).exists():
        raise Refusal(f"The dataset {dataset} is shared with another workspace. An admin must take that back first.")
    for table in layers(site.schema, site.reporting_schema, dataset):
        if read_tables(change.owner, table.schema, [table.name]):
            if not allow_data_loss and change.owner.execute(f"select from {table.sql} limit 1").rowcount:
                raise DataLoss([f"There are rows in {_label(site, table)}."])
            change.postponed[table.sql] = [f"drop table {table.sql}"]
    audit.record(actor, "dataset.delete", f"{site.schema}.{dataset}", workspace)
    dataset.delete()


def differences(old: DatasetSpec, new: DatasetSpec, renames: Mapping[str, str]) -> list[str]:
    kept = {renames.get(name, name): name for name in old.columns if name not in renames.values() or name in renames}
    kept = {name: source for name, source in kept.items() if name in new.columns}
    found = [f"dropped the column {name}" for name in old.columns if name not in kept.values()]
    found += [f"renamed the column {source} to {name}" for name, source in kept.items() if name != source]
    for name, kind in new.columns.items():
        if name not in kept:
            found.append(f"added the column {name} ({kind})")
        elif kind != old.columns[kept[name]]:
            found.append(f"changed the column {name} from {old.columns[kept[name]]} to {kind}")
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
    return [f"Dataset {new.code}: {each}." for each in found]


def _require_editor(actor: User, workspace: Workspace, environment: str) -> None:
    """In Dev-Prod, production changes by publishing, which takes an admin."""
    is_editing = workspace.environment(environment) == workspace.editing_environment
    require(actor, Action.EDIT if is_editing else Action.ADMINISTER, workspace)


def _store(dataset: Dataset, spec: DatasetSpec) -> None:
    if dataset.pk and not Dataset.objects.select_for_update(no_key=True).filter(
        pk=dataset.pk, revision=dataset.revision
    ):
        raise StaleDataset(spec.code)
    dataset.columns, dataset.key, dataset.typologies = dict(spec.columns), list(spec.key), list(spec.typologies)
    dataset.revision += 1
    try:
        dataset.save()
    except IntegrityError:
        raise StaleDataset(spec.code) from None


def _reconcile(
    change: Change, site: Site, spec: DatasetSpec, allow_data_loss: bool, renames: Mapping[str, str]
) -> bool:
    """Take both layers from what PostgreSQL holds to the spec. Returns whether there was anything to do."""
    owner, wanted = change.owner, layers(site.schema, site.reporting_schema, spec)
    if wanted[1].sql in change.postponed:
        change.run_postponed()
    missing, differing = [], []
    for new in wanted:
        if not (old := read_tables(owner, new.schema, [new.name]).get(new.name)):
            missing += [*ddl.create(new), *ddl.add_key(new)]
        elif old != new or renames:
            differing.append((old, new, reshaping.sources_of(old, new, renames)))
    if differing:
        if not both_layers(site, spec.code) <= change.held:
            raise StaleDataset(spec.code)
        owner.execute("select set_config('TimeZone', %s, true)", [site.timezone])
    losses = [loss for each in differing for loss in find_losses(owner, *each, _label(site, each[0]))]
    if losses and not allow_data_loss:
        raise DataLoss(losses)
    for old, new, sources in differing:
        with reshaping.explaining_key(new):
            statements = reshaping.prepare(owner, old, new, sources, next(iter(spec.typologies), ""))
            if new.schema == site.reporting_schema:
                change.postponed[new.sql] = statements
            else:
                lock_against_readers(owner, [old.sql], change.on_wait)
                owner.execute(";".join(statements))
    if missing:
        owner.execute(";".join(missing))
    return bool(missing or differing)


def _label(site: Site, table: Table) -> str:
    return table.name if table.schema == site.schema else f"the reporting copy of {table.name}"


def _refuse_lost_targets(workspace: Workspace, spec: DatasetSpec) -> None:
    valid = spec.typologies or ("",)
    if uses := [use for use in uses_of(workspace, spec.code) if use.writes and use.typology not in valid]:
        part = (
            f"the typology {uses[0].typology} of {spec.code}" if uses[0].typology else f"{spec.code} with no typology"
        )
        raise Refusal(
            f"The new typologies do not fit {listed(uses)}: {uses[0]} writes {part}. "
            "Change those activities first, or in the same import."
        )
