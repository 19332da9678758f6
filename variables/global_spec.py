"""The part of the definition schema that describes a global variable."""

from typing import Literal

from pydantic import ConfigDict, Field

from variables.spec import Name
from workspaces.spec import Exact, Spec

MAX_VALUE = 65_536
MAX_DESCRIPTION = 2000


class GlobalSpec(Spec):
    """What is left out stays as it is."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: Name
    kind: Literal["text", "date", "secret"] = "text"
    value: Exact | None = Field(default=None, max_length=MAX_VALUE, repr=False, description="None keeps the value.")
    dev_value: Exact | None = Field(default=None, max_length=MAX_VALUE, repr=False, description="None: as the value.")
    controlled: bool = False
    group: Exact = Field(default="", max_length=64)
    description: Exact = Field(default="", max_length=MAX_DESCRIPTION)
    owner: Exact | None = Field(default=None, description="A user's name. At first, whoever creates it.")
