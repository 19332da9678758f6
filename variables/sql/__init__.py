"""SQL as text: putting values in, cutting it into statements, and pointing it at other tables."""

from variables.sql.filled import Filled
from variables.sql.filling import fill, find_names
from variables.sql.rendering import UNKNOWN
from variables.sql.requalifying import requalify
from variables.sql.statements import Statement, fragment, refuse_transaction_control, split_statements

__all__ = [
    "UNKNOWN",
    "Filled",
    "Statement",
    "fill",
    "find_names",
    "fragment",
    "refuse_transaction_control",
    "requalify",
    "split_statements",
]
