"""Running a command in this process."""

import ast
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path

from config import VERSION, throwaway
from workspaces.errors import Refusal, suggestion
from workspaces.management.process import REFUSED, unix_process
from workspaces.utilities.stack_room import call_with_room

ROOT = Path(__file__).resolve().parent.parent


def program_of(module: str) -> list[str]:
    """Return the command line that calls this module's `main`."""
    # -P keeps the current folder, with its unrelated tasks.py or config/, off the path.
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from {module} import main; main()"
    return [sys.executable, "-P", "-c", code]


PROGRAM = program_of("config.client")
LEAN_SETTINGS = "config.settings.lean"
# Servers and `restore` need all settings. The other commands start sooner without the web's apps.
FULL_COMMANDS = {"start", "web", "worker", "jobs", "scheduler", "restore"}
# With Python's default of 700, garbage is collected hundreds of times during a command's imports.
COLLECT_AFTER_OBJECTS = 20_000


@contextmanager
def command_process() -> Iterator[None]:
    """Run a command as a Unix tool, and report a refusal that comes before the command can do so itself."""
    with unix_process():
        try:
            yield
        except Refusal as refusal:
            if "--json" in sys.argv:
                print(json.dumps({"error": str(refusal)}))
            else:
                print(refusal, file=sys.stderr)
            sys.exit(REFUSED)


@command_process()
def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name == "--version":
        print(f"tierflow {VERSION}")
    elif name in ("-h", "--help", "help"):
        print(overview())
    else:
        call_with_room(run, name, sys.argv[2:])


@command_process()
def continue_with(successor: list[str]) -> None:
    """Go on here, after the command server has stopped in the middle of a command."""
    if not successor:
        raise Refusal("The installation stopped during this command. Check whether it took effect, and try again.")
    run(successor[0], successor[1:])


@command_process()
def manage() -> None:
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    guard_server_command()
    with home_for("".join(sys.argv[1:2])):
        execute_from_command_line()


def run(name: str, arguments: list[str]) -> None:
    modules = command_modules()
    if name not in modules:
        raise Refusal(f"There is no command {name}.{suggestion(name, modules)} `tierflow --help` lists them.")
    with home_for(name):
        set_up("config.settings" if name in FULL_COMMANDS else LEAN_SETTINGS)
        guard_server_command()
        command = import_module(modules[name]).Command()
        command.run_from_argv(["tierflow", name, *arguments])


def home_for(command: str) -> AbstractContextManager[None]:
    return throwaway.throwaway_home() if command == "test" else nullcontext()


def guard_server_command() -> None:
    """Make a server command stop if the installation is upgraded while it runs."""
    if sys.argv[1:2] in (["worker"], ["web"], ["scheduler"], ["jobs"]):
        from config import stamp

        stamp.stop_when_it_differs()


def set_up(settings_module: str) -> None:
    # Objects from the set-up live as long as the process, so collecting them wastes time, now and at exit.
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
