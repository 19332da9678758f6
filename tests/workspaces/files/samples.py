"""Reading a file's content without a database."""

import io
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import xlsxwriter
from pyarrow import parquet

from workspaces.files.options import ReadOptions
from workspaces.files.readers.opening import open_source
from workspaces.files.reading import Reading, inferred_plan, plan_for


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


@contextmanager
def reading_of(content, columns=None, zone="UTC", **options):
    """Open the content for reading. If no columns are given, infer them as for a new dataset."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample")
        path.write_bytes(as_bytes(content))
        source = open_source(path, "sample", ReadOptions(**options), columns or ())
        yield Reading(source, plan_for(source, "t", columns) if columns else inferred_plan(source), zone)


def read(content, columns=None, **options):
    """Return the types, and the rows as PostgreSQL receives them."""
    with reading_of(content, columns, **options) as reading:
        return reading.types, reading.first_rows(10**7)


def report(content, columns=None, **options):
    with reading_of(content, columns, **options) as reading:
        reading.check()
        return "\n".join(reading.notes())


def column(values, column_type=None, separator=";", **options):
    content = f"id{separator}x\n" + "".join(f'1{separator}"{value}"\n' for value in values)
    types, rows = read(content, column_type and {"id": "integer", "x": column_type}, **options)
    return types["x"], [row[1] for row in rows]


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd.mm.yyyy"}) as book:
        fill(book)
    return file.getvalue()


def sheets(**contents):
    def fill(book):
        for name, rows in contents.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)

    return workbook(fill)


def repacked(content, change):
    """Rewrite a workbook's archive. `change` takes and returns a member's name and bytes."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(*change(name, source.read(name)))
    return file.getvalue()


def rewritten(content, old, new):
    return repacked(content, lambda name, data: (name, data.replace(old, new)))


def parquet_file(columns, **options):
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file, **options)
    return file.getvalue()
