"""The `tierflow` command."""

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
LEAN_COMMANDS = {
    *("run", "status", "resume", "cancel", "backfill", "plan", "publish"),
    *("import", "export", "load", "upload", "dump", "query"),
}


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
    set_up("config.settings.lean" if name in LEAN_COMMANDS else "config.settings")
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
    gc.enable()


def command_modules() -> dict[str, str]:
    return {
        path.stem: f"{app}.management.commands.{path.stem}"
        for app in ("workspaces", "variables", "tasks", "config")
        for path in (ROOT / app / "management" / "commands").glob("[!_]*.py")
    }


def overview() -> str:
    set_up("config.settings")
    lines = [f"  {name:<10} {import_module(module).Command.help}" for name, module in sorted(command_modules().items())]
    return "\n".join(["usage: tierflow COMMAND [options]", "", *lines, "", "`tierflow COMMAND --help` explains one."])
