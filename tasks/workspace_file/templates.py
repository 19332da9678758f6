"""Importing the file's templates. Versions keep their numbers, because activities are pinned to them."""

from collections.abc import Sequence

from tasks.definition.catalog import Catalog
from tasks.definition.review import review_template
from tasks.definition.store import is_same
from tasks.definition.templates import add_version
from tasks.documents.errors import DefinitionError, DefinitionWarning, Place
from tasks.schema.spec import DtpSpec, TemplateSpec
from tasks.schema.validation import validated
from tasks.workspace_file.schema import TemplateEntry, VersionEntry
from workspaces.models import User
from workspaces.utilities.phrases import listed

MAX_NAMED = 10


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
    if not is_stored(catalog, earlier):
        problem = f"Version {earlier.version} is stored with other content, and a version never changes."
        raise DefinitionError(place, f"{problem} Remove it here, or change the template itself to make a new version.")
    return False


def is_stored(catalog: Catalog, entry: VersionEntry) -> bool:
    key = f"{entry.code}:{entry.version}"
    return catalog.templates.exists(key) and is_same(catalog.templates[key], entry.template())


def pins_left_behind(catalog: Catalog, entry: TemplateEntry, dtps: Sequence[DtpSpec]) -> list[DefinitionWarning]:
    """After a template's import, warn if activities will run other code than the file has under their version."""
    if not entry.is_numbered or is_stored(catalog, entry):
        return []
    users = [
        f"{dtp.code}/{activity.code}"
        for dtp in dtps
        for activity in dtp.activities
        if any((each.template, each.version) == (entry.code, entry.version) for each in activity.operations)
    ]
    newest = catalog.templates.newest[entry.code]
    message = (
        f"Version {entry.version} is stored with other code, which stays in use in {listed(users, MAX_NAMED)}. "
        f"To use the file's code, write version {newest} here and in each activity."
    )
    return [DefinitionWarning(Place(template=entry.code, path=("version",)), "version", message)] if users else []
