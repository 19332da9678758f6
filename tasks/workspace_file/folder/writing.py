"""Writing a workspace's document as a folder. Over an earlier export, only what has changed is written."""

import json
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from tasks.documents.errors import Path
from tasks.schema.yaml_text import as_yaml
from tasks.workspace_file import json_schema
from tasks.workspace_file.folder import layout
from tasks.workspace_file.folder.code_places import code_places, safe_name
from tasks.workspace_file.folder.comments import with_comments
from tasks.workspace_file.folder.layout import FINAL_NEWLINE, FROM_FILE, HEADS, NOTES, ROWS_SUFFIX, SECTIONS, TESTS
from tasks.workspace_file.folder.meaning import meaning_of
from tasks.workspace_file.folder.pairing import Pairing
from tasks.workspace_file.folder.reading import FolderReader, Reference, YamlFile, code_of
from tasks.workspace_file.folder.references import replaced, value_at
from tasks.workspace_file.folder.trees import DiskTree, MemoryTree, Tree
from tasks.workspace_file.reader import read_yaml
from workspaces.errors import Refusal

Document = dict[str, Any]
SameRows = Callable[[Document, str], bool]
"""Says whether a CSV has the rows of a seed's entry, in whatever order and spelling."""
Key = tuple[str, str]
"""An object's section and code."""
HEAD: Key = ("", "")


@dataclass
class Update:
    """What must happen to a folder. A file is written before the one that refers to it."""

    written: dict[str, bytes] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """The objects that stay as the folder has them, although the workspace differs."""


def folder_files(document: Document) -> dict[str, bytes]:
    return FolderWriter(MemoryTree({}), document, lambda entry, rows: False).update().written


def write_folder(tree: DiskTree, update: Update) -> Update:
    # Any link is refused before the first file changes.
    for name in update.written:
        tree.read(name)
    # After an interruption, the folder must not claim to be based on the new state.
    notes = [name for name in update.written if name.startswith(f"{NOTES}/")]
    for name in (name for name in update.written if name not in notes):
        tree.write(name, update.written[name])
    for name in update.removed:
        tree.remove(name)
    for name in notes:
        tree.write(name, b"")
    return update


