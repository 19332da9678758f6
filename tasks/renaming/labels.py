"""Renaming a DTP or a connection. Both environments share one, so its name changes everywhere at once.

No code changes, so published versions and the history of definitions get the new name too. Finished runs keep the
names that they ran with.
"""

import json
from abc import abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Func, IntegerField, QuerySet, TextField, Value
from django.db.models.functions import Concat, Substr
from django.db.models.lookups import GreaterThan
from django.utils import timezone

from tasks.documents.codes import Code
from tasks.engines.names import BUILT_IN
from tasks.models import Activity, Change, Dtp, FileDelivery, Run, Snapshot, Trigger, Version
from tasks.renaming.plan import Plan
from tasks.renaming.references import Document
from tasks.schema.dtp_tests import rename_activities
from workspaces import audit
from workspaces.errors import NotFound, Refusal, suggestion
from workspaces.models import Connection, Dataset, FilledColumns, User, Workspace


class LabelPlan(Plan):
    @property
    @abstractmethod
    def dtps(self) -> QuerySet[Dtp]:
        """The DTPs that may use the name."""

    @abstractmethod
    def places(self, document: Document) -> Iterator[tuple[Any, str | int]]:
        """Yield where the name can stand in the document of a DTP or an activity: a container and a key."""

    @abstractmethod
    def use(self, use: str) -> str: ...

    def label(self, written: str) -> str:
        return self.new if written == self.old else written

    def relabelled(self, document: Any) -> Any:
        if not document:
            return document
        for holder, key in self.places(document := deepcopy(document)):
            holder[key] = self.label(holder[key])
        return document

    def head(self, document: Any) -> Any:
        return self.relabelled(document)

    @property
    def stored_name(self) -> str:
        """A text that every stored document with the name contains. A code has no character that JSON escapes."""
        return f'"{self.old}'

    def find_edits(self) -> None:
        self.heads, self.activities = list[Dtp](), list[Activity]()
        for dtp in self.dtps.select_related("workspace").order_by("workspace", "code"):
            if self.note(self.place(dtp), dtp.document, document := self.head(dtp.document)):
                dtp.document = document
                self.heads.append(dtp)
        rows = having(Activity.objects.filter(dtp__in=self.dtps), "document", self.stored_name)
        for row in rows.select_related("dtp__workspace").order_by("dtp", "pk"):
            if self.note(f"{self.place(row.dtp)}/{row}", row.document, document := self.relabelled(row.document)):
                row.document = document
                self.activities.append(row)
        self.versions = list(Version.objects.filter(dtp__in=self.dtps).order_by("pk"))
        active = list(Run.objects.filter(dtp__in=self.dtps, state__in=Run.ACTIVE).only("snapshots"))
        self.current = set(self.dtps.exclude(snapshot=None).values_list("snapshot", flat=True))
        self.current.update(pk for each in self.versions for pk in each.snapshots.values())
        wanted = self.current.union(pk for run in active for pk in run.snapshots.values())
        found = Snapshot.objects.filter(pk__in=wanted, document__contains=self.stored_name)
        self.snapshots = {each.pk: copy for each in found.iterator(20) if (copy := self.snapshot(each))}
        for run in (run for run in active if self.snapshots.keys() & run.snapshots.values()):
            raise Refusal(f"Run {run.pk} uses {self.subject} and has not ended. Wait for it or cancel it, then rename.")

    def place(self, dtp: Dtp) -> str:
        return dtp.code

    def snapshot(self, stored: Snapshot) -> Snapshot | None:
        """Return a copy with the new name, or None if it needs none. Snapshots never change."""
        frozen = json.loads(stored.document)
        activities = [self.relabelled(each) for each in frozen["dtp"]["activities"]]
        if (dtp := self.head(frozen["dtp"]) | {"activities": activities}) == frozen["dtp"]:
            return None
        document, summary = json.dumps(frozen | {"dtp": dtp}), self.summary(deepcopy(stored.summary))
        return Snapshot(workspace_id=stored.workspace_id, code=dtp["code"], document=document, summary=summary)

    def summary(self, summary: Document) -> Document:
        return summary | ({"starts": self.relabelled(summary["starts"])} if "starts" in summary else {})

    def relabel(self) -> None:
        copies = {pk: copy for pk, copy in self.snapshots.items() if pk in self.current}
        Snapshot.objects.bulk_create(copies.values(), 20)
        # The scheduler locks triggers before their DTP.
        for trigger in Trigger.objects.filter(dtp__in=self.dtps, subject=self.old):
            if (document := self.relabelled({"triggers": [trigger.document]})["triggers"][0]) != trigger.document:
                Trigger.objects.filter(pk=trigger.pk).update(subject=self.new, document=document)
        edited = {row.dtp_id for row in self.activities}.union(dtp.pk for dtp in self.heads)
        for dtp in self.dtps.filter(pk__in=edited).select_for_update(no_key=True, of=["self"]).order_by("pk"):
            Dtp.objects.filter(pk=dtp.pk).update(snapshot=copies.get(dtp.snapshot_id or 0))
        for dtp in self.heads:
            fields = {"code": dtp.document["code"], "document": dtp.document, "revision": F("revision") + 1}
            Dtp.objects.filter(pk=dtp.pk).update(uses=sorted(map(self.use, dtp.uses)), **fields)
        for row in self.activities:
            row.uses, row.revision = sorted(map(self.use, row.uses)), row.revision + 1
        Activity.objects.bulk_update(self.activities, ["document", "uses", "revision"], 200)
        for version in self.versions:
            snapshots = [
                (copies[pk].code, copies[pk].pk) if pk in copies else (code, pk)
                for code, pk in version.snapshots.items()
            ]
            datasets = [self.relabelled(each) if "files" in each else each for each in version.datasets]
            if (dict(snapshots), datasets) != (version.snapshots, version.datasets):
                Version.objects.filter(pk=version.pk).update(snapshots=dict(snapshots), datasets=datasets)
        for side in ("before", "after"):
            changes = having(Change.objects.filter(dtp__in=self.dtps), side, self.stored_name)
            for pk, stored in changes.values_list("pk", side).iterator(50):
                documents = {key: (self.relabelled if key else self.head)(each) for key, each in stored.items()}
                if documents != stored:
                    Change.objects.filter(pk=pk).update(**{side: documents})


