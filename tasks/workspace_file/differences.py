"""The difference between two states of a workspace, for people to read."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from tasks.schema.yaml_text import as_yaml
from tasks.workspace_file.contents import after_renames
from tasks.workspace_file.renames import Entry
from tasks.workspace_file.state import IDENTITIES, Item, State

ORDER = ("workspace", "member", "global", "dataset", "template", "dtp")


@dataclass(frozen=True)
class Difference:
    subject: str
    """Such as 'activity daily/totals'."""
    before: str
    """YAML, or an empty text if it did not exist."""
    after: str

    @property
    def kind(self) -> str:
        return "changed" if self.before and self.after else "added" if self.after else "removed"

    @property
    def diff(self) -> str:
        old, new = (self.subject if text else "/dev/null" for text in (self.before, self.after))
        return "\n".join(unified_diff(self.before.splitlines(), self.after.splitlines(), old, new, lineterm=""))


def differences(before: State, after: State, renames: Sequence[Entry]) -> list[Difference]:
    old = {after_renames(item, renames): text for item, text in before.texts.items()}
    changed = {_section(item) for item, _ in old.items() ^ after.texts.items()}
    sides = [_documents(texts, changed) for texts in (old, after.texts)]
    return [
        Difference(_title(each), *(as_yaml(side[each]) if each in side else "" for side in sides))
        for each in sorted(changed, key=_position)
    ]


def _section(item: Item) -> Item:
    """Return the item under which this one is shown."""
    if item.kind in ("workspace", "member"):
        return Item(item.kind)
    return item if item.kind == "activity" else item.whole


def _position(section: Item) -> tuple[int, str, bool, str]:
    return ORDER.index(section.whole.kind), section.code, section.kind == "activity", section.part


def _title(section: Item) -> str:
    return {"workspace": "settings", "member": "members"}.get(section.kind) or section.subject.removeprefix("the ")


def _documents(texts: dict[Item, str], sections: set[Item]) -> dict[Item, dict[str, Any]]:
    documents = defaultdict[Item, dict[str, Any]](dict)
    for item, text in texts.items():
        if (section := _section(item)) in sections:
            is_key = item.kind == "workspace" or item.kind in IDENTITIES
            documents[section] |= {item.part: json.loads(text)} if is_key else json.loads(text)
    return documents
