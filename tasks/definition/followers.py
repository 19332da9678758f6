"""Giving datasets the columns of the queries that fill them, sources first."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from tasks.definition.catalog import Catalog
from tasks.definition.editing import editing
from tasks.definition.freezing import used_names
from tasks.definition.query_columns import columns_of_query, combined, filling_queries
from tasks.definition.uses import activities_using
from tasks.documents.errors import Place, UnknownColumns
from tasks.engines.describing import EmptySession
from tasks.planning.stored_analysis import analysis_of_view
from tasks.schema.spec import ActivitySpec
from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import save_dataset, spec_of
from workspaces.datasets.following import Followed, FollowerLosesData, NeedsTurn
from workspaces.datasets.losses import DataLoss
from workspaces.datasets.sharing import readable_schemas
from workspaces.datasets.views import View, with_sources
from workspaces.errors import Refusal
from workspaces.models import Dataset, User, Workspace
from workspaces.spec import DatasetSpec
from workspaces.utilities.phrases import counted
from workspaces.warehouse.names import TYPOLOGY_COLUMN, Site
from workspaces.warehouse.view_building import build_views


def update_followers(
    change: Change, actor: User, workspace: Workspace, allow_data_loss: bool, targets: Collection[str], **signal: Any
) -> Followed:
    with editing(workspace) as catalog:
        followers = Followers(change, actor, catalog, allow_data_loss)
        followers.update(targets)
        return followers.followed


@dataclass
class Followers:
    change: Change
    actor: User
    catalog: Catalog
    allow_data_loss: bool
    followed: Followed = field(default_factory=Followed)

    @cached_property
    def site(self) -> Site:
        workspace = self.catalog.workspace
        return Site.of(workspace, workspace.editing_environment, is_dry=self.change.is_dry)

    @cached_property
    def schemas(self) -> dict[str, str]:
        return readable_schemas(self.catalog.workspace, self.catalog.workspace.editing_environment)

    @cached_property
    def views(self) -> dict[str, View]:
        """A view that has just been saved is not built yet, so the parser says what it reads."""
        saved, views = self.change.stale_access.get(self.catalog.workspace.pk, ()), {}
        for code, each in self.catalog.datasets.items():
            if each.view:
                reads = [name for _, name in analysis_of_view(each.view).tables] if code in saved else each.view_reads
                views[code] = View(each.view, tuple(reads))
        return views

    @cached_property
    def sources(self) -> dict[str, set[str]]:
        """For each dataset that follows its queries, the other datasets that its writers read."""
        codes = {code for code, each in self.catalog.datasets.items() if each.columns_from_query}
        writers = activities_using(self.catalog.workspace, *(f"target:{code}" for code in codes))
        reads = defaultdict(set)
        for uses in writers.values_list("uses", flat=True):
            for target in used_names(uses, "target"):
                reads[target].update(used_names(uses, "reads"))
        return {code: with_sources(self.views, names) - {code} for code, names in reads.items()}

    def update(self, targets: Collection[str]) -> None:
        workspace, order = self.catalog.workspace, sources_first(self.sources)
        changed, are_views_built = set(self.change.stale_access.get(workspace.pk, ())), False
        for position, code in enumerate(order):
            if code not in targets and code not in changed and changed.isdisjoint(self.sources[code]):
                continue
            if changed and not are_views_built and not self.sources[code].isdisjoint(self.views):
                # A view may read a dataset that gets its columns later. The end of the change builds them all.
                build_views(self.change.owner, workspace, skips_broken=True, is_dry=self.change.is_dry)
                are_views_built = True
            dataset = self.catalog.datasets[code]
            if (columns := self.columns_for(dataset)) and list(columns.items()) != list(dataset.columns.items()):
                if not self.change.has_turn(self.site, code):
                    raise NeedsTurn(self.with_later(code, order[position:]))
                self.save(dataset, columns)
                changed.add(code)
                are_views_built = False

    def with_later(self, code: str, later: list[str]) -> set[str]:
        """Return the dataset, and all that may have to follow it."""
        reached = {code}
        for each in later:
            if not reached.isdisjoint(self.sources[each]):
                reached.add(each)
        return reached

    def columns_for(self, dataset: Dataset) -> dict[str, str] | None:
        """Return the columns of all queries that fill the dataset, or None if one of them cannot be described."""
        session, columns = EmptySession(self.site, self.catalog.datasets, self.change.owner), dict[str, str]()
        for row in activities_using(self.catalog.workspace, f"target:{dataset.code}"):
            activity, dtp = ActivitySpec.model_validate(row.document), self.catalog.head(row.dtp.code)
            assert dtp
            for piece in filling_queries(self.catalog, activity):
                try:
                    columns = combined(columns, columns_of_query(session, self.schemas, dtp, activity, piece))
                except Refusal as refusal:
                    effect = "keeps its columns" if dataset.columns else "has no columns yet"
                    problem = f"{dataset} {effect}, because those of this query are not known. {refusal}"
                    place = Place(dtp.code, activity.code).at(*piece.path)
                    self.followed.warnings.append(UnknownColumns(place, piece.place, problem, cause=str(refusal)))
                    return None
        own = (TYPOLOGY_COLUMN,) if dataset.typologies else ()
        return {name: kind for name, kind in columns.items() if name.casefold() not in own}

    def save(self, dataset: Dataset, columns: dict[str, str]) -> None:
        current = spec_of(dataset)
        # What was declared before there were any columns is checked now, and not dropped.
        kept = current.storage_for(columns) if dataset.columns else {}
        try:
            spec = DatasetSpec.model_validate(current.model_copy(update={"columns": columns, **kept}).document())
        except ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise Refusal(f"The columns of its query do not fit {dataset}, so nothing was changed. {problem}") from None
        place = self.catalog.workspace, dataset.environment
        try:
            lines = save_dataset(self.change, self.actor, *place, spec, self.allow_data_loss)
        except DataLoss as loss:
            changed = [name for name, kind in dataset.columns.items() if columns.get(name) != kind]
            raise FollowerLosesData(loss.losses, dataset, changed) from None
        first = f"Dataset {dataset}: took {counted(len(columns), 'column')} from its query."
        self.followed.lines += lines if dataset.columns else [first]


def sources_first(sources: Mapping[str, set[str]]) -> list[str]:
    """Order the datasets so that each comes after its sources. A circle is opened at one of its links."""
    graph = {code: sorted(sources[code] & sources.keys()) for code in sorted(sources)}
    while True:
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            source, reader = error.args[1][:2]
            graph[reader].remove(source)
