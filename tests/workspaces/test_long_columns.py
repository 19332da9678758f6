"""The long form of a column."""

import pytest

from tasks.documents.errors import DefinitionError
from tasks.schema.validation import validated
from workspaces.spec import DatasetSpec


def test_a_column_with_only_a_type_is_written_in_the_short_form():
    spec = validated(DatasetSpec, {"code": "a", "columns": {"id": {"type": "int"}, "name": "text"}})

    assert spec.document() == {"code": "a", "columns": {"id": "integer", "name": "text"}}


@pytest.mark.parametrize(
    ("column", "problem"),
    [({"typ": "text"}, "no key 'typ'. Did you mean"), ({}, "type is missing"), ({"type": "x"}, "not a column type")],
)
def test_an_error_points_at_its_column(column, problem):
    with pytest.raises(DefinitionError, match=problem) as refused:
        validated(DatasetSpec, {"code": "a", "columns": {"id": column, "name": "text"}})

    assert refused.value.place.path[:2] == ("columns", "id")
