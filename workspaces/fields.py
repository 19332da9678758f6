"""Model fields that the three apps share."""

import json
from typing import Any

from django.db import models


class DocumentField(models.JSONField):
    """A JSON field stored as text, because jsonb would lose the order of keys that users chose."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
