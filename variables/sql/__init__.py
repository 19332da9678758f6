"""Processes SQL text: substitutes values, splits statements, and redirects table names to another schema."""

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
