"""Errors in the file's text. A message never quotes the line, which may contain a secret."""

import yaml
from yaml.reader import ReaderError

from workspaces.errors import Refusal

QUOTING = "Check the indentation, and put quotes around a text that has ': ' or, inside {…} or […], any of , { } [ ]."
MERGE_CONFLICT = "Git has marked a merge conflict here. Keep the right lines, and remove the marks."
CHARACTER_ADVICE = {
    b"<<<<<<< ": MERGE_CONFLICT,
    b"\t": "There is a tab here or just above. Indent with spaces.",
    "\N{NO-BREAK SPACE}".encode(): "There is a no-break space here or just above. Replace it with a plain space.",
    b"```": "Remove the ``` lines around the text.",
}


class WorkspaceFileError(Refusal):
    def __init__(self, line: int, problem: str, file: str = "") -> None:
        super().__init__(f"{position(line, file)}: {problem}")
        self.line, self.problem, self.file = line, problem, file


def position(line: int, file: str = "") -> str:
    return f"{file}, line {line}" if file else f"Line {line}"


def syntax_error(error: yaml.MarkedYAMLError | ReaderError, source: bytes) -> WorkspaceFileError:
    if isinstance(error, ReaderError):
        problem = f"This is not readable text ({error.reason}). Save the file as UTF-8, without control characters."
        return WorkspaceFileError(source.count(b"\n", 0, error.position) + 1, problem)
    mark, start = error.problem_mark, error.context_mark
    assert mark
    nearby = b"".join(source.split(b"\n", mark.line + 1)[max(mark.line - 1, 0) : mark.line + 1])
    advice = next((advice for characters, advice in CHARACTER_ADVICE.items() if characters in nearby), QUOTING)
    context = f" {error.context} from line {start.line + 1}" if start and start.line != mark.line else ""
    problem = f"This is not valid YAML: {error.problem} (column {mark.column + 1}){context}."
    return WorkspaceFileError(mark.line + 1, f"{problem} {advice}")
