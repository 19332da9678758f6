"""What static/js/completion.js needs to know about datasets."""

from collections.abc import Mapping
from typing import Any

from workspaces.models import Dataset

SHOWN_LENGTH = 300


def completions_of(datasets: Mapping[str, Dataset]) -> dict[str, Any]:
    """The keys are the datasets' names as they are written in code."""
    texts = {name: dataset.description for name, dataset in datasets.items() if dataset.description}
    for name, dataset in datasets.items():
        texts |= {f"{name} {column}": text for column, text in dataset.column_descriptions.items()}
    return {
        "datasets": {name: list(dataset.columns) for name, dataset in datasets.items()},
        "descriptions": {key: text[:SHOWN_LENGTH] + "…" * (len(text) > SHOWN_LENGTH) for key, text in texts.items()},
    }
