"""Shared types for requests and responses. Requests are Specs, so an unknown key is refused."""

from datetime import date, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema, WrapValidator

from tasks.documents.errors import DefinitionWarning
from workspaces.spec import Spec

Kind = TypeVar("Kind")
Answer = dict[str, Any]


# Pydantic's own parser would read 20260301 as seconds since 1970.
def read_day(given: object) -> date:
    try:
        if (day := date.fromisoformat(str(given))).isoformat() == given:
            return day
    except ValueError:
        pass
    raise ValueError("This is not a day. Write it as 2026-03-31.")


def read_moment(given: object) -> datetime:
    try:
        return datetime.fromisoformat(given if isinstance(given, str) else "")
    except ValueError:
        raise ValueError("This is not a time. Write it as 2026-03-31T02:30.") from None


Day = Annotated[date, BeforeValidator(read_day)]
Moment = Annotated[datetime, BeforeValidator(read_moment), WithJsonSchema({"type": "string"})]
Number = Annotated[int, Field(ge=0, lt=2**53)]
Env = Annotated[Literal["dev", "prod"] | None, Field(description="By default, the one in which people edit.")]
Named = Annotated[str, BeforeValidator(str)]
"""The code or the name of a related row."""
Stored = Annotated[Kind, WrapValidator(lambda document, _: document), PlainSerializer(lambda document: document)]
"""A document of this Spec that passes as it is stored, without what is left at its default."""


class ResponseModel(BaseModel):
    """A response, built from a dict or a row. Only its declared fields leave the server."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)


class New(Spec, Generic[Kind]):
    definition: Kind


class Edit(New[Kind], Generic[Kind]):
    revision: Number = Field(description="The revision that you read. If it is out of date, the status is 409.")


class WithWarnings(ResponseModel):
    warnings: list[str] = Field(default=[], description="Problems in code or values. They did not prevent saving.")


class Report(WithWarnings):
    changes: list[str] = Field(description="One sentence for each change. Empty if nothing changed.")


def fields_of(row: object, kind: type[ResponseModel], /, **others: object) -> Answer:
    """Build a response from the row's attributes, with `others` taking precedence."""
    return {name: others[name] if name in others else getattr(row, name) for name in kind.model_fields}


def warnings_of(notices: list[DefinitionWarning]) -> Answer:
    return {"warnings": list(map(str, notices))}
