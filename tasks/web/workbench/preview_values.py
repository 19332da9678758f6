"""Fill in an activity's code with today's values, or with values that the user types in the preview."""

from dataclasses import dataclass

from tasks.definition.inspection import CodeProblem
from tasks.documents.pieces import Piece
from tasks.engines.dialects import DIALECTS
from tasks.transaction.statements import FilledCode
from tasks.web.workbench.draft_analysis import DraftAnalysis
from variables import python, shell, sql, texts
from variables.placeholders import Value
from variables.scope import Scope, Unresolved, Variable, resolve, values_for_code
from variables.sql.binding import bind
from workspaces.errors import Refusal
from workspaces.sources.databases import database_of


class CodeError(Refusal):
    """An error in one piece of code, with its line in the author's text if that is known."""

    def __init__(self, piece: Piece, problem: CodeProblem) -> None:
        super().__init__(problem.message)
        self.piece, self.problem = piece, problem


@dataclass(frozen=True)
class PreviewValues:
    analysis: DraftAnalysis
    variables: dict[str, Variable]

    @classmethod
    def of(cls, analysis: DraftAnalysis, pieces: list[Piece], scope: Scope, tried: dict[str, str]) -> "PreviewValues":
        specs, variables = analysis.spec.parameters, {}
        for name in dict.fromkeys(name for piece in pieces for name in piece.names(specs)):
            if specs[name].type == "cross_node" and name in tried:
                variables[name] = Variable(tried[name], "typed here")
            elif specs[name].type != "non_variable":
                try:
                    variables[name] = resolve(name, specs[name], scope)
                except Unresolved as unresolved:
                    variables[name] = Variable(None, str(unresolved))
        return cls(analysis, variables)

    @property
    def lacking(self) -> list[str]:
        return [name for name, each in self.variables.items() if each.text is None and not each.secret]

    @property
    def values(self) -> dict[str, Value]:
        """Return the known values. A secret gets a dummy value, which is masked in scripts and refused in SQL."""
        values = values_for_code(self.variables, self.analysis.spec.parameters)
        known = {name: value for name, value in values.items() if value.text is not None}
        return known | {name: Value("secret", secret=True) for name, value in values.items() if value.secret}

    def shown(self, piece: Piece) -> str:
        """Return the code to display. A placeholder that has no value stays as typed."""
        try:
            if piece.form == "external":
                return self._shown_external(piece)
            if piece.language == "sql":
                return DIALECTS[piece.dialect].fill(piece.text, self.values).text
            if piece.language == "text":
                return texts.fill(piece.text, self.values, piece.form).text
            if self.lacking and piece.language == "python":
                return piece.text
            return (python.fill if piece.language == "python" else shell.fill)(piece.text, self.values).shown
        except Refusal as refusal:
            raise CodeError(piece, CodeProblem.of(refusal)) from None

    def _shown_external(self, piece: Piece) -> str:
        # The literals differ between databases, so show those of the connection that the loading names.
        loading = self.analysis.spec.loadings[int(piece.path[1])].loading(0)
        try:
            syntax = database_of(self.analysis.names.catalog.workspace, loading.name).syntax
        except Refusal:
            return piece.text
        return bind(piece.text, self.values, syntax).filled.text

    def code(self, piece: Piece) -> FilledCode:
        """Return one query or expression with its values, ready to be enclosed in parentheses."""
        if lacking := self.lacking:
            raise Refusal(f"There are no rows to show without a value for {', '.join(lacking)}.")
        try:
            if piece.syntax:
                bound = bind(piece.text, self.values, piece.syntax)
                return FilledCode(piece.place, bound.filled, bound.text, arguments=bound.arguments)
            if piece.language == "text":
                filled = texts.fill(piece.text, self.values, piece.form)
                return FilledCode(piece.place, filled, filled.text)
            sql.fragment(piece.plain_text)
            filled = DIALECTS[piece.dialect].fill(piece.text, self.values)
            return FilledCode(piece.place, filled, sql.fragment(filled.text))
        except Refusal as refusal:
            raise CodeError(piece, CodeProblem.of(refusal)) from None
