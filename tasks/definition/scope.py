"""The variable names that are available to a DTP's activities, according to its definition."""

from collections.abc import Mapping
from functools import cached_property

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.links import Links, reachable
from tasks.planning.analysis import analyse
from tasks.planning.resource_usage import LOOP_INDEX
from tasks.schema.spec import DtpSpec
from variables import sql
from variables.placeholders import Value
from variables.spec import ParameterType
from workspaces.errors import Refusal


def loop_columns(head: DtpSpec) -> Mapping[str, tuple[str, ...] | None]:
    """Return the variables of each for_each loop, or None where they cannot be inferred from its query."""
    return {loop.code: columns_of(loop.for_each) for loop in head.loops if loop.for_each is not None}


def columns_of(query: str) -> tuple[str, ...] | None:
    try:
        return analyse(sql.fill(query, dict.fromkeys(sql.find_names(query), Value(None))).text).columns
    except Refusal:
        return None


def names_of(head: DtpSpec) -> set[str]:
    columns = (name for names in loop_columns(head).values() for name in names or ())
    return {*head.parameters, *columns, LOOP_INDEX}


class Names:
    def __init__(self, catalog: Catalog, dtp: Outline) -> None:
        self.catalog, self.dtp = catalog, dtp
        self.valid_values: dict[str, set[str]] = {}
        """A cache of valid values and the globals they refer to. Many activities share the same values."""

    @cached_property
    def own(self) -> set[str]:
        """The DTP's parameters, and the variables set by its activities, its loops and the DTPs that it calls."""
        names = names_of(self.dtp.head) | {name for _, name in self.dtp.links.sets}
        if self.dtp.links.calls:
            names |= self.set_by_called_dtps(self.dtp.head.code)
        return names

    @cached_property
    def inherited(self) -> set[str]:
        """The names that a caller or an earlier run may provide."""
        names = set(self.catalog.stored_variables)
        for head in self.callers:
            names |= names_of(head) | self.set_by_called_dtps(head.code)
            names |= {name for _, name in self.catalog.links[head.code].sets}
        return names

    @cached_property
    def callers(self) -> list[DtpSpec]:
        return [
            head for code in reachable(self.dtp.head.code, self.catalog.callers) if (head := self.catalog.head(code))
        ]

    @cached_property
    def has_unknown_columns(self) -> bool:
        return any(None in loop_columns(head).values() for head in (self.dtp.head, *self.callers))

    def set_by_called_dtps(self, code: str) -> set[str]:
        links = (self.catalog.links.get(called, Links()) for called in reachable(code, self.catalog.calls))
        return {name for each in links for scope, name in each.sets if scope != "parent"}

    def may_be_in_scope(self, name: str) -> bool:
        return name in self.own or name in self.inherited or self.has_unknown_columns

    def type_of_new(self, name: str) -> ParameterType:
        if name in self.catalog.workspace_names:
            return "workspace_name"
        return "global" if name not in self.own and self.catalog.is_global(name) else "local"
