"""Rewriting the definitions that refer to a renamed dataset or column."""

import json
from dataclasses import replace
from typing import Any

from tasks.definition.catalog import Catalog
from tasks.definition.dtp_tests import reporting_name
from tasks.definition.renaming import renaming
from tasks.documents.pieces import Piece
from tasks.loadings.base import Loading
from tasks.operations.base import Operation
from tasks.operations.check import Check
from tasks.renaming.arguments import followed
from tasks.renaming.sql_edits import NewName, Sql, mentions, rewrite
from tasks.renaming.sql_scopes import Tables, Unclear
from tasks.schema.code import ARGUMENT_NAME, argument_name, loadings_of, operations_of, pieces
from tasks.schema.dtp_tests import rename_keys
from tasks.schema.spec import ActivitySpec, DtpSpec, OperationSpec, TemplateSpec
from variables.placeholders import Value
from variables.spec import ParameterSpec
from workspaces.datasets.matching import find_column, match_by_name
from workspaces.warehouse.names import TYPOLOGY_COLUMN, quoted_if_needed

Document = dict[str, Any]
SQL_FORMS = ("query", "script", "expression")
SCRIPT_FORMS = ("python", "shell")


def put(document: Any, path: tuple[str | int, ...], text: str) -> None:
    for step in path[:-1]:
        document = document[step]
    document[path[-1]] = text


def in_context(piece: Piece, context: Sql) -> Sql:
    row_of = context.row_of or "" if piece.form == "expression" else None
    return replace(context, text=piece.text, dialect=piece.dialect, row_of=row_of)


