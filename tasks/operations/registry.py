"""All kinds of operation, in the order in which the workbench offers them."""

from typing import Any

from tasks.operations.base import Operation
from tasks.operations.check import Check
from tasks.operations.delete import Delete
from tasks.operations.export import Export
from tasks.operations.insert import Insert
from tasks.operations.merge import Merge
from tasks.operations.python import PythonScript
from tasks.operations.set_variables import SetVariables
from tasks.operations.shell import ShellScript
from tasks.operations.sql import SqlScript
from tasks.operations.template import TemplateUse
from tasks.operations.update import Update

LISTED: list[type[Operation[Any]]] = [
    Insert,
    Merge,
    Update,
    Delete,
    SqlScript,
    Check,
    Export,
    PythonScript,
    ShellScript,
    SetVariables,
    TemplateUse,
]
KINDS = {kind.key: kind for kind in LISTED}
TEMPLATE_KINDS = {kind.key: kind for kind in LISTED if kind.fits_in_template}
