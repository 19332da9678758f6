"""Loading the files of a store that match a pattern."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import Field

from tasks.documents.nested_form import NestedForm, Tree
from tasks.documents.pieces import Piece
from tasks.loadings.base import KnownNames, LoadingActivity, PreviewedActivity, Relation, as_table
from tasks.loadings.connection import check_connection, connections_of
from tasks.loadings.files import FileLoading, relation_of
from workspaces.datasets.matching import source_key
from workspaces.models import Connection, Workspace
from workspaces.spec import Exact, ReadingSpec
from workspaces.stores.paths import check_pattern
from workspaces.utilities.phrases import listed
from workspaces.utilities.temporary import temporary_folder

if TYPE_CHECKING:
    from workspaces.sources.store_staging import FetchedFile, StoreRows

WHOLE_ROW = re.compile(r'\bsource\b"?(?!\s*\.\s*["\w])', re.IGNORECASE)


class StoreLoading(FileLoading):
    key = "path"
    fields = {
        key: (
            Exact | None,
            Field(default=None, description="A pattern of files in the store that `connection` names."),
        ),
        "connection": (Exact | None, None),
        "new_only": (bool, Field(default=False, description="Load each file into the target exactly once.")),
        "options": (ReadingSpec | None, None),
    }
    required = ("connection",)
    label = "Files"
    origin = "a store"
    icon = "folder-open"
    preview_title = "What it loads from the first rows of the last file"

    @property
    def store(self) -> str:
        return str(self.values["connection"])

    @cached_property
    def pattern(self) -> Piece:
        return Piece(f"{self.place}, path", self.name, "pattern", (*self.path, self.key))

    @property
    def own_pieces(self) -> list[Piece]:
        return [self.pattern]

    @property
    def uses(self) -> Mapping[str, str]:
        return {"connection": self.store}

    def check(self, known: KnownNames) -> None:
        check_connection(known, self.store, Connection.Kind.STORE)
        check_pattern(self.name)

    def source_key(self, workspace: Workspace) -> str:
        return source_key(self.key, self.store, self.name)

    def stage(self, activity: LoadingActivity) -> Relation | None:
        from tasks.loadings.new_files import NewFiles
        from workspaces.sources.connections import open_store
        from workspaces.sources.store_staging import fetch_all

        pattern, new_files = activity.fill(self.pattern).text, None
        with (
            self.placing_errors(activity.transaction),
            open_store(activity.workspace, self.store, activity.is_stopped) as store,
            temporary_folder() as folder,
        ):
            if self.values["new_only"]:
                new_files = NewFiles(activity, store)
                files, others = new_files.matching(pattern, folder / "earlier")
                activity.log(f"{self.place.capitalize()}: {others} New: {len(files):,}.\n")
            else:
                files = store.all_whole(pattern)
            if not files:
                return None
            fetched = fetch_all(store, files, folder)
            rows = self.rows_of(fetched, activity, activity.stop_if_asked)
            relation = self.stage_with(rows.stage, activity, rows.layout(self.expressions(activity)))
            if new_files:
                new_files.record(fetched)
        activity.transaction.record.setdefault("files", []).append(listed([file.path for file in files]))
        return relation._replace(columns=rows.offered)

    def preview(self, activity: PreviewedActivity) -> Relation:
        from workspaces.sources.connections import open_store
        from workspaces.sources.store_staging import fetch_all

        pattern = activity.fill(self.pattern).text
        with open_store(activity.workspace, self.store) as store, temporary_folder() as folder:
            if not (files := store.matching(pattern)):
                raise store.no_match(pattern)
            rows = self.rows_of(fetch_all(store, files[-1:], folder), activity, lambda: None)
            layout = rows.layout(self.expressions(activity))
            return relation_of(as_table(rows.preview(layout), "staged"), layout)._replace(columns=rows.offered)

    def rows_of(
        self, files: Sequence["FetchedFile"], activity: LoadingActivity | PreviewedActivity, check: Callable[[], None]
    ) -> "StoreRows":
        from workspaces.sources.store_staging import StoreRows

        code = "\n".join(activity.fill(piece).text for piece in self.pieces[1:])
        # Reading too many columns does no harm, so a word in a comment or a string may count too.
        named = {word.lower() for word in re.findall(r"[\w$]+", code)}
        named |= {name.replace('""', '"') for name in re.findall(r'(?="((?:[^"]|""){1,126})")', code)}
        used = None if WHOLE_ROW.search(code) else named.union(() if self.mapping else activity.target_columns)
        options = self.values["options"] or ReadingSpec()
        return StoreRows(files, options, activity.target_columns, used, activity.workspace.timezone, check)

    @classmethod
    def choices(cls, known: KnownNames) -> list[str]:
        return connections_of(known, Connection.Kind.STORE)

    def form_values(self) -> Tree:
        return {"options": (self.values["options"] or ReadingSpec()).as_texts()}

    @classmethod
    def from_form(cls, row: NestedForm) -> Tree:
        form = row.part("options")
        options = ReadingSpec.document_from(
            {name: form.text(name) or form.flag(name) for name in ReadingSpec.model_fields}
        )
        document = {"path": row.text("path").strip(), "connection": row.text("connection")}
        return document | {"new_only": row.flag("new_only"), "options": options or None}
