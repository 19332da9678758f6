"""The pieces of code in a definition, and the parameters that they name."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from variables import python, shell, sql, texts
from variables.placeholders import may_contain_placeholder
from variables.sql.binding import find_external_names
from variables.sql.spark import as_postgresql_reads
from workspaces.sources.syntax import Syntax

CodeForm = Literal["query", "expression", "script", "external", "python", "shell", "message", "name", "pattern"]
Language = Literal["sql", "python", "shell", "text"]
NAME_FINDERS = {"sql": sql.find_names, "python": python.find_names, "shell": shell.find_names, "text": texts.find_names}


@dataclass(frozen=True, slots=True)
class Piece:
    """One text that an author wrote."""

    place: str
    """The display name, such as 'operation 2 (insert)'. It is unique in its activity."""
    text: str
    form: CodeForm
    """A script is a list of SQL statements. An external query runs on a connection. See also variables.texts."""
    path: tuple[str | int, ...]
    """The location in the activity's document."""
    dialect: str = "postgres"
    """The SQL dialect, by sqlglot's name. Only a query that runs on the activity's engine can have another."""
    syntax: Syntax | None = field(default=None, compare=False)
    """That of an external query's database. It is known only once the loading has looked its connection up."""

    @property
    def language(self) -> Language:
        if self.form in texts.FORMS:
            return "text"
        return self.form if self.form == "python" or self.form == "shell" else "sql"

    @property
    def plain_text(self) -> str:
        """The text for the checks that know only PostgreSQL's quotes and comments. Each place stays the same."""
        return as_postgresql_reads(self.text) if self.dialect == "spark" else self.text

    def names(self, listed: Collection[str]) -> list[str]:
        find = find_external_names if self.form == "external" else NAME_FINDERS[self.language]
        return find(self.plain_text, listed) if may_contain_placeholder(self.text) else []
