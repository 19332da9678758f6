"""Working out what an activity or a loop reads and writes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from tasks.documents.pieces import Piece
from tasks.planning.plan import RUN_VARIABLES, Node, Reusable, stored_variables
from tasks.planning.reusability import reusability_of
from tasks.planning.static_scope import ANY_NAME, PlanningContext, StaticScope
from tasks.planning.stored_analysis import Analysis, analysis_of, analysis_of_view
from tasks.schema.code import loadings_of, operations_of, property_piece
from tasks.schema.spec import ActivitySpec, FrozenDtp, KeptAnalysis, LoopSpec
from variables.scope import LATER, Layer, Scope, Variable, resolve, resolve_references, values_for_code
from variables.spec import ParameterSpec
from workspaces.datasets.views import with_sources
from workspaces.errors import Refusal
from workspaces.locking.resources import EVERY, Resource

LOOP_INDEX = "loop_index"
NAMED_TABLE = re.compile(r"""(?<!delete )\b(?:from|join|using)\s+(?:(\w+)\.|\$\{\w+\}\.)?"?(\w+)""")


def loop_piece(loop: LoopSpec) -> Piece:
    return Piece(f"loop {loop.code}", loop.text, "query" if loop.kind == "for_each" else "expression", ())


class ResourceUsage:
    """A collector of the resources that one node reads and writes."""

    def __init__(self, planning_context: PlanningContext, known: Mapping[str, Variable]) -> None:
        self.planning_context, self.scope = planning_context, StaticScope(planning_context, known)
        self.reads: set[Resource] = set()
        self.writes: set[Resource] = set()
        self.revises: set[Resource] = set()
        self.decides_on: tuple[Resource, ...] = ()
        self.columns: dict[str, tuple[str, ...]] = {}
        self.kept: Mapping[str, KeptAnalysis] = {}
        self.analyses: dict[str, Analysis] = {}
        self.depends_on_values = False

    @contextmanager
    def deferring_errors(self) -> Iterator[None]:
        """Ignore a Refusal during planning. The run reports the same error when it reaches this point."""
        try:
            yield
        except Refusal:
            self.depends_on_values = True

    def read_table(self, schema: str | None, name: str) -> None:
        schema, own = schema or self.planning_context.schema, self.planning_context.schema
        if schema == f"{own}_reporting" or schema in self.planning_context.schemas.values():
            self.reads.add(Resource(schema, name.partition("$")[0]))
        if schema == own and name in (views := self.planning_context.views):
            for code in sorted(with_sources(views, [name])):
                self.reads.add(Resource(own, code))
                if code in views:
                    self.analyses[f"view {code}"] = analysis_of_view(views[code].query)

    def read_dataset(self, reference: str) -> None:
        workspace, _, code = reference.rpartition(".")
        self.read_table(self.planning_context.schemas.get(workspace, workspace), code)

    def read_sql(self, piece: Piece, variables: Mapping[str, Variable], specs: Mapping[str, ParameterSpec]) -> None:
        if kept := self.kept.get(piece.place):
            analysis = Analysis(frozenset(kept[0]), False, *kept[1:])
        else:
            analysis = analysis_of(piece, values_for_code(variables, specs))
            self.depends_on_values |= bool(variables)
        for schema, name in analysis.tables:
            self.read_table(schema, name)
        if analysis.opaque:
            schemas = [*self.planning_context.schemas.values(), f"{self.planning_context.schema}_reporting"]
            self.reads.update(Resource(schema) for schema in schemas)
            # Data flow uses named datasets, and the text usually shows them even when the parser fails.
            for schema, name in NAMED_TABLE.findall(piece.text.lower()):
                self.read_table(schema, name)
        if piece.form == "query" and analysis.columns is not None:
            self.columns[piece.place] = analysis.columns
        self.analyses[piece.place] = self.through_views(analysis)

    def through_views(self, analysis: Analysis) -> Analysis:
        """Return the analysis with the datasets that the SQL reads through views."""
        views, own = self.planning_context.views, self.planning_context.schema
        if not (named := [name for schema, name in analysis.tables if name in views and schema in (None, own)]):
            return analysis
        return replace(
            analysis, tables=analysis.tables | {(None, each) for each in with_sources(views, named)}, costly=True
        )

    def read_piece(self, piece: Piece | None, activity: ActivitySpec, scope: Scope) -> None:
        if piece is None:
            return
        variables = {}
        for name in piece.names(activity.parameters):
            spec = activity.parameters.get(name) or ParameterSpec()
            if spec.type != "non_variable":
                variables[name] = LATER
                with self.deferring_errors():
                    variables[name] = resolve(name, spec, scope)
        if piece.language == "sql" and piece.form != "external":
            self.read_sql(piece, variables, activity.parameters)
        elif piece.language in ("python", "shell") and activity.target and "query" in piece.text:
            self.read_dataset(activity.target)

    def read_loop(self, loop: LoopSpec) -> dict[str, Variable]:
        """Record a loop's reads, and return the variables that its passes define or may hide, with unknown values."""
        piece, own = loop_piece(loop), {LOOP_INDEX: LATER}
        names = piece.names(())
        variables = dict.fromkeys(names, LATER)
        with self.deferring_errors():
            variables = resolve_references(names, Layer(self.scope, own if loop.kind == "while" else {}), piece.place)
        self.read_sql(piece, variables, {})
        hidden = self.columns.get(piece.place, [*self.scope.known, ANY_NAME]) if loop.kind == "for_each" else ()
        return dict.fromkeys(hidden, LATER) | own

    def read_activity(self, activity: ActivitySpec, frozen: FrozenDtp, loops: Mapping[str, LoopSpec]) -> Reusable | str:
        """Record the activity's resources, and return whether it could be reused."""
        self.kept = frozen.analyses.get(activity.code, {})
        self.read_piece(property_piece(activity, "condition"), activity, self.scope)
        self.decides_on = tuple(self.reads)
        for key in ("slice", "reporting_filter"):
            self.read_piece(property_piece(activity, key), activity, self.scope)
        for loading in (loadings := loadings_of(activity)):
            for name in filter(None, loading.datasets_read):
                self.read_dataset(name)
            for piece in loading.pieces:
                self.read_piece(piece, activity, self.scope)
        for operation in (operations := operations_of(activity, frozen.templates)):
            scope = self.scope.within(self.read_loop(loops[operation.loop])) if operation.loop else self.scope
            for piece in operation.pieces:
                self.read_piece(piece, activity, scope)
            for field in operation.variables_set:
                self.writes.add(Resource(RUN_VARIABLES, field.variable))
                if field.scope == "workspace":
                    self.writes.add(Resource(stored_variables(self.planning_context.schema), field.variable))
        for reference in activity.reads:
            self.read_dataset(reference)
            # The reporting copy has no name of its own that could be listed.
            workspace, _, code = reference.rpartition(".")
            if workspace in ("", self.planning_context.workspace):
                self.read_table(f"{self.planning_context.schema}_reporting", code)
        if activity.target:
            schema, typology = self.planning_context.schema, activity.typology or EVERY
            self.writes.add(Resource(schema, activity.target, typology))
            references = self.planning_context.references
            self.reads.update(Resource(schema, parent) for child, parent in references if child == activity.target)
            revising = any(operation.builds_on_rows for operation in operations)
            if (revising or activity.update_reporting) and not activity.empty:
                self.revises.add(Resource(schema, activity.target, typology))
            if activity.update_reporting:
                self.writes.add(Resource(f"{schema}_reporting", activity.target, typology))
        return reusability_of(activity, loadings, operations, self.analyses, self.planning_context)

    def include(self, inner: Node) -> None:
        self.reads.update(inner.reads)
        self.writes.update(inner.writes)
        self.revises.update(inner.revises)

    def fill_in(self, node: Node) -> Node:
        for name in self.scope.asked:
            self.reads.add(Resource(RUN_VARIABLES, name))
            if name not in self.scope.known:
                self.reads.add(Resource(stored_variables(self.planning_context.schema), name))
        node.reads, node.writes = tuple(sorted(self.reads)), tuple(sorted(self.writes))
        node.revises, node.columns, node.decides_on = tuple(self.revises), self.columns, self.decides_on
        node.costly = tuple(place for place, analysis in self.analyses.items() if analysis.costly)
        return node
