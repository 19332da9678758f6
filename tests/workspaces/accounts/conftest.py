import pytest


@pytest.fixture(autouse=True)
def quick_hashes(settings):
    """The real hasher is slow on purpose."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def outbox(settings, mailoutbox):
    settings.EMAIL_HOST = "localhost"
    return mailoutbox
