"""The checks of a release's triggers against the other live versions, which may differ from development."""

import json
from collections.abc import Iterator, Mapping

from tasks.definition.trigger_loops import Member, loop_among, loop_problem
from tasks.models import Dtp, Snapshot, Trigger, Version


def trigger_problems(dtp: Dtp, snapshots: dict[str, int], others: Mapping[str, Version]) -> Iterator[str]:
    triggered = set(Trigger.objects.filter(dtp__workspace=dtp.workspace).values_list("dtp__code", flat=True))
    versions = {code: others[code].snapshots for code in triggered & others.keys()} | {dtp.code: snapshots}
    stored = Snapshot.objects.filter(pk__in={pk for ids in versions.values() for pk in ids.values()})
    documents = {pk: json.loads(text)["dtp"] for pk, text in stored.values_list("pk", "document")}
    members = {
        code: Member.of(
            documents[ids[code]].get("triggers", ()),
            (activity for pk in ids.values() for activity in documents[pk]["activities"]),
        )
        for code, ids in versions.items()
    }
    for source in (each["dtp"] for each in members[dtp.code].triggers if "dtp" in each):
        if source not in others:
            yield f"It starts when {source} succeeds, which is not published. Publish {source} first."
    if loop := loop_among(members, dtp.workspace.code):
        yield f"With the other live versions, there would be a loop. {loop_problem(loop)}"
