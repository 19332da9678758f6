"""Date formats such as yyyy-MM-dd, for date expressions and Set Variables."""

import re
from dataclasses import dataclass
from datetime import datetime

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
# Any other letter or number is more likely a slip (MMM, hh, a forgotten sign) than text to be kept.
_PART = re.compile(
    rf"(?P<token>{'|'.join(_FIELDS)})|'(?P<quoted>[^']*)'|[-/:._, ]|[^\x00-\x7f]"
    r"|(?P<offset>XXX)|(?<=dd|DD)T(?=HH|hh)|(?<!-)(?:0[01]|23|59)"
)


class Malformed(Exception):
    """What is wrong with a format or expression, at an offset in it."""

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
    parts: tuple[Field | UtcOffset | str, ...]

    @classmethod
    def parse(cls, text: str, start: int = 0, end: int | None = None) -> "DateFormat":
        """Reads `text[start:end]`, or raises Malformed."""
        parts: list[Field | UtcOffset | str] = []
        offset, end = start, len(text) if end is None else end
        last = None
        while offset < end:
            match = _PART.match(text, offset, end)
            if match is None:
                raise Malformed(offset, f'"{text[offset:end]}" does not begin with one of yyyy, yy, MM, dd, HH, mm, ss')
            if token := match["token"]:
                after_hour = token == "mm" and last is not None and last.name == "hour"
                field = Field("minute" if after_hour else _FIELDS[token], 4 if token in ("yyyy", "YYYY") else 2)
                if last is not None and parts[-1] is last and last.name == field.name:
                    raise Malformed(offset, f"the {field.name} is written twice in a row")
                parts.append(last := field)
            elif match["offset"]:
                if last is None or UtcOffset() in parts:
                    raise Malformed(offset, "XXX is written once, after the time, as in HH:mmXXX")
                parts.append(UtcOffset())
            else:
                parts.append(match[0] if match["quoted"] is None else match["quoted"])
            offset = match.end()
        if last is None:
            raise Malformed(start, "a format such as yyyy-MM-dd is missing")
        return cls(tuple(parts))

    @property
    def fields(self) -> set[str]:
        return {part.name for part in self.parts if isinstance(part, Field)}

    def apply(self, moment: datetime) -> str:
        return "".join(part if isinstance(part, str) else part.text(moment) for part in self.parts)
