"""An activity or a view as lineage sees it: its parts, the tables that each reads, and where their rows go."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tasks.documents.pieces import Piece
from tasks.engines.dialects import DIALECTS
from tasks.lineage.hops import Hop, Kind
from tasks.loadings.base import Loading
from tasks.loadings.dataset import DatasetLoading
from tasks.loadings.store import StoreLoading
from tasks.loadings.upload import UploadLoading
from tasks.operations.base import Operation
from tasks.operations.export import Export
from tasks.operations.update import Update
from tasks.planning.stored_analysis import MAX_PARSED_LENGTH, as_statement
from tasks.schema.code import loadings_of, operations_of, property_piece
from tasks.schema.spec import ActivitySpec, TemplateSpec
from variables.placeholders import Value, apply_edits, may_contain_placeholder, scan
from variables.spec import ParameterSpec
from workspaces.errors import Refusal

Table = tuple[str | None, str]
"""A schema, if the SQL names one, and a table."""
MARKED = re.compile(r"tierflow_(value|code)_(\w+?)_end_", re.IGNORECASE)
"""A placeholder, written as a name so that it can be parsed. One of code may stand for a column."""
WORD = re.compile(r"\b(?:(\w+)\.)?(\w+)")
SCRIPTS = {kind: f"Columns cannot be followed through a {kind.title()} script." for kind in ("python", "shell")}
UNREADABLE = "Columns cannot be followed: this SQL is dynamic, names a table by a parameter, or could not be read."


@dataclass(frozen=True, slots=True)
class Part:
    """A loading, an operation or a property."""

    place: str
    pieces: list[Piece]
    tables: frozenset[Table]
    writes: bool
    hidden: str = ""
    mentioned: frozenset[Table] = frozenset()
    """The words of SQL that hides its way. One that is the name of a dataset may read it."""
    loading: Loading | None = None
    operation: Operation[Any] | None = None

    @property
    def export(self) -> str | None:
        return self.operation.body.file if isinstance(self.operation, Export) else None

    @property
    def assignments(self) -> dict[Piece, str]:
        """The target's column that each expression fills."""
        if isinstance(self.operation, Update):
            return dict(zip(self.pieces, self.operation.body.set, strict=False))
        return {piece: column for column, piece in self.loading.mapping.items()} if self.loading else {}

    @property
    def outside(self) -> tuple[Kind, str] | None:
        """The source of a loading that does not read a dataset."""
        if not (loading := self.loading) or isinstance(loading, DatasetLoading):
            return None
        if isinstance(loading, StoreLoading):
            return "files", f"{loading.store}/{loading.name}"
        return "upload" if isinstance(loading, UploadLoading) else "connection", loading.name


@dataclass
class Work:
    """It depends only on the definition, so it is kept between requests."""

    target: str | None
    parameters: Mapping[str, ParameterSpec] = field(default_factory=dict)
    publishes: bool = False
    parts: list[Part] = field(default_factory=list)
    traced: dict[bool, tuple[object, list[Hop]]] = field(default_factory=dict)
    """Its latest hops, by dataset (False) and by column (True), each with the state that they hold for."""

    @classmethod
    def of_activity(cls, spec: ActivitySpec, templates: Mapping[str, TemplateSpec], kept: Mapping[str, Any]) -> "Work":
        work = cls(spec.target, spec.parameters, spec.update_reporting)
        for key in ("condition", "slice", "reporting_filter"):
            if piece := property_piece(spec, key):
                work.add(piece.place, [piece], kept, False)
        for loading in loadings_of(spec):
            work.add(loading.place, loading.pieces, kept, True, loading.datasets_read, loading=loading)
        for each in operations_of(spec, templates):
            writes = bool(spec.target) and (each.needs_target or each.may_create_tables)
            work.add(each.place, each.pieces, kept, writes, spec.reads * (each.code_form in SCRIPTS), operation=each)
        return work

    @classmethod
    def of_view(cls, code: str, query: str, reads: Iterable[str]) -> "Work":
        part = Part(
            f"view {code}", [Piece("view", query, "query", ())], frozenset((None, name) for name in reads), True
        )
        return cls(code, parts=[part])

    @classmethod
    def of_loops(cls, loops: Iterable[Mapping[str, Any]]) -> "Work":
        work = cls(None)
        for loop in loops:
            if text := loop.get("for_each") or loop.get("while"):
                piece = Piece(f"loop {loop['code']}", text, "query" if loop.get("for_each") else "expression", ())
                work.add(piece.place, [piece], {}, False)
        return work

    def add(
        self,
        place: str,
        pieces: list[Piece],
        kept: Mapping[str, Any],
        writes: bool,
        reads: Iterable[str] = (),
        **owner: Any,
    ) -> None:
        tables: set[Table] = {(host or None, code) for host, _, code in (name.rpartition(".") for name in reads)}
        hidden = next((SCRIPTS[piece.form] for piece in pieces if piece.form in SCRIPTS), "")
        for piece in sql_pieces(pieces):
            if piece.place in kept:
                tables.update((schema, name) for schema, name in kept[piece.place][0])
            elif len(piece.text) > MAX_PARSED_LENGTH:
                hidden = UNREADABLE
            else:
                from tasks.planning.analysis import analyse

                found = analyse(as_statement(piece, self.parsable(piece)), piece.dialect)
                tables |= found.tables
                if found.opaque or any(MARKED.search(f"{schema}.{name}") for schema, name in found.tables):
                    hidden = UNREADABLE
        texts = (self.parsable(piece).lower().replace('"', "") for piece in sql_pieces(pieces) if hidden)
        mentioned = frozenset((schema or None, name) for text in texts for schema, name in WORD.findall(text))
        self.parts.append(Part(place, pieces, frozenset(tables), writes, hidden, mentioned - tables, **owner))

    def parsable(self, piece: Piece) -> str:
        """Return the SQL with the values that the definition fixes, and a name for each other placeholder."""
        text = piece.text
        if not may_contain_placeholder(text):
            return text
        specs = {name: spec for name, spec in self.parameters.items() if spec.type != "non_variable"}
        fixed = {
            name: Value(name if spec.type == "workspace_name" else spec.value, spec.insert_as)
            for name, spec in specs.items()
            if spec.type == "workspace_name" or (spec.value is not None and not may_contain_placeholder(spec.value))
        }
        with suppress(Refusal):
            text = DIALECTS[piece.dialect].fill(text, fixed).text
        code = {name for name, spec in specs.items() if spec.insert_as in ("name", "sql")}
        marks = (
            (each.start, each.end, f"tierflow_{'code' if each.name in code else 'value'}_{each.name}_end_")
            for each in scan(text, specs)
        )
        return apply_edits(text, marks)


def sql_pieces(pieces: Iterable[Piece]) -> Iterator[Piece]:
    return (piece for piece in pieces if piece.form in ("query", "expression", "script"))
