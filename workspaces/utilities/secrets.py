"""Encrypting values that must not be stored as plain text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models

from workspaces.errors import Refusal

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet


@dataclass(frozen=True)
class EncryptedField:
    model: type[models.Model]
    name: str
    rows: models.Q

    def tokens(self) -> list[tuple[int, str]]:
        """Return (primary key, token) for each stored token."""
        filled = self.model._base_manager.filter(self.rows, **{f"{self.name}__gt": ""})
        return list(filled.values_list("pk", self.name))


ENCRYPTED_FIELDS: list[EncryptedField] = []


def register_encrypted(model: type[models.Model], *names: str, rows: models.Q | None = None) -> None:
    """Register text fields for key rotation. Each must contain a token or be empty. Call this next to the model."""
    ENCRYPTED_FIELDS.extend(EncryptedField(model, name, rows or models.Q()) for name in names)


def current_keys() -> list[str]:
    """Return the encryption keys, of which the first is used to encrypt.

    The file is read each time, so that running processes notice a rotation.
    """
    file = settings.ENCRYPTION_KEY_FILE
    return list(file.read_text().split() if file else settings.ENCRYPTION_KEYS)


def cipher() -> MultiFernet:
    from cryptography.fernet import Fernet, MultiFernet

    try:
        return MultiFernet([Fernet(key) for key in current_keys()])
    except (ValueError, OSError) as error:
        source = settings.ENCRYPTION_KEY_FILE or "TIERFLOW_ENCRYPTION_KEYS"
        raise Refusal(f"{source} has no usable encryption keys. Each must be 32 bytes in URL-safe base64.") from error


def encrypt(text: str) -> str:
    return cipher().encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return cipher().decrypt(token).decode()
    except InvalidToken:
        raise Refusal(
            "A secret was encrypted with a key that this process does not have. "
            "Add that key to TIERFLOW_ENCRYPTION_KEYS or to the home's encryption-keys file, or set the secret again."
        ) from None


def count_unreadable(keys: list[str]) -> int:
    """Count the stored tokens that none of these keys decrypts."""
    from cryptography.fernet import Fernet, InvalidToken, MultiFernet

    reader, count = MultiFernet([Fernet(key) for key in keys]), 0
    for field in ENCRYPTED_FIELDS:
        for _, token in field.tokens():
            try:
                reader.decrypt(token)
            except InvalidToken:
                count += 1
    return count


def reencrypt_all() -> int:
    """Encrypt every stored token with the first key, and return their number.

    A token that changes in the meantime is skipped.
    """
    count = 0
    for field in ENCRYPTED_FIELDS:
        rows = field.model._base_manager.filter(field.rows)
        for pk, token in field.tokens():
            try:
                renewed = encrypt(decrypt(token))
            except Refusal as refusal:
                raise Refusal(f"{field.model._meta.verbose_name} {rows.get(pk=pk)}: {refusal}") from None
            count += rows.filter(pk=pk, **{field.name: token}).update(**{field.name: renewed})
    return count