def having(rows: QuerySet[Any], field: str, text: str) -> QuerySet[Any]:
    """Narrow the rows to those whose document contains the text."""
    position = Func(F(field), Value(text), function="strpos", output_field=IntegerField())
    return rows.filter(GreaterThan(position, 0))


@dataclass
class DtpPlan(LabelPlan):
    workspace: Workspace

    @property
    def subject(self) -> str:
        return f"the DTP {self.old}"

    @property
    def dtps(self) -> QuerySet[Dtp]:
        return Dtp.objects.filter(workspace=self.workspace)

    @property
    def changes_production(self) -> bool:
        return any(pk in self.snapshots for version in self.versions for pk in version.snapshots.values())

    def prepare(self) -> None:
        codes = list(self.dtps.values_list("code", flat=True))
        if self.old not in codes:
            raise NotFound(f"There is no DTP {self.old}.{suggestion(self.old, codes)}")
        self.check_new(Code)
        if self.new in codes:
            raise Refusal(f"There is a DTP {self.new} already. Choose another code.")
        self.find_edits()
        for version in (each for each in self.versions if {self.old, self.new} <= each.snapshots.keys()):
            raise Refusal(f"Version {version} of {version.dtp} has a deleted DTP {self.new}. Choose another code.")

    def label(self, written: str) -> str:
        owner, separator, activity = written.partition("/")
        return f"{self.new}{separator}{activity}" if owner == self.old else written

    def places(self, document: Document) -> Iterator[tuple[Any, str | int]]:
        yield from (
            (each, "dtp") for each in (document.get("call", {}), *document.get("triggers", ())) if "dtp" in each
        )
        yield from ((document["after"], index) for index, name in enumerate(document.get("after", ())) if "/" in name)
        yield from ((each, "from") for each in document.get("parameters", {}).values() if "/" in each.get("from", ""))

    def head(self, document: Any) -> Any:
        if not (document := self.relabelled(document)):
            return document
        for test in document.get("tests", ()):
            rename_activities(test, lambda name: self.label(name) if "/" in name else name)
        return document | {"code": self.label(document["code"])}

    def use(self, use: str) -> str:
        kind, _, name = use.partition(":")
        return f"{kind}:{self.label(name)}" if kind == "call" or (kind == "after" and "/" in name) else use

    def summary(self, summary: Document) -> Document:
        for activity in summary["activities"].values():
            if "call" in activity:
                activity["call"] = self.label(activity["call"])
            if "upstream_dtps" in activity:
                activity["upstream_dtps"] = sorted(map(self.label, activity["upstream_dtps"]))
        return super().summary(summary)

    def apply(self, actor: User) -> None:
        """Call this inside `editing`, where the plan was made."""
        dtp = self.dtps.get(code=self.old)
        self.relabel()
        Dtp.objects.filter(pk=dtp.pk).update(former_codes=dtp.former_codes | {self.old: timezone.now().isoformat()})
        waiting = Run.objects.filter(workspace=self.workspace, awaited_dtps__contains=[self.old])
        waiting.update(awaited_dtps=Func("awaited_dtps", Value(self.old), Value(self.new), function="array_replace"))
        audit.record(actor, "dtp.rename", self.new, self.workspace, self.old)


