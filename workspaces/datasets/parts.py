"""Recording when a dataset's parts changed."""

from django.db.models.functions import Now

from workspaces.models import Dataset, Part


def record_part_change(dataset: Dataset, typology: str | None = None) -> None:
    """Record a change that was made outside a run. Without a typology, all parts are marked as changed."""
    typologies = [typology] if typology else dataset.typologies or [""]
    Part.objects.bulk_create(
        [Part(dataset=dataset, typology=each, changed_at=Now()) for each in typologies],
        update_conflicts=True,
        unique_fields=["dataset", "typology"],
        update_fields=["changed_at", "changed_by_run"],
    )
