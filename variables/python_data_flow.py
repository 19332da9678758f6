"""Traces where each value can flow in a Python script, to find whether it stays data or could be run."""

import ast
import re
import sys
from collections import defaultdict

from variables.programs import Role, invocation, names, starts_code

# These modules never run text as code.
_DATA_MODULES = names("""
    __future__ abc argparse array ast base64 binascii bisect bz2 calendar cmath codecs collections concurrent
    configparser contextlib copy csv dataclasses datetime decimal difflib email enum errno fnmatch fractions functools
    getpass glob graphlib gzip hashlib heapq hmac html io ipaddress itertools json locale logging lzma math mimetypes
    numbers operator pathlib platform pprint queue random re resource secrets shlex shutil signal socket stat statistics
    string struct tarfile tempfile textwrap threading time tomllib traceback types typing unicodedata urllib uuid
    warnings xml zipfile zlib zoneinfo
""")
_DATA_MEMBERS = {
    "os": names("""
        _exit access chdir chmod close cpu_count devnull environ fdopen fspath getcwd getenv getgid getpid getuid
        linesep listdir makedirs mkdir name open path read remove rename replace rmdir scandir sep stat uname unlink
        urandom walk write
    """),
    "sys": names("argv executable exit float_info maxsize platform stderr stdin stdout version version_info"),
    "subprocess": names("CalledProcessError DEVNULL PIPE STDOUT SubprocessError TimeoutExpired"),
}
_REFLECTION = names("__builtins__ __import__ breakpoint compile eval exec globals locals vars")
_HARMLESS_SPECIALS = names("__class__ __doc__ __init__ __name__")
_STARTERS = {f"subprocess.{name}" for name in ("Popen", "call", "check_call", "check_output", "run")}
_SHELLS = names("os.popen os.system subprocess.getoutput subprocess.getstatusoutput")
_CONSUMERS = names("bool decimal.Decimal float int len print query setv shlex.quote write")
_CONVERTERS = names("dict json.dumps list literal repr sorted str tuple")
_CONTAINERS = (
    *(ast.Attribute, ast.BoolOp, ast.Dict, ast.DictComp, ast.FormattedValue, ast.GeneratorExp, ast.IfExp, ast.List),
    *(ast.ListComp, ast.Set, ast.SetComp, ast.Starred, ast.Subscript, ast.Tuple, ast.UnaryOp, ast.keyword),
)


