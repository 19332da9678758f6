import pytest
from cryptography.fernet import Fernet, InvalidToken
from django.core.management import call_command

from workspaces.errors import Refusal
from workspaces.utilities import secrets


def test_rotation_keeps_secrets_readable_and_retires_the_old_key(cast, installation):
    key = cast.variable(kind="secret", value="hunter2", dev_value="")
    old = Fernet(secrets.current_keys()[0])
    assert installation.cli("rotatekeys").returncode == 0
    with pytest.raises(InvalidToken):
        old.decrypt(key.history.get().value)
    call_command("rotatekeys", "--drop-old")
    assert len(secrets.current_keys()) == 1
    assert (cast.read(key), cast.read(key, development=True)) == ("hunter2", "")


def test_an_interrupted_rotation_loses_nothing(cast, monkeypatch):
    keys = [cast.variable(name, kind="secret", value=name) for name in ("first", "second")]
    encrypt, done = secrets.encrypt, []

    def encrypt_once(text):
        if done:
            raise KeyboardInterrupt
        done.append(text)
        return encrypt(text)

    monkeypatch.setattr(secrets, "encrypt", encrypt_once)
    for options in ([], ["--drop-old"]):
        with pytest.raises(KeyboardInterrupt):
            call_command("rotatekeys", *options)
    assert [cast.read(key) for key in keys] == ["first", "second"]


def test_a_wrong_key_is_an_error_and_the_secret_can_be_set_again(cast, settings):
    key = cast.variable(kind="secret", value="hunter2")
    settings.ENCRYPTION_KEY_FILE, settings.ENCRYPTION_KEYS = None, [Fernet.generate_key().decode()]
    with pytest.raises(Refusal, match=f"{key.name}.*key that this process does not have"):
        cast.read(key)
    cast.save(key, value="again")
    assert cast.read(key) == "again"
    settings.ENCRYPTION_KEYS = ["short"]
    with pytest.raises(Refusal, match="no usable encryption keys"):
        cast.read(key)
    key.delete()
