"""Keeping a DTP's Trigger rows in step with the definition that production runs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tasks.models import Dtp, Trigger
from tasks.production.triggers.changes import present_versions


def set_triggers(dtp: Dtp, documents: Sequence[Mapping[str, Any]]) -> bool:
    """Set the triggers, and return whether any is new. One that stays keeps its progress."""
    wanted = {json.dumps(document): document for document in documents}
    stored = {json.dumps(trigger.document): trigger.pk for trigger in dtp.triggers.only("dtp", "document")}
    if gone := [pk for key, pk in stored.items() if key not in wanted]:
        Trigger.objects.filter(pk__in=gone).delete()
    new = [new_trigger(dtp, document) for key, document in wanted.items() if key not in stored]
    return bool(Trigger.objects.bulk_create(new))


def new_trigger(dtp: Dtp, document: Mapping[str, Any]) -> Trigger:
    kind = next(kind for kind in Trigger.Kind if kind in document)
    subject = document[kind]["connection"] if kind == Trigger.Kind.FILES else document[kind]
    if kind == Trigger.Kind.DATASET and "." not in subject:
        subject = f"{dtp.workspace.code}.{subject}"
    trigger = Trigger(dtp=dtp, kind=kind, subject=subject, document=document)
    trigger.seen = present_versions(trigger)
    return trigger
