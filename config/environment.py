"""Reading TIERFLOW_* variables."""

import os

from workspaces.errors import Refusal


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"TIERFLOW_{name}") or default


def home() -> str:
    default = "/var/lib/tierflow" if os.geteuid() == 0 else "~/.local/share/tierflow"
    return os.path.expanduser(text("HOME", default))  # noqa: PTH111 (pathlib is slow to import)


def items(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def number(name: str, default: int, least: int = 1, most: int = 1_000_000) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and least <= int(value) <= most):
        raise Refusal(f"TIERFLOW_{name} is {value!r}. Set it to a whole number from {least} to {most}.")
    return int(value)


def switch(name: str, default: bool = False) -> bool:
    value = text(name, str(default))
    if value.lower() in ("1", "true", "yes", "on"):
        return True
    if value.lower() in ("0", "false", "no", "off"):
        return False
    raise Refusal(f"TIERFLOW_{name} is {value!r}. Set it to 1 or 0.")
