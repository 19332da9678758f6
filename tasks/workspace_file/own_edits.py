"""Edits in a folder that were never imported. An export over the folder must not lose them."""

from collections.abc import Collection, Iterable

from django.utils.crypto import salted_hmac

from tasks.models import KnownEntry
from tasks.workspace_file.baselines import Base
from tasks.workspace_file.folder.layout import HEADS, NOTES, SECTIONS
from tasks.workspace_file.folder.writing import HEAD, FolderWriter, Key
from tasks.workspace_file.report import first_of
from tasks.workspace_file.state import Item, State
from workspaces.errors import Refusal
from workspaces.models import User, Workspace
from workspaces.utilities.option_names import option

MAX_SHOWN = 30
SECTION_OF = {noun.lower(): section for section, noun in SECTIONS.items()}


def note_entries(workspace: Workspace, digests: Iterable[str]) -> None:
    """Remember what an export has written or an import has read."""
    entries = [KnownEntry(workspace=workspace, digest=digest) for digest in sorted(map(_keyed, digests))]
    KnownEntry.objects.bulk_create(entries, ignore_conflicts=True, batch_size=1000)


def _keyed(digest: str) -> str:
    # A folder can have a secret, and a plain digest would let a guess be tested.
    return salted_hmac("known entry", digest, algorithm="sha256").hexdigest()[:32]


def edits_to_keep(actor: User, workspace: Workspace, writer: FolderWriter) -> list[Key]:
    """Return the objects that only the folder has changed, and refuse if the workspace has changed one of them too."""
    if not (writer.old_head and writer.differing):
        return []
    digests = {key: _keyed(writer.old[key].digest()) for key in writer.differing if key in writer.old}
    known = set(workspace.known_entries.filter(digest__in=digests.values()).values_list("digest", flat=True))
    edited = [key for key, digest in digests.items() if digest not in known]

    exported = workspace.baselines.filter(token__in=writer.document[NOTES]).latest("pk").digests
    now = State(digests={Item.parse(key): digest for key, digest in exported.items()})
    base = Base.of(actor, workspace, writer.reader.notes(), is_edit=False)
    changed = _objects(base.unseen(now, ())) | _objects(() if base.baseline else now.digests)
    # Objects inside the first file move to files of their own, so that file cannot stay.
    has_sections = any(section in writer.old_head.document for section in SECTIONS)
    if both := [key for key in edited if key in changed or (key == HEAD and has_sections)]:
        raise Refusal(_conflict(writer, both, bool(base.baseline)))
    if has_sections or not base.baseline:
        return edited
    then = base.baseline.digests
    untouched = _objects(now.digests) - _objects(Item.parse(key) for key, _ in then.items() ^ exported.items())
    untouched -= changed
    return [*edited, *(key for key in writer.differing if key not in writer.old and key in untouched)]


def _objects(items: Iterable[Item]) -> set[Key]:
    return {(SECTION_OF[item.whole.kind], item.code) if item.whole.kind in SECTION_OF else HEAD for item in items}


def subject_of(key: Key) -> str:
    return HEADS[0] if key == HEAD else f"the {SECTIONS[key[0]]} {key[1]}"


def _conflict(writer: FolderWriter, keys: Collection[Key], knows_base: bool) -> str:
    cause = "has changes to the same objects" if knows_base else "does not know what they are based on"
    names = [f"  {writer.old[key].name}" for key in keys]
    lines = [
        "Nothing was exported, so that no work is lost. These files, or their code, rows or tests, have edits that "
        f"were never imported, and the workspace {cause}:",
        *first_of(names, MAX_SHOWN, "  There are {} more."),
        "Commit the edits, export on a branch from before them, and merge. "
        f"Or use {option('overwrite', True)} to replace them.",
    ]
    return "\n".join(lines)
