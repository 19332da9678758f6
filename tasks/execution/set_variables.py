"""Set Variables. The values go into the attempt's record, and reach their scopes once it has committed."""

from collections.abc import Sequence

from tasks.execution.attempt import Attempt
from tasks.execution.record import SetVariable
from tasks.execution.statements import Code, Sql, enclosed
from variables.dtp_parameters import check_storable
from variables.formats import apply_format
from variables.spec import FieldSpec, SetVariablesSpec
from workspaces.errors import Refusal, suggestion


def set_variables(attempt: Attempt, query: Code, spec: SetVariablesSpec) -> None:
    rows = attempt.transaction.open(Sql(query.place, ["select * from ", *enclosed(query), " as q limit 2"]))
    found = rows.fetch(2)
    rows.close()
    if len(found) > 1:
        raise Refusal(f"Set Variables takes one row, and the query of {query.place} gives more. Nothing was set.")
    columns = [name for name, _ in rows.columns]
    variables = attempt.record.get("variables", [])
    for field in spec.fields:
        index = position_of(field, columns, query.place)
        value = found[0][index] if found else None
        if value is None:
            if not found and field.default is None:
                raise Refusal(f"The query of {query.place} gives no row, and {field.variable} has no default.")
            value = field.default or ""
        elif spec.apply_formatting and field.format:
            value = apply_format(value, rows.columns[index][1], field.format, attempt.context.site.timezone)
        check_storable(field.variable, value)
        if field.scope == "grandparent" and len(attempt.frame.dtps) == 1:
            attempt.warn(
                f"{field.variable} has the scope grandparent, but no DTP called this one. It counts as parent."
            )
        variables = [each for each in variables if (each["name"], each["scope"]) != (field.variable, field.scope)]
        variables.append(SetVariable(name=field.variable, value=value, scope=field.scope))
    attempt.record["variables"] = variables


def position_of(field: FieldSpec, columns: Sequence[str], place: str) -> int:
    for name in (field.field, field.field.lower()):
        if columns.count(name) > 1:
            raise Refusal(f"The query of {place} has several columns named {name}. Give each its own name with AS.")
        if name in columns:
            return columns.index(name)
    raise Refusal(f"The query of {place} has no column {field.field}.{suggestion(field.field, columns)}")
