"""Renaming a dataset or a column where it is edited. In Dev-Prod, production follows by publishing."""

from collections import defaultdict
from dataclasses import dataclass

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.editing import commit
from tasks.definition.store import HEAD, Draft, is_same
from tasks.definition.templates import add_version
from tasks.production.triggers.renaming import follow_dataset
from tasks.renaming.plan import Edited, Plan
from tasks.renaming.queued_runs import QueuedRuns
from tasks.renaming.references import Document, References
from tasks.renaming.sql_edits import NewName, Sql
from tasks.schema.spec import ActivitySpec, DtpSpec, TemplateSpec
from tasks.schema.validation import validated
from workspaces.datasets import published_names
from workspaces.datasets.changes import Change
from workspaces.datasets.definitions import save_dataset, spec_of
from workspaces.datasets.matching import find_column
from workspaces.datasets.recording import Recording
from workspaces.datasets.renaming import follow_column_references, rename_dataset, with_columns_renamed
from workspaces.errors import NotFound, Refusal, suggestion
from workspaces.models import Dataset, Environment, User, Workspace
from workspaces.spec import DatasetCode, DatasetSpec, Label


@dataclass
class DatasetPlan(Plan):
    workspace: Workspace

    @property
    def subject(self) -> str:
        return f"the dataset {self.old}"

    @property
    def name(self) -> NewName:
        return NewName(self.old, self.new)

    @property
    def touching(self) -> list[str]:
        """The datasets for which the change needs a turn."""
        return [self.old, self.new, *self.views]

    def prepare(self) -> None:
        catalog, code = Catalog(self.workspace), self.name.dataset
        if code not in catalog.datasets:
            raise NotFound(f"There is no dataset {code}.{suggestion(code, catalog.datasets)}")
        self.dataset = catalog.datasets[code]
        self.check(catalog)
        references = References(catalog, self.name, self.remaining)
        self.views: dict[str, str] = {}
        for view in sorted((each for each in catalog.datasets.values() if each.view), key=str):
            if (query := references.sql(f"the view {view}", Sql(view.view, fills=view.code))) != view.view:
                self.views[view.code] = query
                self.edits.append(Edited(f"view {view}", view.view, query))
        self.plan_dtps(catalog, references)
        if guests := self.workspace.shares.filter(dataset=code).count():
            self.remaining.append(
                f"{code} is shared with {'another workspace' if guests == 1 else 'other workspaces'}, whose code and "
                "triggers are not rewritten. Tell their editors."
            )

    def check(self, catalog: Catalog) -> None:
        self.check_new(DatasetCode)
        twin = published_names.published_twin(self.dataset)
        if taken := self.workspace.datasets.filter(code=self.new).exclude(pk=twin.pk if twin else 0).first():
            where = "" if self.new in catalog.datasets else " in production"
            raise Refusal(f"There is a dataset {taken}{where} already. Choose another code.")

    def plan_dtps(self, catalog: Catalog, references: References) -> None:
        self.documents: dict[str, dict[str, Document]] = defaultdict(dict)
        """The rewritten documents, by DTP and activity."""
        wanted: dict[str, list[tuple[TemplateSpec, Document]]] = defaultdict(list)
        used = set[str]()
        for outline in filter(None, map(catalog.stored, sorted(catalog.rows))):
            dtp = outline.head.code
            if self.note(dtp, outline.head.document(), head := references.head(outline.head)):
                self.documents[dtp][HEAD] = head
            for code, activity in outline.activities.items():
                document, templates = references.activity(f"{dtp}/{code}", activity)
                used.update(each.template or "" for each in activity.operations)
                for index, template in templates.items():
                    wanted[template.code].append((template, document["operations"][index]))
                if self.note(f"{dtp}/{code}", activity.document(), document) or templates:
                    self.documents[dtp][code] = document
        self.templates: list[tuple[TemplateSpec, int]] = []
        for code in sorted(catalog.templates.newest):
            self.plan_template(catalog, references, code, wanted[code], code in used)

    def plan_template(
        self, catalog: Catalog, references: References, code: str, uses: list[tuple[TemplateSpec, Document]], used: bool
    ) -> None:
        """A version never changes, so each rewritten one is added, and its activities are pinned to that."""
        newest = catalog.templates.newest[code]
        numbers: dict[str, int] = {}

        def add(spec: TemplateSpec, origin: int) -> None:
            self.templates.append((spec, number := newest + 1 + sum(s.code == code for s, _ in self.templates)))
            numbers[spec.model_dump_json()] = number
            before = catalog.templates[f"{code}:{origin}"].document()
            self.note(f"template {code}, version {origin}, saved as version {number}", before, spec.document())

        is_newest_last = False
        for spec, operation in sorted(uses, key=lambda use: use[1]["version"]):
            if spec.model_dump_json() not in numbers:
                add(spec, operation["version"])
                is_newest_last = operation["version"] == newest
            operation["version"] = numbers[spec.model_dump_json()]
        stored = catalog.templates[f"{code}:{newest}"]
        rewritten = references.template(stored, used)
        if not is_newest_last and (numbers or not is_same(rewritten, stored)):
            add(rewritten, newest)

    def apply(self, change: Change, actor: User) -> None:
        """Call this inside `editing`, where the plan was made."""
        place = self.workspace, self.workspace.editing_environment
        for view in self.workspace.datasets.filter(environment=place[1], code__in=self.views):
            save_dataset(change, actor, *place, self.view_spec(view))
        queued = QueuedRuns(self.workspace, self.name.dataset, self.documents)
        self.rename(change, actor)
        catalog, drafts = Catalog(self.workspace), []
        for spec, number in self.templates:
            add_version(actor, catalog, spec, number)
        for code, documents in self.documents.items():
            stored = catalog.stored(code)
            assert stored
            head = validated(DtpSpec, documents[HEAD]) if HEAD in documents else stored.head
            rewritten = {name: validated(ActivitySpec, each) for name, each in documents.items() if name != HEAD}
            outline, summary = Outline(head, stored.activities | rewritten), self.done.removesuffix(".")
            drafts.append(Draft(outline, summary, submitted=documents.keys() & {HEAD}, carried=True))
        commit(actor, catalog, drafts)
        queued.follow(change)

    def view_spec(self, view: Dataset) -> DatasetSpec:
        return spec_of(view).model_copy(update={"view": self.views[view.code]})

    def rename(self, change: Change, actor: User) -> None:
        rename_dataset(change, actor, self.dataset, self.new)
        if self.dataset.environment == Environment.PROD:
            follow_dataset(self.workspace, self.old, self.new)


