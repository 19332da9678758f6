"""The part of the definition schema that describes a global variable."""

from typing import Literal

from pydantic import ConfigDict, Field

from variables.spec import Name
from workspaces.spec import Exact, Spec

MAX_VALUE = 65_536
MAX_DESCRIPTION = 2000


class GlobalSpec(Spec):
    """A global variable. Omitted fields keep their current values."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: Name
    kind: Literal["text", "date", "secret"] = "text"
    value: Exact | None = Field(default=None, max_length=MAX_VALUE, repr=False, description="None keeps the value.")
    dev_value: Exact | None = Field(default=None, max_length=MAX_VALUE, repr=False, description="None uses `value`.")
    controlled: bool = False
    group: Exact = Field(default="", max_length=64)
    description: Exact = Field(default="", max_length=MAX_DESCRIPTION)
    owner: Exact | None = Field(default=None, description="A username. The default is the user who creates it.")
