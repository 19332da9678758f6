"""A run is now refused where spelling alone puts a reader before its writer. Such stored DTPs get the Order `code`."""

import json
from contextlib import suppress

from django.db import migrations
from django.utils import timezone


def needing_an_order(workspace, documents, root):
    """The codes of those DTPs among the root and all that it calls. The planner reads every released definition."""
    from tasks.schema.spec import FrozenDtp
    from tasks.planning.static_scope import PlanningContext
    from tasks.planning.planner import Planner
    from variables.dates import RunTimes
    from workspaces.errors import Refusal

    dtps = {code: FrozenDtp.model_validate(document | {"analyses": {}}) for code, document in documents.items()}
    times = RunTimes.at(timezone.now(), workspace.timezone)
    planner = Planner(dtps, PlanningContext(workspace.code, {workspace.code: workspace.code}, times, lambda name: None))
    with suppress(Refusal):
        planner.add_root(root, dtps[root].dtp.activities, {})
    return set(planner.early_readers)


def with_calls(documents, root):
    found, pending = {}, [root]
    while pending:
        if (code := pending.pop()) not in found:
            found[code] = documents[code]
            pending += [each["call"]["dtp"] for each in found[code]["dtp"]["activities"] if "call" in each]
    return found


def order_saved_dtps(apps, workspace):
    versions = apps.get_model("tasks", "TemplateVersion").objects.filter(template__workspace=workspace)
    rows = versions.values_list("template__code", "number", "document")
    templates = {f"{code}:{number}": document for code, number, document in rows}
    dtps = {dtp.code: dtp for dtp in apps.get_model("tasks", "Dtp").objects.filter(workspace=workspace)}
    documents = {
        code: {
            "dtp": dtp.document | {"activities": list(dtp.activities.values_list("document", flat=True))},
            "templates": templates,
        }
        for code, dtp in dtps.items()
    }
    for code in set().union(*(needing_an_order(workspace, with_calls(documents, root), root) for root in dtps)):
        dtps[code].document["order"] = "code"
        dtps[code].save(update_fields=["document"])
        order_snapshot(apps, dtps[code].snapshot_id)


def order_frozen_dtps(apps, workspace):
    """Those of published versions, and of runs that may still be planned."""
    versions = apps.get_model("tasks", "Version").objects.filter(dtp__workspace=workspace)
    runs = apps.get_model("tasks", "Run").objects.filter(workspace=workspace).exclude(state="succeeded")
    for ids in [*versions.values_list("snapshots", flat=True), *runs.values_list("snapshots", flat=True).distinct()]:
        stored = apps.get_model("tasks", "Snapshot").objects.in_bulk(ids.values())
        documents = {code: json.loads(stored[pk].document) for code, pk in ids.items()}
        for code in needing_an_order(workspace, documents, next(iter(ids))):
            order_snapshot(apps, ids[code])


def order_snapshot(apps, pk):
    for snapshot in apps.get_model("tasks", "Snapshot").objects.filter(pk=pk):
        document = json.loads(snapshot.document)
        activities = document["dtp"].pop("activities")
        document["dtp"] |= {"order": "code", "activities": activities}
        snapshot.document = json.dumps(document)
        snapshot.save(update_fields=["document"])


def keep_order(apps, schema_editor):
    for workspace in apps.get_model("workspaces", "Workspace").objects.all():
        order_saved_dtps(apps, workspace)
        order_frozen_dtps(apps, workspace)


class Migration(migrations.Migration):
    dependencies = [("tasks", "0004_results_kept_at")]

    operations = [migrations.RunPython(keep_order, elidable=True)]
