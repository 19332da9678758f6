"""SQL after substitution, with a mapping back to the author's text."""

from dataclasses import dataclass

from variables.placeholders import Edit, line_and_column


@dataclass(frozen=True)
class Filled:
    """SQL that is ready to run. `text` is the result of applying `edits` to `source`."""

    text: str
    source: "Filled | str"
    edits: tuple[Edit, ...] = ()

    def place(self, offset: int) -> tuple[int, int]:
        """Return the line and column in the author's text for a zero-based offset in `text`.

        An offset inside a value maps to the start of its placeholder.
        """
        for edit in self.edits:
            if offset < edit.start + len(edit.text):
                offset = min(offset, edit.start)
                break
            offset += edit.end - edit.start - len(edit.text)
        if isinstance(self.source, Filled):
            return self.source.place(offset)
        return line_and_column(self.source, max(0, min(offset, len(self.source))))
