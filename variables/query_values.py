"""Substitutes values into the SQL that a script passes to `query`, where they must stay data."""

from collections.abc import Mapping
from secrets import token_hex

from variables import sql
from variables.placeholders import Value, ValueRefused


class QueryValues:
    """Gives the script a random placeholder for each value, which the worker fills when the query arrives.

    The name is random so that no data can match it.
    """

    def __init__(self, values: Mapping[str, Value]) -> None:
        self.values = values
        self.names: dict[str, str] = {}

    def stand_in(self, name: str) -> str:
        alias = token_hex(8)
        self.names[alias] = name
        return f"${{{alias}}}"

    def fill(self, text: str) -> sql.Filled:
        self._refuse_pasted(text)
        used = {alias: self.values[name] for alias, name in self.names.items() if alias in text}
        try:
            return sql.fill(text, used) if used else sql.Filled(text, text)
        except ValueRefused as refusal:
            message = str(refusal)
            for alias in used:
                message = message.replace(alias, self.names[alias])
            raise ValueRefused(f"In the SQL of query: {message}") from None

    def _refuse_pasted(self, text: str) -> None:
        """Raise if the script pasted a value that contains a quote into the SQL.

        A value that went through the script's own variables is plain text, so its quote would end a string.
        """
        for name, value in self.values.items():
            if value.text and "'" in value.text and value.text.strip("', ") and value.insert_as != "sql":
                doubled = value.text.replace("'", "''")
                if value.text in text.replace(f"'{doubled}'", ""):
                    raise ValueRefused(
                        f"The parameter {name} contains a quote, and the script pasted it into the SQL of query. "
                        f"Write '${{{name}}}' in the call of query itself, or quote the value with literal."
                    )
