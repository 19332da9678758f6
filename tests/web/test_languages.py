from django.db import transaction

from workspaces.accounts.languages import active_languages
from workspaces.models import User


def test_people_choose_among_the_languages_that_an_administrator_has_activated(cast):
    with transaction.atomic():
        cast.client("root").post("/system/settings/", {"default": "de", "others": ["en", "de", "it"]})
        assert list(active_languages()) == ["de", "en", "it"]
        client = cast.client("viewer")
        assert client.post("/accounts/language/", {"language": "fr"}).status_code == 422
        client.post("/accounts/language/", {"language": "it"})
        assert User.objects.get(pk=cast.viewer.pk).language == "it"
        transaction.set_rollback(True)
