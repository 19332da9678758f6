"""What a worker knows about a run. It does not change until the run is resumed, so it is cached between steps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from django.conf import settings

from tasks.models import Run, RunPlan, Snapshot
from tasks.planning.context import GivenGlobals, GlobalReader, planning_context_of
from tasks.planning.plan import Plan
from tasks.planning.planner import make_plan
from tasks.planning.static_scope import PlanningContext
from tasks.runs.file_lists import RunFiles
from tasks.runs.plan_cache import PLAN, Planned, cached_plan
from tasks.schema.dtp_tests import DtpTestSpec
from tasks.schema.spec import ActivitySpec, FrozenDtp, LoopSpec
from tasks.transaction.tables import Shape
from variables.dates import RunTimes
from variables.sql import Filled, requalify
from workspaces.datasets.sharing import HOST_IDS, readable_schemas, shared_with
from workspaces.datasets.views import STORED_VIEWS, views_from, views_over
from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.utilities.prepared import columns_of, fetch, instance_from
from workspaces.warehouse.catalog import read_tables
from workspaces.warehouse.column_rules import STORED_REFERENCES
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Site, overlay_names, partition_name

CONTEXT = f"""
    select {columns_of(Run)}, {columns_of(Workspace)},
        exists (select from tasks_runplan where run_id = tasks_run.id),
        {HOST_IDS.format(guest="tasks_run.workspace_id")},
        array(
            select name from variables_storedvariable
            where workspace_id = tasks_run.workspace_id and environment = tasks_run.environment
        ),
        exists (select from workspaces_dataset where files is not null),
        {STORED_VIEWS.format(workspace="tasks_run.workspace_id", environment="tasks_run.environment")},
        {STORED_REFERENCES.format(workspace="tasks_run.workspace_id", environment="tasks_run.environment")}
    from tasks_run,
        lateral (select * from workspaces_workspace where id = workspace_id offset 0) as workspaces_workspace
    where tasks_run.id = %s
"""
SHAPES = """
    select code, id, columns::json, key, typologies, partition_by, (
        select coalesce(json_object_agg(source, json_build_array(filled, unfilled)), '{}')
        from workspaces_filledcolumns where dataset_id = dataset.id
    )
    from unnest(%s::text[]) as wanted, lateral (
        select * from workspaces_dataset where workspace_id = %s and environment = %s and code = wanted offset 0
    ) as dataset
