"""Finding the data that a change to a dataset's definition would lose."""

import psycopg

from workspaces.datasets.retyping import NUMBERS, Retyped, cast, converted, kept_rows
from workspaces.errors import Refusal
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.ddl import Sources
from workspaces.warehouse.names import quoted


class DataLoss(Refusal):
    """A change that needs an explicit confirmation."""

    def __init__(self, losses: list[str]) -> None:
        confirmation = option("allow_data_loss", True, label="Remove these values")
        super().__init__(f"This change would lose data. {' '.join(losses)} To continue, use {confirmation}.")
        self.losses = losses


def find_losses(owner: Connection, old: Table, new: Table, sources: Sources, retyped: Retyped, label: str) -> list[str]:
    """Return a sentence for each typology and column that loses values. Raise if a conversion is impossible."""
    losses = []
    for typology in sorted(old.typologies - new.typologies) if new.typologies else ():
        if count := owner.execute(f"select count(*) from {old.partition(typology)}").fetchall()[0][0]:
            losses.append(f"The typology {typology} of {label} contains {counted(count, 'row')}.")
    new_types = {sources[name]: kind for name, kind in new.columns if name in sources}
    rows = f"{old.sql} where {kept_rows(old, new)}"
    for name, kind in old.columns:
        subject = f"The column {name} of {label}"
        if name not in new_types:
            if count := owner.execute(f"select count({quoted(name)}) from {rows}").fetchall()[0][0]:
                losses.append(f"{subject} contains {counted(count, 'value')}.")
        elif new_types[name] != kind:
            value = retyped.get(name) or converted(quoted(name), kind, new_types[name])
            losses += _changed_values(owner, rows, subject, quoted(name), value, kind, new_types[name])
    return losses


def differs(column: str, value: str, old: str, new: str) -> str:
    """Return a condition that is true where converting a column from the old type to the new changes its value."""
    common = "numeric" if old.startswith(NUMBERS) and new.startswith(NUMBERS) else old
    return f"{cast(value, new, common)} is distinct from {cast(column, old, common)}"


def _changed_values(
    owner: Connection, rows: str, subject: str, column: str, value: str, old: str, new: str
) -> list[str]:
    is_changed = differs(column, value, old, new)
    example = f"min(array[left({column}::text, 80), left({value}::text, 80)])"
    try:
        with owner.transaction():
            [(count, pair)] = owner.execute(f"select count(*), {example} from {rows} and {is_changed}")
    except (psycopg.DataError, psycopg.NotSupportedError) as error:
        raise Refusal(f"{subject} cannot become {new}: {cause_of(error)} Correct such values first.") from None
    return [f"{subject} changes {counted(count, 'value')} as {new}: {pair[0]} becomes {pair[1]}."] if count else []


def cause_of(error: psycopg.Error) -> str:
    return " ".join(filter(None, [f"{error.diag.message_primary}".rstrip(".") + ".", error.diag.message_detail]))[:300]
