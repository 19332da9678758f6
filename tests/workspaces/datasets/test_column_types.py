import pytest

from workspaces.column_types import column_type_of
from workspaces.spec import DatasetSpec

SPELLED = {
    "text": ["VARCHAR(20)", "character varying (5)", "char(3)", "nvarchar(max)", "string"],
    "integer": ["int", "INT4", "smallint"],
    "bigint": ["int8"],
    "numeric": ["decimal"],
    "numeric(12,2)": ["decimal(12, 2)", "NUMERIC(12,2)", "number(12,2)"],
    "numeric(9,0)": ["numeric(9)"],
    "double": ["double precision", "float", "real"],
    "boolean": ["bool"],
    "timestamp": ["datetime", "timestamp(3) without time zone"],
    "timestamptz": ["timestamp with time zone"],
    "jsonb": ["json"],
    None: ["decimal(2,3)", "numeric(0)", "varchar(x)", "int[]", "time", ""],
}


@pytest.mark.parametrize("kind", SPELLED)
def test_the_usual_spellings_stand_for_a_column_type(kind):
    assert [column_type_of(each) for each in SPELLED[kind]] == [kind] * len(SPELLED[kind])


def test_another_spelling_keeps_the_partitions_and_is_stored_as_the_type():
    spec = DatasetSpec(code="t", columns={"year": "int"}, partition_by="year")
    assert spec.columns == {"year": "integer"}
    assert spec.storage_for({"year": "INT"})["partition_by"] == "year"
