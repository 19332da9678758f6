"""Parses bash commands, including comments, redirections, here-documents and case patterns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from variables.bash.places import DELIMITER, DIGITS, Command, Word, restrict
from variables.bash.words import WordReader
from variables.placeholders import Placeholder

_KEYWORDS = {"!", "{", "if", "then", "elif", "else", "while", "until", "do", "time"}
_GROUP_ENDS = {"}", "done", "fi", "esac", "exec"}
_END_OF_TEXT = "_TIERFLOW_END_OF_TEXT"


@dataclass
class _HereDocument:
    command: Command
    delimiter: Word
    strips_tabs: bool


class CommandReader(WordReader):
    def __init__(self, code: str, placeholders: Iterable[Placeholder]) -> None:
        super().__init__(code, placeholders)
        self.commands: list[Command] = []
        self.functions: set[str] = set()
        self.captures_groups = False
        """True if the output of a group of commands, such as a loop, goes somewhere other than the log."""

    def read_commands(self) -> None:
        command, subshells = self._begin(), 0
        pending_documents: list[_HereDocument] = []
        while self.at < self.end:
            if self.take(r"[ \t]+|\\\n|#.*") or self._take_redirection(command, pending_documents):
                continue
            if self.take(r"\((?=\()"):
                self.read_arithmetic("(", ")")
                command = self._begin()
            elif self.take(r";;&?|;&"):
                self._read_patterns(pending_documents)
                command = self._begin()
            elif operator := self.take(r"&&|\|\||\|&?|[;&()\n]"):
                subshells += (operator == "(") - (operator == ")")
                if subshells < 0:
                    return
                if operator == "\n":
                    self._read_here_documents(pending_documents)
                if operator in ("|", "|&"):
                    self._note_capture(command)
                elif operator == "(" and command.piped_from:
                    command.piped_from.is_captured = True
                if command.words:
                    command = self._begin(command if operator in ("|", "|&") else None)
            else:
                command = self._add_word(command, pending_documents)

    def _begin(self, piped_from: Command | None = None) -> Command:
        self.commands.append(Command(piped_from=piped_from, is_captured=self.depth > 0))
        return self.commands[-1]

    def _note_capture(self, command: Command) -> None:
        self.captures_groups |= not command.words or command.words[0].text in _GROUP_ENDS

    def _add_word(self, command: Command, pending_documents: list[_HereDocument]) -> Command:
        word = self.read_word()
        if not command.words and word.text in _KEYWORDS:
            if command.piped_from:
                command.piped_from.is_captured = True
            return command
        self.captures_groups |= word.text == "coproc"
        if not command.words and self.take(r"[ \t]*\([ \t]*\)") and not word.places:
            self.functions.add(word.text)
            return command
        command.words.append(word)
        match [word.text for word in command.words[:4]]:
            case ["[["]:
                self._read_test(command)
            case ["case", _, "in"]:
                self._read_patterns(pending_documents)
            case ["function", name]:
                self.functions.add(name)
            case ["for", _, "do"]:
                pass
            case _:
                return command
        return self._begin()

    def _read_test(self, command: Command) -> None:
        while self.at < self.end and command.words[-1].text != "]]":
            if not self.take(r"(?<=\s)#.*|\\\n|[ \t\n;&|()<>]"):
                command.words.append(self.read_word())

    def _read_patterns(self, pending_documents: list[_HereDocument]) -> None:
        """Read the patterns of a case branch, which end with an unmatched closing parenthesis."""
        while self.at < self.end and not self.take(r"\)|esac\b"):
            if self.take("\n"):
                self._read_here_documents(pending_documents)
            elif not self.take(r"#.*|\\\n|[ \t;&|(<>]"):
                self.read_word()

    def _take_redirection(self, command: Command, pending_documents: list[_HereDocument]) -> bool:
        operator = self.take(r"\d*(?:<<[<-]?|[<>]&|<>|>[>|]|[<>](?!\())|&>>?").lstrip("0123456789")
        if not operator:
            return False
        self.take(r"[ \t]*")
        word = self.read_word()
        if operator in ("<<", "<<-"):
            restrict(word.places, DELIMITER)
            pending_documents.append(_HereDocument(command, word, strips_tabs=operator == "<<-"))
        elif operator.endswith("&"):
            # Bash expands this word twice if it is not a number.
            restrict(word.places, DIGITS)
        elif operator in ("<", "<<<"):
            command.stdin_words.append(word)
            command.reads_file |= operator == "<"
        if ">" in operator and word.text not in ("/dev/null", "1", "2"):
            command.is_captured = True
            self._note_capture(command)
        return True

    def _read_here_documents(self, pending_documents: list[_HereDocument]) -> None:
        for document in pending_documents:
            delimiter, first, first_variable = document.delimiter, len(self.places), len(self.expanded)
            indent = r"\t*" if document.strips_tabs else ""
            last_line = re.compile(rf"(?m)^{indent}{re.escape(delimiter.plain)}$").search(self.code, self.at, self.end)
            body_end, end = last_line.span() if last_line else (self.end, self.end)
            body = self.code[self.at : body_end]
            with self.up_to(body_end):
                if delimiter.plain == delimiter.text:
                    self.read_text("", "heredoc")
                else:
                    self._unquote(delimiter, end)
            self.at = min(end + 1, self.end)
            word = Word(body, end, self.depth, self.places[first:], self.expanded[first_variable:])
            document.command.stdin_words.append(word)
        pending_documents.clear()

    def _unquote(self, delimiter: Word, end: int) -> None:
        """Turn a quoted here-document with placeholders into an unquoted one, and escape its text.

        Bash expands no variables in a quoted here-document.
        """
        first, escapes = len(self.places), []
        while self.at < self.end:
            if not self.take_placeholder("heredoc"):
                if self.code[self.at] in "\\$`":
                    escapes.append((self.at, self.at, "\\"))
                self.at += 1
        if self.places[first:]:
            opening = (delimiter.start, delimiter.start + len(delimiter.text), _END_OF_TEXT)
            self.edits += [opening, *escapes, (self.end, end, _END_OF_TEXT if end > self.end else "")]