class FolderWriter:
    def __init__(self, tree: Tree, document: Document, same_rows: SameRows, spared: Collection[Key] = ()) -> None:
        """`spared` are the objects whose files are neither written nor removed."""
        self.tree, self.document, self.same_rows, self.spared = tree, document, same_rows, spared
        self.newest_templates = {each["code"]: int(each["version"]) for each in document.get("templates", ())}
        self.reader = FolderReader(tree, needs_texts=False)
        self.present = {name for section in SECTIONS for name in tree.names_in(section)}
        self.taken = {name.casefold() for name in self.present}
        self.old_head, self.old_sections = self.read_old()
        self.old = {HEAD: self.old_head} if self.old_head else {}
        self.old |= {(name, code): file for name, files in self.old_sections.items() for code, file in files.items()}
        self.old_files = [*self.old.values(), *(test for file in self.old.values() for test in file.tests)]
        self.uses = Counter(each.name for file in self.old_files for each in file.references.values())
        self.kept, self.result = set[str](), Update()
        self.differing: list[Key] = []
        """The objects whose files the update changes."""

    def read_old(self) -> tuple[YamlFile | None, dict[str, dict[str, YamlFile]]]:
        try:
            head = self.reader.head()
            if not head and (name := min(filter(layout.is_yaml, self.present), default=None)):
                raise Refusal(f"It has {name} but no {HEADS[0]}, so its files may belong to something else.")
            if head and (other := head.document.get("workspace")) != self.document["workspace"]:
                raise Refusal(f"{head.name} names another workspace, {str(other)[:80]!r}.")
            return head, {name: {code_of(file): file for file in self.reader.section(name)} for name in SECTIONS}
        except Refusal as refusal:
            raise Refusal(
                f"Nothing was exported, so that no work in the folder is lost. {refusal} "
                "You can also export into an empty folder."
            ) from None

    def update(self) -> Update:
        head = {key: value for key, value in self.document.items() if key not in (*SECTIONS, NOTES)}
        new = {HEAD: head} | {(name, each["code"]): each for name in SECTIONS for each in self.document.get(name, ())}
        for key in dict.fromkeys([*new, *self.old]):
            self.add_object(key, new.get(key), self.old.get(key))
        for name, schema in json_schema.schema_files().items():
            self.add_generated(name, json.dumps(schema, indent=1) + "\n")
        notes = self.document.get(NOTES, ())
        old_notes, notes = self.reader.notes(), [notes] if isinstance(notes, str) else notes
        self.result.written.update({f"{NOTES}/{note}": b"" for note in notes if note not in old_notes})
        # A YAML file goes last, so that the next export still finds its texts after an interruption.
        old_names = [*self.uses, *(file.name for file in reversed(self.old_files))]
        self.result.removed = [name for name in old_names if name not in self.kept and self.tree.read(name) is not None]
        self.result.removed += [f"{NOTES}/{note}" for note in old_notes if note not in notes]
        return self.result

    def add_object(self, key: Key, new: Document | None, old: YamlFile | None) -> None:
        files, written = [old, *old.tests] if old else [], len(self.result.written)
        old_names = {name for file in files for name in (file.name, *(each.name for each in file.references.values()))}
        if key in self.spared:
            self.kept |= old_names
        elif new and key == HEAD:
            self.add("", old.name if old else HEADS[0], new, old)
        elif new:
            self.add_entry(key[0], key[0], new, old)
        if len(self.result.written) > written or not old_names <= self.kept:
            self.differing.append(key)

    def add_entry(self, section: str, folder: str, entry: Document, old: YamlFile | None) -> None:
        name = old.name if old else self.new_name(f"{folder}/{safe_name(entry['code'])}.yaml")
        tests, old_tests = [], {code_of(file): file for file in old.tests} if old else {}
        if section == "dtps" and (old_tests or not (old and old.document.get(TESTS))):
            tests, entry = entry.get(TESTS, ()), {key: value for key, value in entry.items() if key != TESTS}
        rows = old.document.get("rows") if old else None
        if isinstance(rows, str) and entry.get("rows", rows) != rows and self.same_rows(entry, rows):
            entry = entry | {"rows": rows}
        self.add(section, name, entry, old)
        for test in tests:
            self.add_entry(TESTS, f"{layout.without_suffix(name)}/{TESTS}", test, old_tests.get(test["code"]))

    def add(self, section: str, name: str, document: Document, old: YamlFile | None) -> None:
        """Write a YAML file and the files of its texts, as far as they differ from the old ones."""
        self.kept.add(name)
        pairing = Pairing(old.document if old else {}, document)
        references = dict(self.add_texts(section, name, document, old, pairing))
        folder = posixpath.dirname(name)
        text = as_yaml(replaced(document, {path: _as_written(folder, each) for path, each in references.items()}))
        if not old:
            schema = posixpath.relpath(json_schema.file_for(section), folder or ".")
            self.result.written[name] = f"# yaml-language-server: $schema={schema}\n{text}".encode()
        elif not self.means_the_same(section, old, document, references, pairing):
            self.result.written[name] = _like(old.text, with_comments(old.text, text, pairing))

    def add_texts(
        self, section: str, name: str, document: Document, old: YamlFile | None, pairing: Pairing
    ) -> Iterator[tuple[Path, Reference]]:
        """Yield the file of each text that gets one. A text stays where the folder has it: in a file, or inline."""
        old_references = old.references if old else {}
        old_paths = {new: path for path in old_references if (new := pairing.new_path(path))}
        places, backwards = code_places(section, document), Pairing(document, pairing.old)
        for path in dict.fromkeys([*places, *old_paths]):
            old_path = old_paths.get(path) or backwards.new_path(path) or ()
            text, old_text = value_at(document, path), value_at(pairing.old, old_path)
            reference = old_references.get(old_path) if path in old_paths else None
            if not (reference and text == old_text):
                is_inline = not reference and isinstance(old_text, str) and layout.fits_a_file(old_text)
                if is_inline or not (isinstance(text, str) and layout.fits_a_file(text)):
                    continue
                ending = places.get(path) or posixpath.splitext(reference.name if reference else "")[1]
                reference = self.add_text(text, reference, layout.without_suffix(name) + ending)
            self.kept.add(reference.name)
            yield path, reference

    def add_text(self, text: str, old: Reference | None, wanted_name: str) -> Reference:
        # Another text may still need what a shared file has.
        own = old if old and self.uses[old.name] == 1 else None
        has_final_newline = text.endswith("\n") and (not own or own.has_final_newline)
        content = layout.content_for(text, has_final_newline)
        name = own.name if own else self.new_name(wanted_name, content.encode())
        self.add_generated(name, content)
        return Reference(name, has_final_newline)

    def add_generated(self, name: str, content: str) -> None:
        present = (self.tree.read(name) or b"").decode("utf-8-sig", errors="replace")
        if not present or layout.text_in(present, has_final_newline=True) != content:
            self.result.written[name] = _like(present, content)

    def means_the_same(
        self, section: str, old: YamlFile, document: Document, references: dict[Path, Reference], pairing: Pairing
    ) -> bool:
        """Return whether the old YAML file, with the new content of the files that it names, gives the document."""
        paths = {path: pairing.new_path(path) or () for path in old.references}
        if {paths[path]: each for path, each in old.references.items()} != references:
            return False
        texts = {path: value_at(document, new) for path, new in paths.items()}
        both = replaced(old.document, texts), read_yaml(as_yaml(document))
        before, after = (meaning_of(section, each, self.newest_templates) for each in both)
        return before == after and before is not None

    def new_name(self, wanted: str, content: bytes | None = None) -> str:
        """Return a name that no file has in any letter case, or that of a file which an interrupted export left."""
        stem, suffix = posixpath.splitext(wanted)
        for name in (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1)):
            is_left_over = name in self.present and name not in self.uses and name not in self.kept
            if name.casefold() not in self.taken and name.casefold().replace(".yaml", ".yml") not in self.taken:
                break
            if content and is_left_over and self.tree.read(name) == content:
                break
        self.taken.add(name.casefold())
        return name


def _as_written(folder: str, reference: Reference) -> Document:
    name = posixpath.relpath(f"/{reference.name}", f"/{folder}")
    needs_key = reference.has_final_newline and not name.endswith(ROWS_SUFFIX)
    return {FROM_FILE: name} | ({FINAL_NEWLINE: True} if needs_key else {})


def _like(old: str, new: str) -> bytes:
    """Keep a file's CRLF, as otherwise each of its lines would differ."""
    return (new.replace("\n", "\r\n") if layout.has_crlf(old) and "\r" not in new else new).encode()
