"""The part of the definition schema that describes a global variable."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from variables.spec import Name
from workspaces.spec import Spec

MAX_VALUE = 65_536
MAX_DESCRIPTION = 2000


def check_storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("Text cannot hold the character NUL. Remove it.")
    return text


Text = Annotated[str, AfterValidator(check_storable)]


class GlobalSpec(Spec):
    """What is left out stays as it is."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: Name
    kind: Literal["text", "date", "secret"] = "text"
    value: Text | None = Field(default=None, max_length=MAX_VALUE, repr=False, description="None keeps the value.")
    dev_value: Text | None = Field(default=None, max_length=MAX_VALUE, repr=False, description="None: as the value.")
    controlled: bool = False
    group: Text = Field(default="", max_length=64)
    description: Text = Field(default="", max_length=MAX_DESCRIPTION)
    owner: Text | None = Field(default=None, description="A user's name. At first, whoever creates it.")
