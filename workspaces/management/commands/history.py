"""List a dataset's changes, show the rows of one change or the changes of one row, or purge its kept rows."""

import json
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from django.utils import timezone

from workspaces.datasets.history.as_of import requested_moment
from workspaces.datasets.history.differences import Difference, RowChange, difference_of, row_history
from workspaces.datasets.history.keeping import purge, space_of
from workspaces.datasets.history.log import DatasetChange, find_change, list_changes
from workspaces.errors import Refusal
from workspaces.management.base import TierflowCommand, actor_of, add_actor, add_environment, add_json, workspace_of
from workspaces.models import Dataset
from workspaces.permissions import Action
from workspaces.utilities.phrases import counted

SECONDS = 3600


class Command(TierflowCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("workspace")
        parser.add_argument("dataset", nargs="?", help="without one, the space that each dataset's history takes")
        what = parser.add_mutually_exclusive_group()
        what.add_argument("--change", type=int, metavar="ID", help="show the rows of this change")
        what.add_argument("--key", action="append", metavar="VALUE", help="follow one row; once for each key column")
        what.add_argument("--purge", action="store_true", help="delete the kept rows for good")
        parser.add_argument("--reason", default="", help="why they are purged")
        parser.add_argument("--before", metavar="TIME", help="purge only those of earlier changes")
        parser.add_argument("--limit", type=int, default=1000, help="the most changes or rows (default: 1000)")
        add_environment(parser)
        add_actor(parser)
        add_json(parser)

    def handle(self, **options: Any) -> None:
        actor = actor_of(options)
        workspace, code, self.limit = workspace_of(options, actor), options["dataset"], options["limit"]
        environment = workspace.environment(options["env"])
        if not 0 < self.limit < 10**9:
            raise Refusal("--limit must be a positive number.")
        if not code and (options["purge"] or options["key"] or options["change"] is not None):
            raise Refusal("Name the dataset too.")
        if options["purge"]:
            before = requested_moment(workspace, options["before"])
            line = purge(actor, workspace, environment, code, options["reason"], before)
            reply, lines = dict[str, Any](message=line), [line]
        elif not code:
            spaces = space_of(workspace, environment)
            reply = {"datasets": [each._asdict() for each in spaces]}
            lines = [f"{each.dataset}: {counted(each.rows, 'row')}, {each.bytes:,} bytes" for each in spaces]
        else:
            place = {"workspace": workspace, "environment": environment, "code": code}
            with timezone.override(workspace.timezone):
                reply, lines = self.read(Dataset.objects.get_permitted(actor, Action.VIEW, **place), options)
        self.stdout.write(json.dumps(reply, ensure_ascii=False, default=str) if options["json"] else "\n".join(lines))

    def read(self, dataset: Dataset, options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        entries: list[tuple[DatasetChange, Difference | None]]
        if options["change"] is not None:
            change = find_change(dataset, options["change"])
            difference = difference_of(dataset, change, self.limit, seconds=SECONDS)
            entries, has_more = [(change, difference)], sum(difference.counts.values()) > self.limit
        elif options["key"]:
            entries, older = row_history(dataset, options["key"], self.limit)
            has_more = older is not None
        else:
            changes = list_changes(dataset, self.limit + 1)
            entries, has_more = [(change, None) for change in changes[: self.limit]], len(changes) > self.limit
        lines = []
        for change, found in entries:
            lines.append(change_line(change))
            lines += [row_line(found.table.names, row) for row in found.rows] if found else []
        documents = [asdict(change) | (found.document() if found else {}) for change, found in entries]
        return {"changes": documents, "has_more": has_more}, lines + ["There are more. Raise --limit."] * has_more


def change_line(change: DatasetChange) -> str:
    facts = [change.title, change.file, ", ".join(change.typologies), change.actor and f"by {change.actor}"]
    facts += [change.counts, " ".join(change.comment.split()), "" if change.is_kept else "(rows not kept)"]
    return "  ".join(filter(None, [str(change.id), f"{timezone.localtime(change.at):%Y-%m-%d %H:%M:%S}", *facts]))


def row_line(names: list[str], row: RowChange) -> str:
    old, new = row.before or row.after or [], row.after or row.before or []
    cells = [
        f"{name}={shown(was)}" + (f" -> {shown(value)}" if was != value else "")
        for name, was, value in zip(names, old, new, strict=True)
    ]
    return f"  {row.verb:7}  {', '.join(cells)}"


def shown(value: str | None) -> str:
    if value is None:
        return "NULL"
    return value if value.isprintable() and value not in ("", "NULL") and "," not in value else repr(value)
