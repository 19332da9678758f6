"""The `tierflow` command."""

import ast
import gc
import os
import sys
from importlib import import_module
from pathlib import Path

from config import VERSION
from workspaces.errors import Refusal, suggestion

ROOT = Path(__file__).resolve().parent.parent
# -P keeps the current folder, with its unrelated tasks.py or config/, off the path.
PROGRAM = [
    sys.executable,
    "-P",
    "-c",
    f"import sys; sys.path.insert(0, {str(ROOT)!r}); from config.entry import main; main()",
]
# These render pages, or work on every app's tables. The others start sooner without the web's apps.
FULL_COMMANDS = {"start", "web", "worker", "scheduler", "restore"}
# Python's own 700 has it search for garbage hundreds of times while a command imports what it needs.
COLLECT_AFTER_OBJECTS = 20_000


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    try:
        if name == "--version":
            print(f"tierflow {VERSION}")
        elif name in ("-h", "--help", "help"):
            print(overview())
        else:
            run(name, sys.argv[2:])
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)


def manage() -> None:
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    guard_server_command()
    execute_from_command_line()


def run(name: str, arguments: list[str]) -> None:
    modules = command_modules()
    if name not in modules:
        raise Refusal(f"There is no command {name}.{suggestion(name, modules)} `tierflow --help` lists them.")
    set_up("config.settings" if name in FULL_COMMANDS else "config.settings.lean")
    guard_server_command()
    command = import_module(modules[name]).Command()
    command.run_from_argv(["tierflow", name, *arguments])


def guard_server_command() -> None:
    """These run for long, so the installation may be upgraded under them."""
    if sys.argv[1:2] in (["worker"], ["web"], ["scheduler"]):
        from config import stamp

        stamp.stop_when_it_differs()


def set_up(settings_module: str) -> None:
    # What set-up creates lives as long as the process, so collecting it is wasted time, now and at exit.
    gc.disable()
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = settings_module
    django.setup()
    gc.freeze()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    gc.enable()


def command_files() -> list[Path]:
    return sorted(ROOT.glob("*/management/commands/[!_]*.py"), key=lambda path: path.stem)


def command_modules() -> dict[str, str]:
    return {path.stem: ".".join([*path.parts[-4:-1], path.stem]) for path in command_files()}


def overview() -> str:
    lines = [f"  {path.stem:<10} {ast.get_docstring(ast.parse(path.read_bytes()))}" for path in command_files()]
    return "\n".join(["usage: tierflow COMMAND [options]", "", *lines, "", "`tierflow COMMAND --help` explains one."])
