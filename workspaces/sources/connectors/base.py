"""What each type of connection provides: its settings, their checks, a test, and what it opens."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from workspaces.errors import Refusal
from workspaces.models import Connection
from workspaces.sources.base import Argument, Source
from workspaces.sources.syntax import Syntax
from workspaces.utilities.phrases import counted
from workspaces.utilities.secrets import decrypt
from workspaces.utilities.supervision import interruptible

if TYPE_CHECKING:
    from workspaces.stores.base import Store

LOOPBACK = ("localhost", "127.0.0.1", "::1")
COLUMNS = ("host", "port", "database", "user", "sslmode", "ca_certificate")
"""The settings that have a column of their own. All others are in Connection.options."""
MAX_COLUMNS = 4096


@dataclass(frozen=True)
class Setting:
    label: str
    help: str = ""
    required: bool = False
    default: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    numbers: range | None = None
    is_long: bool = False
    is_address: bool = False
    """It decides who receives the password, which must therefore be entered again when it changes."""


class InvalidSetting(Refusal):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


HOST = Setting("Host", required=True, is_address=True)
USER = Setting("User", required=True, is_address=True)
TIMEOUT = Setting("Timeout", "The seconds for which the server may be silent.", default="30", numbers=range(1, 3601))


def port_setting(default: int) -> Setting:
    return Setting("Port", default=str(default), numbers=range(1, 65536), is_address=True)


class Connector(ABC):
    """One connection's behaviour. Each type is a subclass, and is listed in registry.py.

    The form, the API and `tierflow connect` all follow from `settings`.
    """

    kind: ClassVar[Connection.Kind]
    scheme: ClassVar[str]
    label: ClassVar[str]
    settings: ClassVar[dict[str, Setting]]
    in_url: ClassVar[dict[str, str]] = {"host": "host", "path": "database"}
    """The settings that a URL's host and path stand for. Its query gives any other."""
    password_label: ClassVar[str] = "Password"
    """Empty if the type has no password."""
    reach: ClassVar[str]
    """What the editors of its workspaces can do with it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @classmethod
    def accepts(cls, scheme: str) -> bool:
        return scheme == cls.scheme

    def __getitem__(self, name: str) -> str:
        value = getattr(self.connection, name) if name in COLUMNS else self.connection.options.get(name)
        return str(value or self.settings[name].default)

    def __setitem__(self, name: str, text: str) -> None:
        """Check one setting and store it."""
        if name not in self.settings:
            known = ", ".join(self.settings)
            raise InvalidSetting(name, f"A connection to {self.label} has no setting {name!r}. It has: {known}.")
        setting = self.settings[name]
        text, numbers = text.strip() or setting.default, setting.numbers
        if setting.required and not text:
            raise InvalidSetting(name, f"The setting {name} is missing. A connection to {self.label} needs it.")
        if not setting.is_long and (len(text) > 1000 or not text.isprintable()):
            raise InvalidSetting(name, f"The setting {name} must be one line of at most 1,000 characters.")
        if text and setting.choices and text not in setting.choices:
            raise InvalidSetting(name, f"The setting {name} must be one of {', '.join(setting.choices)}.")
        if text and numbers and not (text.isdecimal() and int(text) in numbers):
            raise InvalidSetting(name, f"The setting {name} must be a whole number from {numbers[0]} to {numbers[-1]}.")
        if name in COLUMNS:
            setattr(self.connection, name, (int(text) if text else None) if name == "port" else text)
        else:
            self.connection.options = {**self.connection.options, name: text}

    @property
    def password(self) -> str:
        return decrypt(self.connection.password) if self.connection.password else ""

    @property
    def recipient(self) -> list[str]:
        return [self.connection.scheme, *(self[name] for name, each in self.settings.items() if each.is_address)]

    @property
    def address(self) -> str:
        """The connection's URL for display, without its password and further settings."""
        connection, roles = self.connection, self.in_url
        host, path = (self[roles[role]] if role in roles else "" for role in ("host", "path"))
        user, port = connection.user and f"{connection.user}@", f":{connection.port}" if connection.port else ""
        return f"{connection.scheme}://{user}{host}{port}/{path.lstrip('/')}"

    def check(self) -> None:
        """Raise a Refusal, preferably an InvalidSetting, if the connection may not be saved. This never connects."""
        return

    @abstractmethod
    def test(self) -> str:
        """Connect and return a few words on what was found, or raise a Refusal."""


class DatabaseConnector(Connector):
    kind = Connection.Kind.DATABASE
    reach = "Their editors can read all that this database user can, so grant it only what they need."
    syntax: Syntax
    tables_query: ClassVar[str]
    """It returns the `owner`, or schema, and the `name` of each table and view that the user can read."""
    columns_query: ClassVar[str]
    """It returns the name and the type of a table's columns, and has a ? for the schema and for the table."""

    @abstractmethod
    def open_query(self, query: str, timezone: str, arguments: Sequence[Argument] = ()) -> Source: ...

    def find_tables(self, text: str, count: int) -> list[tuple[str, str]]:
        """Return the schema and the name of the first tables in whose `schema.name` the text occurs."""
        pattern = "".join(f"!{each}" if each in "!%_" else each for each in text.lower())
        condition = "lower(concat(concat(owner, '.'), name)) like ? escape '!'"
        query = f"select owner, name from ({self.tables_query}) listed where {condition} order by owner, name"
        return self._pairs(query, [f"%{pattern}%"], count)

    def list_columns(self, schema: str, table: str) -> list[tuple[str, str]]:
        return self._pairs(self.columns_query, [schema, table], MAX_COLUMNS)

    def _pairs(self, template: str, values: Sequence[str], count: int) -> list[tuple[str, str]]:
        query, *rest = template.split("?")
        arguments = []
        for value, following in zip(values, rest, strict=True):
            literal = self.syntax.literal(value)
            arguments.append(Argument(len(query), len(query) + len(literal), value))
            query += literal + following
        with closing(self.open_query(query, "UTC", arguments)) as source, interruptible(source.cancel):
            source.describe()
            return [(first or "", second or "") for first, second in source.first_rows(count)]


class StoreConnector(Connector):
    kind = Connection.Kind.STORE
    reach = "Their editors can read every file in the store, and add files to it."

    @abstractmethod
    def open(self) -> "Store": ...

    def test(self) -> str:
        store = self.open()
        try:
            return f"its root has {counted(store.test(), 'name')} in it"
        finally:
            store.close()
