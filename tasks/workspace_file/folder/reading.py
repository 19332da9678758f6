"""Reading a folder's files into the one document that the workspace file would have."""

import codecs
import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from tasks.documents.errors import Path
from tasks.workspace_file.errors import MERGE_CONFLICT, WorkspaceFileError, position
from tasks.workspace_file.folder import layout
from tasks.workspace_file.folder.layout import FINAL_NEWLINE, FROM_FILE, HEADS, NOTES, SECTIONS, TESTS, TEXT_SUFFIXES
from tasks.workspace_file.folder.references import references_in, value_at
from tasks.workspace_file.folder.trees import TOO_LARGE, Tree, is_hidden
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.reader import MAX_BYTES, Budget, Mapping, Sequence, line_of, read_yaml
from workspaces.errors import Refusal, suggestion

MAX_NAME = 500


class Reference(NamedTuple):
    name: str
    has_final_newline: bool
    """Whether the file's last line break is part of the text."""


@dataclass
class YamlFile:
    """One YAML file, with each reference replaced by the text that it stands for."""

    name: str
    text: str
    document: Mapping
    references: dict[Path, Reference] = field(default_factory=dict)
    tests: list["YamlFile"] = field(default_factory=list)

    def digest(self) -> str:
        """Of what the file, its texts and its tests say. Layout, comments and the names of files do not count."""
        return sha256(json.dumps([self.document, [test.digest() for test in self.tests]]).encode()).hexdigest()


def read_folder(tree: Tree) -> Locator:
    reader = FolderReader(tree)
    if not (head := reader.head()):
        raise Refusal(
            f"The folder has no {HEADS[0]}, so it is not a workspace's folder. "
            "Choose the folder that has this file, or export a workspace into it first."
        )
    files = {(): head.name} | {path: each.name for path, each in head.references.items()}
    sections = {section: reader.section(section) for section in SECTIONS}
    digests = [file.digest() for found in ([head], *sections.values()) for file in found]
    for section, found in sections.items():
        _attach(head, (), section, found, files)
    if notes := reader.notes():
        head.document[NOTES] = notes
    return Locator(head.document, files, digests)


def _attach(parent: YamlFile, start: Path, key: str, children: list[YamlFile], files: dict[Path, str]) -> None:
    """Add the files' documents to a list of their parent, and note which file has which part of the whole."""
    if not children:
        return
    own = parent.document.get(key) or Sequence()
    if not isinstance(own, Sequence):
        raise WorkspaceFileError(parent.document.lines[key], f"{key} must be a list, such as [a, b].", parent.name)
    parent.document[key] = entries = Sequence([*own, *(child.document for child in children)])
    parent.document.lines.setdefault(key, 1)
    entries.lines = [*(own.lines if own else ()), *(line_of(child.document, ("code",)) for child in children)]
    for index, child in enumerate(children, len(own)):
        path = (*start, key, index)
        files[path] = child.name
        files.update({(*path, *inner): each.name for inner, each in child.references.items()})
        _attach(child, path, TESTS, child.tests, files)


