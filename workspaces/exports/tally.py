from dataclasses import dataclass, field


@dataclass
class Tally:
    """What an export has read so far. Its supervisors read this from another thread."""

    rows: int = 0
    cells: int = 0
    size: int = 0
    is_complete: bool = False
    tables: list[str] = field(default_factory=list)
    """The tables that the query read. They are known once it is complete."""
