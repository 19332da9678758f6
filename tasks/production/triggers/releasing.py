"""The checks of a release's triggers against the other live versions, which may differ from development."""

from collections.abc import Iterator, Mapping

from tasks.definition.freezing import snapshots_by_code, starts_of
from tasks.definition.trigger_loops import Member, loop_among, loop_problem
from tasks.models import Dtp, Trigger, Version


def trigger_problems(dtp: Dtp, snapshots: dict[str, int], others: Mapping[str, Version]) -> Iterator[str]:
    triggered = set(Trigger.objects.filter(dtp__workspace=dtp.workspace).values_list("dtp__code", flat=True))
    members = {code: member_of(version.snapshots) for code, version in others.items() if code in triggered}
    members[dtp.code] = member_of(snapshots)
    for source in (each["dtp"] for each in members[dtp.code].triggers if "dtp" in each):
        if source not in others:
            yield f"It starts when {source} succeeds, which is not published. Publish {source} first."
    if loop := loop_among(members, dtp.workspace.code):
        yield f"With the other live versions, there would be a loop. {loop_problem(loop)}"


def member_of(snapshots: dict[str, int]) -> Member:
    summaries = [snapshot.summary for snapshot in snapshots_by_code(snapshots).values()]
    activities = (each for summary in summaries for each in summary["activities"].values() if "target" in each)
    writes = {(each["target"], each.get("typology")) for each in activities}
    return Member(starts_of(summaries[0]).get("triggers", ()), writes)
