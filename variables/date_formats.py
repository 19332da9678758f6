"""Date formats such as yyyy-MM-dd, for date expressions and Set Variables."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

_FIELDS = {
    "yyyy": "year",
    "YYYY": "year",
    "yy": "year",
    "MM": "month",
    "mm": "month",
    "dd": "day",
    "DD": "day",
    "hh24": "hour",
    "HH24": "hour",
    "HH": "hour",
    "mi": "minute",
    "ss": "second",
}
# Any other letter or number is more likely a mistake (MMM, hh, a forgotten sign) than text to be kept.
_ELEMENT = re.compile(
    rf"(?P<token>{'|'.join(_FIELDS)})|'(?P<quoted>[^']*)'|[-/:._, ]|[^\x00-\x7f]"
    r"|(?P<offset>XXX)|(?<=dd|DD)T(?=HH|hh)|(?<!-)(?:0[01]|23|59)"
)


class DateSyntaxError(Exception):
    """An error in a date format or expression, with the offset at which it was found."""

    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


@dataclass(frozen=True)
class Field:
    name: str
    digits: int

    def text(self, moment: datetime) -> str:
        return f"{getattr(moment, self.name):04}"[-self.digits :]


@dataclass(frozen=True)
class UtcOffset:
    """The token XXX, as ISO 8601 writes it: +02:00, or Z for UTC."""

    def text(self, moment: datetime) -> str:
        offset = moment.replace(microsecond=0).isoformat()[len("2000-01-01T00:00:00") :]
        return "Z" if offset == "+00:00" else offset


@dataclass(frozen=True)
class DateFormat:
    elements: tuple[Field | UtcOffset | str, ...]

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, text: str, start: int = 0, end: int | None = None) -> "DateFormat":
        """Parse `text[start:end]`, or raise DateSyntaxError."""
        elements: list[Field | UtcOffset | str] = []
        offset, end = start, len(text) if end is None else end
        last = None
        while offset < end:
            match = _ELEMENT.match(text, offset, end)
            if match is None:
                raise DateSyntaxError(
                    offset, f'"{text[offset:end]}" does not begin with one of yyyy, yy, MM, dd, HH, mm, ss'
                )
            if token := match["token"]:
                after_hour = token == "mm" and last is not None and last.name == "hour"
                field = Field("minute" if after_hour else _FIELDS[token], 4 if token in ("yyyy", "YYYY") else 2)
                if last is not None and elements[-1] is last and last.name == field.name:
                    raise DateSyntaxError(offset, f"the {field.name} is written twice in a row")
                elements.append(last := field)
            elif match["offset"]:
                if last is None or UtcOffset() in elements:
                    raise DateSyntaxError(offset, "XXX is written once, after the time, as in HH:mmXXX")
                elements.append(UtcOffset())
            else:
                elements.append(match[0] if match["quoted"] is None else match["quoted"])
            offset = match.end()
        if last is None:
            raise DateSyntaxError(start, "a format such as yyyy-MM-dd is missing")
        return cls(tuple(elements))

    @property
    def fields(self) -> set[str]:
        return {element.name for element in self.elements if isinstance(element, Field)}

    def apply(self, moment: datetime) -> str:
        return "".join(element if isinstance(element, str) else element.text(moment) for element in self.elements)
