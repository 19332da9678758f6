"""Finding what refers to something, from the `uses` that saving keeps."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from tasks.definition.catalog import Catalog, Outline
from tasks.models import Activity
from tasks.schema.spec import ActivitySpec
from workspaces.models import Workspace


@dataclass(frozen=True)
class OutputUse:
    output: str
    dtp: str
    activity: str
    parameter: str


def activities_using(workspace: Workspace, *uses: str) -> QuerySet[Activity]:
    """Return the activities that have any of these uses, such as 'target:orders'."""
    found = Activity.objects.filter(dtp__workspace=workspace, uses__overlap=list(uses))
    return found.select_related("dtp").defer("dtp__document").order_by("dtp__code", "code")


def output_uses(activity: Activity, outputs: Collection[str] | None = None) -> list[OutputUse]:
    """List the Cross-node parameters, in any DTP, that read these outputs of the activity (None: any output)."""
    dtp, full_name = activity.dtp, f"{activity.dtp.code}/{activity.code}"
    readers = [(dtp.code, activity.code, spec) for spec in Outline.stored(dtp).activities.values()]
    for row in activities_using(dtp.workspace, f"after:{full_name}"):
        readers.append((row.dtp.code, full_name, ActivitySpec.model_validate(row.document)))
    return [
        OutputUse(parameter.output, owner, reader.code, name)
        for owner, source, reader in readers
        for name, parameter in reader.parameters.items()
        if parameter.source == source and parameter.output and (outputs is None or parameter.output in outputs)
    ]


def dependants(catalog: Catalog) -> Iterator[tuple[str, ActivitySpec]]:
    """Yield each activity of another DTP that refers to something the drafts change, with its DTP's code."""
    uses = []
    for code, draft in catalog.drafts.items():
        if stored := catalog.stored(code):
            kept = draft.activities if draft else {}
            uses += [f"after:{code}/{name}" for name, spec in stored.activities.items() if kept.get(name) is not spec]
            uses += [] if draft and draft.head is stored.head else [f"call:{code}"]
    for row in activities_using(catalog.workspace, *uses).exclude(dtp__code__in=catalog.drafts) if uses else ():
        yield row.dtp.code, ActivitySpec.model_validate(row.document)