class References:
    def __init__(self, catalog: Catalog, name: NewName, remaining: list[str]) -> None:
        self.catalog, self.name, self.remaining = catalog, name, remaining
        columns = {
            code: [*each.columns, *[TYPOLOGY_COLUMN] * bool(each.typologies)] for code, each in catalog.datasets.items()
        }
        self.tables = Tables(catalog.workspace.code, columns)

    def leave(self, place: str, reason: object) -> None:
        self.remaining.append(f"Check {place} yourself: {reason}.")

    def sql(self, place: str, sql: Sql) -> str:
        try:
            return rewrite(sql, self.tables, self.name)
        except Unclear as reason:
            self.leave(place, reason)
            return sql.text

    def piece(self, owner: str, piece: Piece, context: Sql) -> str:
        place = f"{owner}, {piece.place}"
        if piece.form in SQL_FORMS:
            return self.sql(place, in_context(piece, context))
        if piece.form in SCRIPT_FORMS:
            is_writer = self.name.column and context.row_of == self.name.dataset
            if is_writer or mentions(piece.text, self.name.dataset):
                self.leave(place, "a script is not rewritten")
        return piece.text

    def dataset(self, written: str) -> str:
        """Return a dataset's name as it must be written afterwards."""
        if self.name.column or self.catalog.dataset_name(written) != self.name.dataset:
            return written
        return written.removesuffix(self.name.dataset) + self.name.new

    def values(self, place: str, *values: object) -> None:
        text = json.dumps(values, ensure_ascii=False).replace("\\n", " ")
        if any(mentions(text, name) for name in (self.name.dataset, self.name.column) if name):
            self.leave(place, "the value of a parameter has the name, and values are not rewritten")

    def head(self, head: DtpSpec) -> Document:
        document = head.document()
        for loop in document.get("loops", ()):
            for key in loop.keys() & {"for_each", "while"}:
                sql = Sql(loop[key], row_of="" if key == "while" else None)
                loop[key] = self.sql(f"{head.code}, loop {loop['code']}", sql)
        for trigger in (each for each in document.get("triggers", ()) if "dataset" in each):
            trigger["dataset"] = self.dataset(trigger["dataset"])
        for test in document.get("tests", ()):
            self.follow_in_test(test.get("given", {}))
            self.follow_in_test(test.get("expect", {}))
        self.values(head.code, [each.get("default") for each in document.get("parameters", {}).values()])
        return document

    def follow_in_test(self, tables: dict[str, list[Document]]) -> None:
        name, layers = self.name, ("", f"{reporting_name(self.catalog.workspace)}.")
        if not name.column:
            rename_keys(tables, renaming({layer + name.dataset: layer + name.new for layer in layers}))
            return
        for row in (row for layer in layers for row in tables.get(layer + name.dataset, ())):
            rename_keys(row, renaming({name.column: name.new}))

    def activity(self, place: str, activity: ActivitySpec) -> tuple[Document, dict[int, TemplateSpec]]:
        """Return the activity's document, and the templates that it needs in place of its own, by operation."""
        document, templates = activity.document(), dict[int, Document]()
        # Arguments would give a template's placeholders other names than its stored text has.
        plain = tuple(each.model_copy(update={"arguments": {}}) for each in activity.operations)
        uses = activity.operations
        activity = activity.model_copy(update={"operations": plain})
        operations, loadings = operations_of(activity, self.catalog.templates), loadings_of(activity)
        target = activity.target or ""
        for piece in pieces(activity, self.catalog.templates):
            context, (key, *rest) = Sql("", row_of=target, parameters=tuple(activity.parameters)), piece.path
            index = int(rest[0]) if rest else 0
            if key == "condition":
                context = replace(context, row_of="")
            elif key == "loadings":
                context = replace(context, row_of=self.own_source(loadings[index]))
            elif key == "operations" and operations[index].appends_query:
                context = replace(context, fills=target)
            if (text := self.piece(place, piece, context)) == piece.text:
                continue
            if key == "operations" and (use := activity.operations[index]).template:
                stored = self.catalog.templates[f"{use.template}:{use.version}"]
                put(templates.setdefault(index, stored.document()), piece.path[2:], text)
            else:
                put(document, piece.path, text)
        if self.name.column:
            self.follow_column(place, document, loadings)
        else:
            self.follow_dataset(document)
        context = Sql("", row_of=target, parameters=tuple(activity.parameters))
        for index, (use, operation) in enumerate(zip(uses, operations, strict=True)):
            for name, text in self.arguments(f"{place}, {operation.place}", use, operation, context).items():
                put(document, ("operations", index, "arguments", name), text)
                put(document, ("parameters", argument_name(name, index), "value"), text)
        own = (each for name, each in document.get("parameters", {}).items() if not ARGUMENT_NAME.fullmatch(name))
        inserted = [each.get("value") for each in own if each.get("insert_as")]
        self.values(place, inserted, list(activity.call.parameters.values()) if activity.call else ())
        return document, {index: TemplateSpec.model_validate(each) for index, each in templates.items()}

    def arguments(self, place: str, use: OperationSpec, operation: Operation[Any], context: Sql) -> dict[str, str]:
        """Return the arguments of a template's use that must change."""
        if use.arguments and operation.code_form in SCRIPT_FORMS:
            self.values(place, use.arguments)
            return {}
        if not any(
            mentions(text, n) for text in use.arguments.values() for n in (self.name.dataset, self.name.column) if n
        ):
            return {}
        declared = self.catalog.templates[f"{use.template}:{use.version}"].parameters
        values = {key: Value(text, declared.get(key, ParameterSpec()).insert_as) for key, text in use.arguments.items()}
        fills = context.row_of or "" if operation.appends_query else ""
        context = replace(context, fills=fills, keeps_names=not isinstance(operation, Check))
        code = [in_context(piece, context) for piece in operation.pieces if piece.form in SQL_FORMS]
        try:
            return followed(values, code, self.tables, self.name)
        except Unclear as reason:
            self.leave(place, reason)
            return {}

    def template(self, spec: TemplateSpec, is_used: bool) -> TemplateSpec:
        """Rewrite a template without an activity. The problems of a used one are listed with its activities."""
        document, known = spec.document(), len(self.remaining)
        for piece in spec.operation().pieces:
            context = Sql("", parameters=tuple(spec.parameters))
            if (text := self.piece(f"the template {spec.code}", piece, context)) != piece.text:
                put(document, piece.path[2:], text)
        if is_used:
            del self.remaining[known:]
        return TemplateSpec.model_validate(document)

    def own_source(self, loading: Loading) -> str:
        return next((name for name in map(self.catalog.dataset_name, loading.datasets_read) if "." not in name), "")

    def follow_dataset(self, document: Document) -> None:
        holders = [(document, "target"), *((loading, "dataset") for loading in document.get("loadings", ()))]
        for holder, key in holders:
            if holder.get(key):
                holder[key] = self.dataset(holder[key])
        if "reads" in document:
            document["reads"] = [self.dataset(name) for name in document["reads"]]

    def follow_column(self, place: str, document: Document, loadings: list[Loading]) -> None:
        target = document.get("target", "")
        is_target = target == self.name.dataset
        for loading, stored in zip(loadings, document.get("loadings", ()), strict=True):
            if not loading.mapping and (mapping := self.mapping_for(f"{place}, {loading.place}", loading, target)):
                stored["columns"] = mapping
            if is_target and "columns" in stored:
                stored["columns"] = self.keyed_anew(stored["columns"])
        for operation in document.get("operations", ()) if is_target else ():
            if "update" in operation:
                operation["update"]["set"] = self.keyed_anew(operation["update"]["set"])

    def keyed_anew(self, expressions: dict[str, str]) -> dict[str, str]:
        old, new = self.name.column, self.name.new
        return {new if find_column(name, [old]) else name: text for name, text in expressions.items()}

    def mapping_for(self, place: str, loading: Loading, target: str) -> dict[str, str]:
        """Return the mapping that a loading by name needs to go on filling the same columns, if it needs one."""
        name, workspace = self.name, self.catalog.workspace
        is_source = self.own_source(loading) == name.dataset
        if is_source == (target == name.dataset) or target not in self.catalog.datasets:
            return {}
        columns = self.catalog.datasets[target].columns
        if not loading.datasets_read:
            self.leave(place, f"it loads by name, so its source needs a column {name.new}, or the loading a mapping")
            return {}
        offered = loading.offered_columns(workspace, workspace.editing_environment, columns)
        if not any(find_column(each, columns if is_source else offered) for each in (name.column, name.new)):
            return {}
        return {
            column: quoted_if_needed(name.new if is_source and source == name.column else source)
            for source, column in match_by_name(offered, columns).items()
        }
