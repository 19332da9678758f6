import pytest
from django.template.loader import get_template
from pydantic import ValidationError

from tasks.loadings.registry import LOADING_KINDS
from tasks.schema.spec import LoadingSpec


@pytest.mark.parametrize("key", LOADING_KINDS)
def test_each_kind_has_a_template_and_is_chosen_by_its_key(key):
    kind = LOADING_KINDS[key]
    assert f'row "{key}"' in get_template(f"tasks/workbench/loadings/{key}.html").template.source
    loading = LoadingSpec.model_validate(dict.fromkeys([key, *kind.required], "x") | {"where": "n > 0"}).loading(1)
    assert (type(loading), loading.name, loading.pieces[-1].place) == (kind, "x", "loading 2, filter")


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        ({"store": "x"}, "Extra inputs"),
        ({}, "exactly one of dataset, file, connection"),
        ({"dataset": "x", "file": "y"}, "This one has dataset, file"),
        ({"connection": "x"}, "from a connection needs a query"),
        ({"file": "x", "query": "select 1"}, "no other loading has one"),
    ],
)
def test_a_loading_that_is_not_exactly_one_known_kind_is_refused(document, problem):
    with pytest.raises(ValidationError, match=problem):
        LoadingSpec.model_validate(document)
