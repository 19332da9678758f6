"""The renames that a workspace's history records, for whatever still uses the earlier names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import Max

from tasks.definition.renaming import Renames, with_loops_renamed, with_references_renamed
from tasks.definition.store import is_same
from tasks.models import Activity, Change, Dtp
from tasks.schema.spec import ActivitySpec


@dataclass(frozen=True)
class Renaming:
    """The renames of one change, with activities named as one DTP refers to them."""

    activities: Renames
    outputs: Mapping[str, Renames]
    """By the activity's old code."""
    loops: Renames

    def applied_to(self, activity: ActivitySpec) -> ActivitySpec:
        return with_loops_renamed(with_references_renamed(activity, self.activities, self.outputs), self.loops)


def latest_change_id() -> int:
    """Return a mark for the present, which `renamings_since` accepts."""
    return Change.objects.aggregate(latest=Max("pk", default=0))["latest"]  # type: ignore[no-any-return]


def renamings_since(dtp: Dtp, change_id: int) -> Iterator[Renaming]:
    """Yield the renames in the DTP's workspace after that change, oldest first."""
    changes = Change.objects.filter(dtp__workspace=dtp.workspace_id, pk__gt=change_id).order_by("pk")
    for owner, activities, outputs, loops in changes.values_list(
        "dtp__code", "renames", "output_renames", "loop_renames"
    ):
        prefix = "" if owner == dtp.code else f"{owner}/"
        if activities or outputs or loops:
            yield Renaming(
                {prefix + old: prefix + new for old, new in activities.items()},
                {prefix + code: renames for code, renames in outputs.items()},
                {} if prefix else loops,
            )


def only_followed(activity: Activity, change_id: int, renamings: list[Renaming]) -> int:
    """Return how many revisions the activity has gained since that change, or 0 if it did more than follow renames."""
    changes = activity.dtp.changes.filter(pk__gt=change_id).order_by("pk").values_list("before", flat=True)
    earlier = [before[activity.code] for before in changes if activity.code in before]
    if not earlier or not earlier[0]:
        return 0
    followed = ActivitySpec.model_validate(earlier[0])
    for renaming in renamings:
        followed = renaming.applied_to(followed)
    return len(earlier) if is_same(followed, ActivitySpec.model_validate(activity.document)) else 0


def earlier_names(dtp: Dtp, number: int) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Map the names of activities, and of their outputs, that were renamed since a change to their names at that time.

    The outputs are keyed by the activity's present code.
    """
    codes: dict[str, str] = {}
    outputs: dict[str, dict[str, str]] = {}
    later = dtp.changes.filter(number__gt=number).order_by("number")
    for activity_renames, output_renames in later.values_list("renames", "output_renames"):
        for code, renames in output_renames.items():
            outputs[code] = traced_back(outputs.get(code, {}), renames)
        outputs = {activity_renames.get(code, code): names for code, names in outputs.items()}
        codes = traced_back(codes, activity_renames)
    return codes, outputs


def traced_back(earlier: Renames, renames: Renames) -> dict[str, str]:
    """Extend a mapping from present names to earlier ones by one more set of renames."""
    kept = {name: first for name, first in earlier.items() if name not in renames}
    return kept | {new: earlier.get(old, old) for old, new in renames.items()}
