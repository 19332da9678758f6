"""A workspace's stored definitions as small items, which can be compared with those of another moment."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

from django.db.models import Max, TextField
from django.db.models.functions import Cast

from tasks.models import Activity, TemplateVersion
from variables.globals import non_secret_values
from variables.models import GlobalVariable
from workspaces.accounts.members import roles_of
from workspaces.accounts.stewards import steward_names
from workspaces.calendars import calendar_document
from workspaces.datasets.definitions import spec_of
from workspaces.models import User, Workspace

SETTINGS = ("name", "timezone", "mode", "distributed", "four_eyes")
NOUNS = {"dtp": "DTP", "global": "global variable"}
IDENTITIES = {"dataset": "code", "dtp": "code", "global": "name"}
"""For each kind of object that has parts, the part that exists as long as the object does."""


class Item(NamedTuple):
    """The smallest thing that a file replaces: one key of an object, or a whole activity, template or role."""

    kind: str
    code: str = ""
    part: str = ""
    """A key. For an activity it is the activity's code, and `code` is that of its DTP."""

    @classmethod
    def parse(cls, key: str) -> "Item":
        return cls(*key.split("/", 2))

    @property
    def key(self) -> str:
        return "/".join(self)

    @property
    def whole(self) -> "Item":
        """The item that stands for the object which this one belongs to."""
        kind = "dtp" if self.kind == "activity" else self.kind
        return Item(kind, self.code, IDENTITIES[kind]) if kind in IDENTITIES else self

    @property
    def subject(self) -> str:
        if self.kind == "workspace":
            return f"the setting {self.part}"
        if self.kind == "activity":
            return f"the activity {self.code}/{self.part}"
        subject = f"the {NOUNS.get(self.kind, self.kind)} {self.code}"
        return subject if self == self.whole else f"the {self.part} of {subject}"


@dataclass
class State:
    texts: dict[Item, str] = field(default_factory=dict)
    """The JSON of each item that may be shown. An item that has its default value is left out."""
    digests: dict[Item, str] = field(default_factory=dict)
    """The digest of each item that a person can change."""

    def add(self, kind: str, code: str, document: dict[str, Any]) -> None:
        for part, value in document.items():
            # An empty text is a value of a global like any other.
            if value or (value == "" and part.endswith("value")):
                self.put(Item(kind, code, part), json.dumps(value))

    def put(self, item: Item, text: str) -> None:
        self.texts[item], self.digests[item] = text, digest_of(text)

    def changed_since(self, earlier: "State") -> set[Item]:
        return {item for item, _ in self.digests.items() ^ earlier.digests.items()}


def digest_of(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def read_state(workspace: Workspace | None, global_names: Collection[str], rows: Mapping[str, str]) -> State:
    """Read the workspace and these globals, and add the rows of its seeds. Lock it first if nothing may change."""
    state = State()
    _read_globals(state, global_names)
    if workspace:
        settings = {key: getattr(workspace, key) for key in SETTINGS}
        state.add("workspace", "", settings | {"calendar": calendar_document(workspace)})
        roles = {member.username: role for member, role in roles_of(workspace).items() if isinstance(member, User)}
        for name, role in sorted(roles.items()):
            state.put(Item("member", name.lower()), json.dumps({name: role}))
        _read_datasets(state, workspace, rows)
        for code, document in workspace.dtps.order_by("code").values_list("code", "document"):
            state.add("dtp", code, document)
        for item, text in _whole_documents(workspace):
            state.put(item, text)
    return state


def _read_globals(state: State, names: Iterable[str]) -> None:
    named = GlobalVariable.objects.filter(name__in=names).select_related("owner")
    variables = list(named.annotate(newest=Max("history")).order_by("name"))
    values = non_secret_values([each for each in variables if not each.controlled])
    for each in variables:
        fields = {key: getattr(each, key) for key in ("name", "kind", "controlled", "group", "description")}
        state.add("global", each.name, fields | values.get(each.pk, {}) | {"owner": each.owner.username})
        for part in ("value", "dev_value") if each.controlled and each.newest else ():
            # Not even a digest of a controlled value is kept, because it would let a guess be tested.
            state.digests[Item("global", each.name, part)] = str(each.newest)


def _read_datasets(state: State, workspace: Workspace, rows: Mapping[str, str]) -> None:
    guests, stewards = defaultdict(list), steward_names(workspace)
    for code, guest in workspace.shares.order_by("guest__code").values_list("dataset", "guest__code"):
        guests[code].append(guest)
    for dataset in workspace.datasets.filter(environment=workspace.editing_environment).order_by("code"):
        code = dataset.code
        rights = {"shared_with": guests[code], "stewards": stewards[code]}
        state.add("dataset", code, spec_of(dataset).document() | rights | {"rows": dataset.seed and rows.get(code)})
        if dataset.view or dataset.columns_from_query:
            # Its query gives it its columns. Only their descriptions and rules are a person's work.
            state.digests.pop(columns := Item("dataset", code, "columns"), None)
            if dataset.column_properties:
                state.digests[columns] = digest_of(json.dumps(dataset.column_properties, sort_keys=True))


def _whole_documents(workspace: Workspace) -> Iterator[tuple[Item, str]]:
    text = Cast("document", TextField())
    versions = TemplateVersion.objects.filter(template__workspace=workspace).order_by("template", "-number")
    for code, document in versions.distinct("template").values_list("template__code", text):
        yield Item("template", code), document
    activities = Activity.objects.filter(dtp__workspace=workspace).order_by("pk")
    for dtp, code, document in activities.values_list("dtp__code", "code", text):
        yield Item("activity", dtp, code), document