class DataFlow:
    """Finds the role of each value in a Python script.

    If the script uses nothing that can run text as code, every value is data. Otherwise a value is traced through
    expressions and variables, and is data only if every path ends in a safe use.
    """

    def __init__(self, tree: ast.Module, stand_in: re.Pattern[str]) -> None:
        self.stand_in = stand_in
        nodes = list(ast.walk(tree))
        self.parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self.imported: dict[str, str] = {}
        self.mentions: dict[str, list[ast.Name]] = defaultdict(list)
        self.defined: set[str] = set()
        self.roles: dict[ast.AST, Role] = {}
        self.commands: set[ast.AST] = set()
        self.runner = self.package = ""
        """The first name in the script that may run text as code, and the first package unknown to Tierflow."""
        self.reflects = False
        for node in nodes:
            self._note_names(node)
        for node in nodes:
            if isinstance(node, ast.Call):
                self._note_command(node)
        for node in nodes:
            if isinstance(node, ast.Name | ast.Attribute) and node not in self.commands:
                self._note_use(node)

    def role(self, node: ast.expr, is_pasted: bool) -> Role:
        """Return the least safe role that the node's value can have. A pasted value is part of a longer text."""
        worst, seen = Role.DATA, set()
        waiting: list[tuple[ast.AST, bool]] = [(node, is_pasted)] if self.runner or self.package or self.roles else []
        while waiting:
            if (item := waiting.pop()) in seen:
                continue
            seen.add(item)
            current, is_pasted = item
            worst = max(worst, self.roles.get(current, Role.DATA))
            receivers = self._receivers(current)
            if receivers is None and (self.runner or (self.package and is_pasted)):
                worst = max(worst, Role.UNKNOWN)
            waiting += [(each, is_pasted or _pastes(each)) for each in receivers or ()]
        return worst

    def _receivers(self, node: ast.AST) -> list[ast.AST] | None:
        """Return the nodes that receive this node's value, or None if they are unknown."""
        match parent := self.parents[node]:
            case ast.Expr() | ast.Compare() | ast.If() | ast.While() | ast.Assert():
                return []
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                is_attribute = isinstance(self.parents[parent], ast.ClassDef)
                loads: list[ast.AST] = [each for each in self.mentions[name] if isinstance(each.ctx, ast.Load)]
                return None if self.reflects or is_attribute else loads
            case ast.Call(func=function, keywords=keywords):
                name = "" if self._name(function) in self.defined else self._name(function)
                if name in _CONSUMERS and not (name == "print" and any(each.arg == "file" for each in keywords)):
                    return []
                is_known = node is function or name in _CONVERTERS or self.roles.get(node) is not None
                return [parent] if is_known or _pastes(parent) else None
        return [parent] if isinstance(parent, _CONTAINERS) or _pastes(parent) else None

    def _note_names(self, node: ast.AST) -> None:
        match node:
            case ast.Name(id=name):
                self.mentions[name].append(node)
                if isinstance(node.ctx, ast.Store):
                    self.defined.add(name)
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.arg(arg=name):
                self.defined.add(name)
            case ast.Import(names=aliases):
                for alias in aliases:
                    top = alias.name.partition(".")[0]
                    self.imported[alias.asname or top] = alias.name if alias.asname else top
                    self._note_module(top)
            case ast.ImportFrom(module=module, names=aliases):
                self._note_module((module or ".").partition(".")[0])
                for alias in aliases:
                    self.imported[alias.asname or alias.name] = f"{module}.{alias.name}"
                    if alias.name == "*" and module in _DATA_MEMBERS:
                        self.runner = self.runner or f"{module}.*"

    def _note_module(self, module: str) -> None:
        if module in _DATA_MODULES or module in _DATA_MEMBERS:
            return
        if module in sys.stdlib_module_names and module != "sqlite3":
            self.runner, self.reflects = self.runner or module, self.reflects or module in ("builtins", "inspect")
        else:
            self.package = self.package or module

    def _name(self, node: ast.expr) -> str:
        """Return a node's full dotted name with import aliases resolved, or "" if the node is not a name."""
        match node:
            case ast.Name(id=name):
                return self.imported.get(name, name)
            case ast.Attribute(value=owner, attr=name) if prefix := self._name(owner):
                return f"{prefix}.{name}"
        return ""

    def _note_use(self, node: ast.Name | ast.Attribute) -> None:
        name, last = self._name(node), node.id if isinstance(node, ast.Name) else node.attr
        is_special = isinstance(node, ast.Attribute) and last.startswith("__") and last not in _HARMLESS_SPECIALS
        if name in _REFLECTION or is_special:
            self.runner, self.reflects = self.runner or last, True
        elif not isinstance(self.parents[node], ast.Attribute):
            # Other modules import these too, as in shutil.os.system.
            segments = name.split(".")
            for module, member in zip(segments, [*segments[1:], ""], strict=True):
                if module in _DATA_MEMBERS and member not in _DATA_MEMBERS[module]:
                    self.runner = self.runner or name

    def _note_command(self, call: ast.Call) -> None:
        name = self._name(call.func)
        keywords = {each.arg: each for each in call.keywords}
        if not call.args or None in keywords or "executable" in keywords:
            return
        first = self._resolve_variable(call.args[0])
        uses_shell = "shell" in keywords and ast.unparse(keywords["shell"].value) != "False"
        if name in _SHELLS or name in ("eval", "exec") or (name in _STARTERS and uses_shell):
            self.roles[first] = Role.CODE
            is_known = isinstance(first, ast.Constant) and not starts_code(str(first.value))
            words = [first]
        elif name in _STARTERS and isinstance(first, ast.List | ast.Tuple) and first.elts:
            words = first.elts
            command = invocation([self._word(each) for each in words])
            self.roles |= dict(zip(words, command.roles, strict=True))
            self.roles[call.args[0]] = Role.DATA
            is_known = command.is_known and not command.code_from
            is_known &= not any(isinstance(each, ast.Starred) for each in words)
            if "input" in keywords:
                self.roles[keywords["input"]] = Role.CODE if command.code_from == "input" else Role.DATA
            if not command.is_known:
                self.roles |= {keywords[each]: Role.UNKNOWN for each in ("input", "env") if each in keywords}
        else:
            return
        self.commands.add(call.func)
        if not is_known or any(self.roles[each] and self._is_computed(each) for each in words):
            self.runner = self.runner or name
            self.reflects |= name in _REFLECTION

    def _resolve_variable(self, node: ast.expr) -> ast.expr:
        """Return the assigned expression if the node is a variable that is assigned once and used once."""
        if isinstance(node, ast.Name) and len(mentions := self.mentions[node.id]) == 2:
            for mention in mentions:
                assignment = self.parents[mention]
                if isinstance(assignment, ast.Assign) and assignment.targets == [mention]:
                    return assignment.value
        return node

    def _is_computed(self, node: ast.expr) -> bool:
        return not isinstance(node, ast.Constant) and self._word(node) == "$"

    def _word(self, node: ast.expr) -> str:
        """Return a node as a word of a command, with `$` for a value or computed text."""
        if self._name(node) == "sys.executable":
            return "python3"
        return self.stand_in.sub("$", str(node.value)) if isinstance(node, ast.Constant) else "$"


def _pastes(node: ast.AST) -> bool:
    match node:
        case ast.JoinedStr() | ast.BinOp() | ast.Call(func=ast.Attribute(attr="format" | "join" | "replace")):
            return True
    return False
