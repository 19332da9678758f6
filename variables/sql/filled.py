"""SQL after substitution, which remembers where its parts came from."""

from dataclasses import dataclass

from variables.placeholders import Edit, line_and_column


@dataclass(frozen=True)
class Filled:
    """`text` is ready to run. It was made from `source` by `edits`."""

    text: str
    source: "Filled | str"
    edits: tuple[Edit, ...] = ()

    def place(self, offset: int) -> tuple[int, int]:
        """The line and column in the author's text of an offset (from 0) in `text`. In a value: its placeholder's."""
        for edit in self.edits:
            if offset < edit.start + len(edit.text):
                offset = min(offset, edit.start)
                break
            offset += edit.end - edit.start - len(edit.text)
        if isinstance(self.source, Filled):
            return self.source.place(offset)
        return line_and_column(self.source, max(0, min(offset, len(self.source))))
