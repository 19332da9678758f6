import pytest

from variables.formats import apply_format
from workspaces.errors import Refusal


@pytest.mark.parametrize(
    ("text", "type_name", "pattern", "expected"),
    [
        ("-1234.505", "numeric", "#,##0.00", "-1,234.51"),
        ("9" * 60 + ".125", "numeric", "0.00", "9" * 60 + ".13"),
        ("-0.001", "float8", "0.00", "0.00"),
        ("0.125", "numeric", "0%", "13%"),
        ("-7", "int4", "000;(000)", "(007)"),
        ("2026-03-01 23:30:00+00", "timestamptz", "dd.MM.yyyy HH:mm", "02.03.2026 00:30"),
    ],
)
def test_formats(text, type_name, pattern, expected):
    assert apply_format(text, type_name, pattern, "Europe/Berlin") == expected


@pytest.mark.parametrize(
    ("text", "type_name", "pattern"),
    [
        ("1", "int4", "dd.MM.yyyy"),
        ("1", "int4", "#.##0,00"),
        ("NaN", "numeric", "0"),
        ("2026-03-01", "date", "0.00"),
        ("infinity", "date", "yyyy"),
        ("a", "text", "0"),
    ],
)
def test_refuses(text, type_name, pattern):
    with pytest.raises(Refusal, match="format"):
        apply_format(text, type_name, pattern, "UTC")