class FolderReader:
    def __init__(self, tree: Tree, needs_texts: bool = True) -> None:
        self.tree, self.needs_texts = tree, needs_texts
        self.size, self.budget = 0, Budget()

    def head(self) -> YamlFile | None:
        present = [name for name in HEADS if self.tree.read(name) is not None]
        if len(present) > 1:
            raise Refusal(f"The folder has both {' and '.join(HEADS)}. Remove one.")
        return self.yaml_file(present[0], ()) if present else None

    def notes(self) -> list[str]:
        # Editors and Windows leave files of their own in any folder.
        names = (name.removeprefix(f"{NOTES}/") for name in self.tree.names_in(NOTES))
        return [name for name in names if name not in ("Thumbs.db", "desktop.ini") and not name.endswith("~")]

    def section(self, section: str) -> list[YamlFile]:
        """Read the files of all datasets, templates or DTPs, from any depth of their folder."""
        names = [name for name in self.tree.names_in(section) if layout.is_yaml(name)]
        tests = defaultdict(list)
        for name in names:
            tests[layout.owner_of_test(name)].append(name)
        found = self.distinct(tests.pop(None, []), (section, 0), SECTIONS[section])
        for file in found:
            own = tests.pop(layout.without_suffix(file.name), [])
            file.tests = sorted(self.distinct(own, (section, 0, TESTS, 0), "test"), key=code_of)
        for owner, orphans in tests.items():
            problem = f"This is the place for a test of {owner}.yaml, but there is no such file. Move or remove it."
            raise WorkspaceFileError(1, problem, orphans[0])
        return sorted(found, key=code_of)

    def distinct(self, names: list[str], start: Path, kind: str) -> list[YamlFile]:
        by_code: dict[str, YamlFile] = {}
        for name in names:
            file = self.yaml_file(name, start)
            line = line_of(file.document, ("code",))
            if not code_of(file):
                problem = f"Each YAML file here defines one {kind}, and needs a line such as `code: NAME`."
                raise WorkspaceFileError(line, f"{problem} Add it, or move the file out of {start[0]}/.", name)
            if (first := by_code.setdefault(code_of(file), file)) is not file:
                other = position(line_of(first.document, ("code",)), first.name)
                problem = f"The {kind} {code_of(file)[:80]} is also in {other}. Remove one file, or change its code."
                raise WorkspaceFileError(line, problem, name)
        return list(by_code.values())

    def yaml_file(self, name: str, start: Path) -> YamlFile:
        text = self.text_of(name) or ""
        with in_file(name):
            document = read_yaml(text, self.budget)
        if not isinstance(document, Mapping):
            problem = "The file must have keys and values, without a dash before the first key."
            raise WorkspaceFileError(1, problem if document else "The file is empty. Fill it or remove it.", name)
        file = YamlFile(name, text, document)
        # An anchor can put one reference in several places, so all are read before any is replaced.
        found = [(path, *self.follow(file, path)) for path in references_in(document, start)]
        for path, target, content in found:
            value_at(document, path[:-1])[path[-1]], file.references[path] = content, target
        return file

    def follow(self, file: YamlFile, path: Path) -> tuple[Reference, str | None]:
        """Return the reference at a path, and the text of its file."""

        def refusal(problem: str) -> WorkspaceFileError:
            return WorkspaceFileError(line_of(file.document, (*path, FROM_FILE)), problem, file.name)

        reference: dict[str, Any] = value_at(file.document, path)
        written, ending = reference[FROM_FILE], reference.get(FINAL_NEWLINE, "false")
        if reference.keys() - {FROM_FILE, FINAL_NEWLINE} or ending not in ("true", "false"):
            raise refusal(f"Only `{FINAL_NEWLINE}: true` may stand beside {FROM_FILE}.")
        is_name = isinstance(written, str) and written.isprintable() and len(written) <= MAX_NAME
        if not (is_name and written.lower().endswith(TEXT_SUFFIXES)):
            raise refusal(f"{FROM_FILE} needs the name of a file that ends with one of {', '.join(TEXT_SUFFIXES)}.")
        folder = posixpath.dirname(file.name)
        name = posixpath.normpath(posixpath.join(folder, written.replace("\\", "/")))
        if name.startswith("/") or is_hidden(name):
            raise refusal(f"{written} is outside the workspace's folder, or hidden. Move the file into the folder.")
        found = Reference(name, ending == "true" or name.endswith(layout.ROWS_SUFFIX))
        if (content := self.text_of(name)) is not None:
            return found, layout.text_in(content, found.has_final_newline)
        if not self.needs_texts:
            return found, None
        nearby = (each.removeprefix(f"{folder}/") for each in self.tree.names_in(name.partition("/")[0]))
        advice = suggestion(written, nearby) or " The name counts from the folder of this YAML file."
        raise refusal(f"There is no file {name}.{advice}")

    def text_of(self, name: str) -> str | None:
        if (content := self.tree.read(name)) is None:
            return None
        self.size += len(content)
        if self.size > MAX_BYTES:
            raise Refusal(TOO_LARGE)
        # Windows PowerShell writes UTF-16 when output is sent to a file.
        encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise WorkspaceFileError(line, "This is not readable text. Save the file as UTF-8.", name) from None
        if marker := layout.CONFLICT_MARKER.search(text):
            raise WorkspaceFileError(text.count("\n", 0, marker.start()) + 1, MERGE_CONFLICT, name)
        return text


def code_of(file: YamlFile) -> str:
    return code if isinstance(code := file.document.get("code"), str) else ""


@contextmanager
def in_file(name: str) -> Iterator[None]:
    try:
        yield
    except WorkspaceFileError as error:
        raise WorkspaceFileError(error.line, error.problem, name) from None
