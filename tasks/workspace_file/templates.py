"""Importing the file's templates. Versions keep their numbers if they can, because activities are pinned to them."""

from tasks.definition.catalog import Catalog
from tasks.definition.review import review_template
from tasks.definition.store import is_same
from tasks.definition.templates import add_version
from tasks.documents.errors import DefinitionError, DefinitionWarning, Place
from tasks.schema.spec import ActivitySpec, DtpSpec, OperationSpec, TemplateSpec
from tasks.schema.validation import validated
from tasks.workspace_file.schema import TemplateEntry, VersionEntry
from workspaces.models import User

Numbers = dict[tuple[str | None, int | None], int]
"""For a template's code and the number that the file gives a version, the stored number."""


def import_template(actor: User, catalog: Catalog, entry: TemplateEntry) -> tuple[list[str], list[DefinitionWarning]]:
    """Import one template, and return the descriptions of the changes and the warnings."""
    code, changes = entry.code, []
    newest = catalog.templates.newest.get(code, 0)
    stored = catalog.templates[f"{code}:{newest}"] if newest else None
    spec = entry.template() if entry.has_code else with_stored_code(entry, stored)
    for index, earlier in enumerate(entry.earlier_versions):
        if is_missing(catalog, Place(template=code, path=("earlier_versions", index)), entry, earlier):
            add_version(actor, catalog, earlier.template(), earlier.version)
            changes += [f"Template {code}: added the earlier version {earlier.version}."] if newest else []
    if entry.version > newest or not is_same(spec, stored):
        number = max(entry.version, newest + 1)
        add_version(actor, catalog, spec, number)
        saved = f"Template {code}: saved version {number}. Activities that name an earlier version keep that."
        if entry.is_numbered and not is_stored(catalog, spec, entry.version):
            saved = f"Template {code}: saved the file's version {entry.version} as version {number}."
        changes.append(saved if newest else f"Created the template {code}.")
        removed = (name for name in (stored.parameters if stored else ()) if name not in spec.parameters)
        changes += [f"Template {code}: removed the parameter {name}." for name in removed]
    return changes, review_template(catalog, spec)


def with_stored_code(entry: TemplateEntry, stored: TemplateSpec | None) -> TemplateSpec:
    """Apply an entry without code to the stored template. Only the entry's keys change."""
    document = entry.over(stored.document() if stored else {})
    own = {key: value for key, value in document.items() if key in TemplateSpec.model_fields}
    return validated(TemplateSpec, own, Place(template=entry.code))


def is_missing(catalog: Catalog, place: Place, entry: TemplateEntry, earlier: VersionEntry) -> bool:
    if earlier.code != entry.code or earlier.version >= entry.version:
        raise DefinitionError(
            place, f"An earlier version has the code {entry.code} and a version below {entry.version}."
        )
    if not catalog.templates.exists(f"{entry.code}:{earlier.version}"):
        return True
    if not stored_number(catalog, earlier):
        problem = f"Version {earlier.version} is stored with other content, and a version never changes."
        raise DefinitionError(place, f"{problem} Remove it here, or change the template itself to make a new version.")
    return False


def is_stored(catalog: Catalog, spec: TemplateSpec, number: int) -> bool:
    try:
        return is_same(catalog.templates[f"{spec.code}:{number}"], spec)
    except KeyError:
        return False


def stored_number(catalog: Catalog, entry: VersionEntry) -> int | None:
    """Return the number of a stored version with this content: its own, or else the highest."""
    if is_stored(catalog, spec := entry.template(), entry.version):
        return entry.version
    numbers = catalog.templates.versions.filter(template__code=entry.code).values_list("number", flat=True)
    return next((number for number in numbers.order_by("-number") if is_stored(catalog, spec, number)), None)


def renumbered(catalog: Catalog, entry: TemplateEntry) -> Numbers:
    """After the import of a template, return the stored number of each version that the file numbers differently."""
    versions = [*entry.earlier_versions, *([entry] if entry.is_numbered else [])]
    numbers = {each.version: stored_number(catalog, each) for each in versions}
    return {(entry.code, own): stored for own, stored in numbers.items() if stored and stored != own}


def with_pins(dtp: DtpSpec, numbers: Numbers) -> DtpSpec:
    """A pin means the code that the file has under that number, so a file runs the same code wherever it goes."""

    def pinned(operation: OperationSpec) -> OperationSpec:
        number = numbers.get((operation.template, operation.version))
        return operation.model_copy(update={"version": number}) if number else operation

    def followed(activity: ActivitySpec) -> ActivitySpec:
        return activity.model_copy(update={"operations": tuple(map(pinned, activity.operations))})

    if not (numbers and dtp.activities):
        return dtp
    return dtp.model_copy(update={"activities": tuple(map(followed, dtp.activities))})
