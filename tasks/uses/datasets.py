"""Finding the activities and DTPs that use a dataset."""

from typing import Any

from tasks.models import Activity, Dtp
from workspaces.datasets.uses import Use
from workspaces.models import Workspace


def find_uses(workspace: Workspace, code: str, **signal: Any) -> list[Use]:
    target, reads = f"target:{code}", f"reads:{code}"
    activities = Activity.objects.filter(dtp__workspace=workspace, uses__overlap=[target, reads])
    rows = activities.order_by("dtp__code", "code").values_list("dtp", "dtp__code", "pk", "code", "uses", "document")
    dtps = Dtp.objects.filter(workspace=workspace, uses__contains=[reads]).order_by("code")
    return [
        *(
            Use(dtp_id, dtp, pk, activity, target in uses, document.get("typology") or "", _merges(document))
            for dtp_id, dtp, pk, activity, uses, document in rows
        ),
        *(
            Use(dtp_id, dtp, None, "", False, typology or "", watches=typology is not None)
            for dtp_id, dtp, document in dtps.values_list("pk", "code", "document")
            for typology in _watched_typologies(document, {code, f"{workspace.code}.{code}"}) or [None]
        ),
    ]


def _watched_typologies(document: dict[str, Any], names: set[str]) -> list[str | None]:
    watched = (each.get("typology", "") for each in document.get("triggers", ()) if each.get("dataset") in names)
    return list(dict.fromkeys(watched))


def _merges(document: dict[str, Any]) -> bool:
    # Every command imports this module, and most never need the schema.
    from tasks.operations.registry import KINDS

    return any(
        KINDS[key].needs_key for operation in document.get("operations", ()) for key in operation if key in KINDS
    )
