"""Everything that a definition can refer to. Each kind of object is read once, on first use."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from django.db import connection
from django.db.models import Max, TextField
from django.db.models.functions import Cast

from tasks.definition.links import Links, link_uses, reachable
from tasks.engines.names import BUILT_IN
from tasks.models import Dtp, TemplateVersion
from tasks.schema.spec import ActivitySpec, DtpSpec, TemplateSpec
from variables.models import GlobalVariable
from variables.scope import BIZDATE
from workspaces.errors import suggestion
from workspaces.models import Connection, Dataset, Workspace

MAX_HINTS = 200
MAX_CACHED_LENGTH = 5000
STORED_LINKS = """
    select distinct dtp.code, use from tasks_dtp dtp
    join tasks_activity activity on activity.dtp_id = dtp.id, unnest(activity.uses) use
    where dtp.workspace_id = %s and split_part(use, ':', 1) in ('call', 'after', 'sets')
"""


def read_activity(text: str) -> ActivitySpec:
    """Parse a stored activity. Short ones are cached, because each edit reads its whole DTP."""
    return (_cached_activity if len(text) <= MAX_CACHED_LENGTH else ActivitySpec.model_validate_json)(text)


@lru_cache(maxsize=5000)
def _cached_activity(text: str) -> ActivitySpec:
    return ActivitySpec.model_validate_json(text)


@dataclass(frozen=True)
class Outline:
    """A whole DTP: its own document, and its activities by code."""

    head: DtpSpec
    activities: dict[str, ActivitySpec]

    @classmethod
    def stored(cls, dtp: Dtp) -> "Outline":
        rows = dtp.activities.order_by("pk").values_list("code", Cast("document", TextField()))
        activities = {code: read_activity(text) for code, text in rows}
        return cls(DtpSpec.model_validate(dtp.document), activities)

    @cached_property
    def links(self) -> Links:
        return Links.of(use for activity in self.activities.values() for use in link_uses(activity))

    @cached_property
    def loops(self) -> set[str]:
        return {loop.code for loop in self.head.loops}


class Templates(dict[str, TemplateSpec]):
    """The workspace's template versions by 'code:version', read on demand."""

    def __init__(self, workspace: Workspace) -> None:
        self.versions = TemplateVersion.objects.filter(template__workspace=workspace)

    def __missing__(self, key: str) -> TemplateSpec:
        code, _, number = key.partition(":")
        if not (version := self.versions.filter(template__code=code, number=number).first()):
            raise KeyError(key)
        return self.setdefault(key, TemplateSpec.model_validate(version.document))

    def exists(self, key: str) -> bool:
        code, _, number = key.partition(":")
        numbers = self.versions.filter(template__code=code).values_list("number", flat=True)
        return code in self.newest and number in map(str, numbers)

    @cached_property
    def newest(self) -> dict[str, int]:
        return dict(self.versions.values_list("template__code").annotate(Max("number")))


class Catalog:
    """The objects of one workspace, as an edit sees them.

    `drafts` are the DTPs that are about to be saved, with None for a deleted one. They hide the stored DTPs.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.templates = Templates(workspace)
        self.drafts: dict[str, Outline | None] = {}
        self._stored: dict[str, Outline] = {}
        self._hints = 0

    @cached_property
    def rows(self) -> dict[str, Dtp]:
        return {dtp.code: dtp for dtp in self.workspace.dtps.all()}

    def stored(self, code: str) -> Outline | None:
        if code not in self._stored and code in self.rows:
            self._stored[code] = Outline.stored(self.rows[code])
        return self._stored.get(code)

    def dtp(self, code: str) -> Outline | None:
        return self.drafts[code] if code in self.drafts else self.stored(code)

    def head(self, code: str) -> DtpSpec | None:
        """Return a DTP's own document, without reading its activities."""
        if code in self.drafts:
            return draft.head if (draft := self.drafts[code]) else None
        return DtpSpec.model_validate(self.rows[code].document) if code in self.rows else None

    @cached_property
    def links(self) -> dict[str, Links]:
        """The links of each DTP that has any. This is cached, so read it only after all drafts are set."""
        uses = defaultdict(list)
        with connection.cursor() as cursor:
            cursor.execute(STORED_LINKS, [self.workspace.pk])
            for code, use in cursor.fetchall():
                uses[code].append(use)
        drafted = {code: draft.links if draft else Links() for code, draft in self.drafts.items()}
        return {code: Links.of(found) for code, found in uses.items()} | drafted

    @cached_property
    def calls(self) -> dict[str, set[str]]:
        return {code: links.calls for code, links in self.links.items()}

    def family(self, code: str) -> set[str]:
        """Return the DTP and all DTPs that it calls, however deep."""
        return {code, *reachable(code, self.calls)}

    @cached_property
    def awaits(self) -> dict[str, set[str]]:
        """For each DTP, the DTPs that its scheduled runs wait for, including the upstreams of the DTPs it calls."""
        families = {code: self.family(code) for code in sorted(self.links)}
        return {
            code: {other for each in family & self.links.keys() for other in self.links[each].awaits} - family
            for code, family in families.items()
        }

    @cached_property
    def callers(self) -> dict[str, set[str]]:
        callers = defaultdict(set)
        for code, called in self.calls.items():
            for callee in called:
                callers[callee].add(code)
        return callers

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        rows = self.workspace.datasets.filter(environment=self.workspace.editing_environment)
        return {dataset.code: dataset for dataset in rows}

    @cached_property
    def shared(self) -> set[str]:
        """Other workspaces' datasets that this one may read, as workspace.code."""
        return {".".join(pair) for pair in self.workspace.shares_received.values_list("workspace__code", "dataset")}

    @cached_property
    def workspace_names(self) -> set[str]:
        return {self.workspace.code, *(name.partition(".")[0] for name in self.shared)}

    @cached_property
    def globals(self) -> dict[str, GlobalVariable]:
        return {variable.name: variable for variable in GlobalVariable.objects.all()}

    @cached_property
    def stored_variables(self) -> set[str]:
        """The names of the workspace variables that a run has stored or could store."""
        settable = {name for links in self.links.values() for scope, name in links.sets if scope == "workspace"}
        return settable.union(self.workspace.stored_variables.values_list("name", flat=True))

    @cached_property
    def connections(self) -> dict[str, str]:
        return dict(self.workspace.connections.values_list("name", "kind"))

    @property
    def engines(self) -> list[str]:
        return [*BUILT_IN, *sorted(name for name, kind in self.connections.items() if kind == Connection.Kind.SPARK)]

    def hint(self, name: str, *known: Iterable[str]) -> str:
        """Suggest the most similar name. Only the first warnings get one, as thousands would take minutes."""
        self._hints += 1
        return suggestion(name, set().union(*known) - {name}) if self._hints <= MAX_HINTS else ""

    def is_global(self, name: str) -> bool:
        return name == BIZDATE or name in self.globals

    def dataset_name(self, written: str) -> str:
        """Return the dataset's code, or workspace.code for a dataset of another workspace."""
        return written.removeprefix(f"{self.workspace.code}.")
