"""The rows that a test gives for a loading from an upload, a connection or a store."""

from collections.abc import Mapping

from tasks.loadings.base import Loading, Relation
from tasks.schema.dtp_tests import SourceSpec
from tasks.testing.rows import detected_types, select_rows
from workspaces.sources.upload_columns import FileColumn, layout_of


def types_of(source: SourceSpec, loading: Loading, target: Mapping[str, str]) -> dict[str, str]:
    """Type the columns as those of a file: like the target's column of that name, or else by their values."""
    detected = {name: FileColumn(0, kind) for name, kind in detected_types(source.rows).items()}
    layout = layout_of(detected, target, loading.values["columns"])
    return {name: column.type for name, column in layout.visible.items()} | source.types


def relation_for(source: SourceSpec, loading: Loading, target: Mapping[str, str]) -> Relation | None:
    if not (types := types_of(source, loading, target)):
        return None
    return Relation(f"({select_rows(source.rows, types)}) as source", list(types))