class ColumnPlan(DatasetPlan):
    """`old` is dataset.column."""

    recorded: Recording | None = None
    """The change in the dataset's history that the rename is a part of, if it is not one by itself."""

    @property
    def subject(self) -> str:
        return f"the column {self.old}"

    @property
    def name(self) -> NewName:
        dataset, _, column = self.old.partition(".")
        return NewName(dataset, self.new, column)

    @property
    def touching(self) -> list[str]:
        return [self.name.dataset, *self.views]

    def check(self, catalog: Catalog) -> None:
        dataset, old = self.dataset, self.name.column
        if old not in dataset.columns:
            advice = suggestion(old, dataset.columns) or " Write a column as dataset.column."
            raise NotFound(f"The dataset {dataset} has no column {old!r}.{advice}")
        self.check_new(Label)
        if self.new == old or find_column(self.new, dataset.columns.keys() - {old}):
            raise Refusal(f"The dataset {dataset} has a column {self.new} already. Choose another name.")
        if dataset.files:
            raise Refusal(f"The columns of {dataset} have the names that its files give them. Rename it in a view.")
        self.spec = with_columns_renamed(spec_of(dataset), {old: self.new})
        validated(DatasetSpec, self.spec.document())

    def view_spec(self, view: Dataset) -> DatasetSpec:
        spec = super().view_spec(view)
        return with_columns_renamed(spec, {self.name.column: self.new}) if view == self.dataset else spec

    def rename(self, change: Change, actor: User) -> None:
        dataset, names = self.dataset, {self.name.column: self.new}
        if dataset.view and dataset.code not in self.views:
            raise Refusal(f"The query of the view {dataset} cannot be rewritten. Change the column's name there.")
        if not dataset.view:
            published_names.note_column(dataset, self.name.column, self.new)
            place = self.workspace, dataset.environment
            save_dataset(change, actor, *place, self.spec, renames=names, recorded=self.recorded)
        follow_column_references(change, dataset, names)