"""


@dataclass(frozen=True)
class Definition:
    frozen: FrozenDtp
    activities: dict[str, ActivitySpec]
    loops: dict[str, LoopSpec]


@lru_cache(maxsize=64)
def definition_of(snapshot_id: int) -> Definition:
    frozen = FrozenDtp.model_validate_json(Snapshot.objects.values_list("document", flat=True).get(pk=snapshot_id))
    activities = {activity.code: activity for activity in frozen.dtp.activities}
    return Definition(frozen, activities, {loop.code: loop for loop in frozen.dtp.loops})


class Container(NamedTuple):
    """The step of a root, a call or a loop."""

    id: int
    variables: dict[str, Any]
    kind: str = "root"
    code: str = ""
    parent_id: int | None = None
    pass_number: int = 0
    position: int = 0


class RunContext:
    def __init__(
        self,
        run: Run,
        is_planned: bool = False,
        host_ids: list[int] | None = None,
        stored: list[str] | None = None,
        may_have_files: bool = True,
        stored_views: Mapping[str, tuple[str, list[str]]] | None = None,
        references: list[list[str]] | None = None,
    ) -> None:
        self.run, self.is_planned, self.host_ids, self.stored_names = run, is_planned, host_ids, stored
        self.site = Site(run.workspace.schema(run.environment), run.timezone, run.pk if run.is_debug else None)
        self.target_schema = self.site.debug_schema if run.is_debug else self.site.schema
        self.times = RunTimes.at(run.scheduled_at, run.timezone).on(run.working_days)
        self.read_global = GlobalReader(run.environment, run.frozen_at, self.times)
        self.reporting_schema = self.site.reporting_schema
        self.test = DtpTestSpec.model_validate(run.test) if run.test else None
        if self.test:
            self.read_global = GivenGlobals(run.environment, run.frozen_at, self.times, self.test.globals)
            self.reporting_schema = self.private_schema(self.site.reporting_schema)
            self.stored_names, may_have_files = list(self.test.variables), False
        self.may_distribute = bool(settings.DISTRIBUTED and run.workspace.distributed)
        self.files = RunFiles(run, may_have_files)
        self.references = references
        self.views = None if stored_views is None else views_from(stored_views)
        self.root: Container | None = None
        """The root step, if this process started the run and so does not need to read its variables."""
        self.tables_with_slice_triggers: set[str] = set()

    def definition(self, dtp: str) -> Definition:
        return definition_of(self.run.snapshots[dtp])

    @property
    def dtp(self) -> str:
        """Return the code that the run's own DTP had when it was frozen."""
        return str(next(iter(self.run.snapshots)))

    def make_plan(self, kept: Mapping[str, str] | None = None) -> Plan:
        """Plan the run. `kept` contains the parameters that a resumed run keeps, whatever their current defaults."""
        run = self.run
        dtps = {code: self.definition(code).frozen for code in run.snapshots}
        declared = dtps[self.dtp].dtp.parameters
        given = {name: text for name, text in {**run.parameters, **(kept or {})}.items() if name in declared}
        return make_plan(dtps, self.dtp, self.planning_context, given, run.only, run.stop_after)

    def make_or_reuse_plan(self) -> Planned:
        run, context = self.run, self.planning_context
        choices = (tuple(run.snapshots.items()), frozenset(run.parameters), tuple(run.only), run.stop_after)
        inputs = (*choices, context.workspace, frozenset(context.schemas.items()), context.changing)
        return cached_plan((inputs, frozenset(context.views.items()), context.references), self.make_plan)

    @cached_property
    def planning_context(self) -> PlanningContext:
        run = self.run
        return planning_context_of(
            run.workspace,
            run.environment,
            self.read_global,
            self.schemas,
            self.stored_names,
            self.views,
            self.references,
        )

    @cached_property
    def plan(self) -> Plan:
        return PLAN.validate_json(RunPlan.objects.values_list("document", flat=True).get(run=self.run))

    @cached_property
    def schemas(self) -> dict[str, str]:
        return readable_schemas(self.run.workspace, self.run.environment, self.host_ids)

    @cached_property
    def datasets(self) -> set[str]:
        found = self.run.workspace.datasets.filter(environment=self.run.environment)
        return set(found.values_list("code", flat=True))

    @cached_property
    def targets(self) -> frozenset[str]:
        writes = (write for node in self.plan.root.nodes for write in node.writes)
        return frozenset(write.name for write in writes if write.space == self.site.schema)

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """Return the structure of each target. Read it only once the run has its turn, as it cannot change then."""
        rows = fetch(SHAPES, [list(self.targets), self.run.workspace_id, str(self.run.environment)])
        return {code: Shape(*shape) for code, *shape in rows}

    def shape(self, target: str) -> Shape:
        if target not in self.shapes:
            raise Refusal(f"The dataset {target} no longer exists.")
        return self.shapes[target]

    @property
    def copied(self) -> frozenset[str]:
        """Return the datasets that a debug run has its own copies of."""
        return self.targets if self.run.is_debug else frozenset()

    @cached_property
    def redirected(self) -> dict[str, Collection[str]]:
        """Return, by their real schema, the datasets that the run finds in a schema of its own.

        For a debug run, these are its copies and the views over them. For a test, they are all that it may read.
        """
        site = self.site
        if self.test:
            shared = shared_with(self.run.workspace, self.run.environment).values_list("workspace__code", "code")
            hosts = {schema: {code for host, code in shared if host == name} for name, schema in self.schemas.items()}
            return {**hosts, site.schema: self.datasets, site.reporting_schema: self.datasets}
        if not self.copied:
            return {}
        return {site.schema: self.copied.union(views_over(self.planning_context.views, self.copied))}

    def private_schema(self, real: str) -> str:
        """Return the schema that a debug run has in place of a real one. Only a test has more than one."""
        return self.site.debug_schema if real == self.site.schema else partition_name(self.site.debug_schema, real)

    def requalified(self, filled: Filled) -> Filled:
        for schema, codes in self.redirected.items():
            filled = requalify(filled, schema, codes, self.private_schema(schema))
        return filled

    @property
    def updates_reporting(self) -> bool:
        """A debug run leaves the reporting layer alone. A test has one of its own."""
        return bool(self.test) or not self.run.is_debug

    def activity_name(self, dtp: str, code: str) -> str:
        """Return the name that an activity has in a test."""
        return code if dtp == self.dtp else f"{dtp}/{code}"

    @cached_property
    def overlaid(self) -> frozenset[str]:
        """Return those of a debug run's copies that hold only slices. Read this only once the copies are made."""
        if self.test or not self.copied:
            return frozenset()
        with connect_as_owner() as owner:
            found = read_tables(owner, self.site.debug_schema, [overlay_names(code)[0] for code in self.copied])
        return frozenset(code for code in self.copied if overlay_names(code)[0] in found)

    def stored_name(self, target: str) -> str:
        return overlay_names(target)[0] if target in self.overlaid else target

    def table(self, reference: str) -> tuple[str, str]:
        """Return the schema and name of a dataset written as `code` or `workspace.code`."""
        workspace, _, code = reference.rpartition(".")
        schema = self.schemas.get(workspace, workspace) if workspace else self.site.schema
        return self.private_schema(schema) if code in self.redirected.get(schema, ()) else schema, code


@lru_cache(maxsize=32)
def context_of(run_id: int, resumes: int) -> RunContext:
    for row in map(iter, fetch(CONTEXT, [run_id])):
        run = instance_from(Run, row)
        run.workspace = instance_from(Workspace, row)
        return RunContext(run, *row)
    raise Run.DoesNotExist(run_id)
