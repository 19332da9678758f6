"""Which DTPs wait for which, in the definitions that an environment runs."""

from collections import defaultdict

from tasks.definition.freezing import upstream_dtps
from tasks.definition.links import reachable
from tasks.models import Dtp, Snapshot, Trigger, Version
from workspaces.models import Workspace


def live_versions(workspace: Workspace) -> dict[str, Version]:
    dtps = workspace.dtps.exclude(live_version=None).select_related("live_version").order_by("code")
    return {dtp.code: dtp.live_version for dtp in dtps if dtp.live_version}


def awaits_in(workspace: Workspace, environment: str) -> dict[str, set[str]]:
    """Return, for each DTP, the DTPs that its scheduled runs wait for."""
    if environment == workspace.editing_environment:
        from tasks.definition.catalog import Catalog

        return Catalog(workspace).awaits
    versions = live_versions(workspace)
    found = Snapshot.objects.defer("document").in_bulk(
        {pk for each in versions.values() for pk in each.snapshots.values()}
    )
    return {
        code: upstream_dtps({name: found[pk] for name, pk in version.snapshots.items()})
        for code, version in versions.items()
    }


def successes_awaited(workspace: Workspace, environment: str) -> list[tuple[str, str]]:
    """Return each DTP that starts when another succeeds, with that other DTP."""
    if environment == workspace.editing_environment:
        heads = workspace.dtps.order_by("code").values_list("code", "document")
        return [(code, each["dtp"]) for code, head in heads for each in head.get("triggers", ()) if "dtp" in each]
    live = Trigger.objects.filter(dtp__workspace=workspace, kind=Trigger.Kind.DTP).exclude(dtp__live_version=None)
    return list(live.order_by("dtp__code").values_list("dtp__code", "subject"))


def downstream_of(dtp: Dtp, environment: str) -> dict[str, set[str]]:
    """Return each DTP that waits for this one or starts on its success, however far, with its upstreams among them."""
    awaits, followers = awaits_in(dtp.workspace, environment), defaultdict(set)
    for code, upstreams in awaits.items():
        for upstream in upstreams:
            followers[upstream].add(code)
    for code, source in successes_awaited(dtp.workspace, environment):
        # A trigger may point against an upstream, and then only one of them can give the order.
        if source not in reachable(code, followers):
            followers[source].add(code)
            awaits = awaits | {code: {*awaits.get(code, ()), source}}
    found = reachable(dtp.code, followers)
    return {code: awaits[code] & {dtp.code, *found} for code in sorted(found)}