class ConnectionPlan(LabelPlan):
    @property
    def subject(self) -> str:
        return f"the connection {self.old}"

    @property
    def dtps(self) -> QuerySet[Dtp]:
        return Dtp.objects.all()

    def place(self, dtp: Dtp) -> str:
        return f"{dtp.workspace}: {dtp}"

    def prepare(self) -> None:
        self.check_new(Code)
        if self.new in BUILT_IN and Connection.objects.filter(name__in=[self.old, self.new], kind="spark").exists():
            raise Refusal(f"{self.new} is the name of a built-in engine. Choose another name.")
        self.find_edits()
        self.datasets = []
        for dataset in Dataset.objects.exclude(files=None).select_related("workspace").order_by("pk"):
            place = f"{dataset.workspace.schema(dataset.environment)}.{dataset}"
            if self.note(place, document := {"files": dataset.files}, self.relabelled(document)):
                self.datasets.append(dataset)
        self.clusters = [each for each in Connection.objects.order_by("pk") if each.options.get("store") == self.old]
        for cluster in self.clusters:
            self.note(f"connection {cluster}", {"store": self.old}, {"store": self.new})

    def places(self, document: Document) -> Iterator[tuple[Any, str | int]]:
        files = (each.get("files") for each in (document, *document.get("triggers", ())))
        exports = (each.get("export") for each in document.get("operations", ()))
        for holder in filter(None, (*files, *exports, *document.get("loadings", ()))):
            yield from ((holder, key) for key in ("connection", "dev_connection") if key in holder)
        if document.get("engine") not in (None, *BUILT_IN):
            yield document, "engine"

    def use(self, use: str) -> str:
        return f"connection:{self.new}" if use == f"connection:{self.old}" else use

    def apply(self) -> None:
        self.relabel()
        for dataset in self.datasets:
            files = {**(dataset.files or {}), "connection": self.new}
            Dataset.objects.filter(pk=dataset.pk).update(files=files, revision=F("revision") + 1)
        for cluster in self.clusters:
            options = cluster.options | {"store": self.new}
            Connection.objects.filter(pk=cluster.pk).update(options=options, revision=F("revision") + 1)
        # A run that is resumed must still find the store for the files that it has not delivered.
        FileDelivery.objects.filter(store=self.old, state__in=FileDelivery.OWED).update(store=self.new)
        for kind in ("connection", "path"):
            old, new = f"{kind}:{self.old}:", f"{kind}:{self.new}:"
            FilledColumns.objects.filter(source__startswith=new).delete()
            renamed = Concat(Value(new), Substr("source", len(old) + 1), output_field=TextField())
            FilledColumns.objects.filter(source__startswith=old).update(source=renamed)


def follow_connection(old: str, new: str, **signal: Any) -> None:
    """Let all that names a connection follow, in the transaction that has renamed it."""
    list(Workspace.objects.order_by("pk").select_for_update(no_key=True).values_list("pk"))
    ConnectionPlan(old, new).apply()
