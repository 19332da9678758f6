"""The options that say what to run."""

from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from tasks.models import Dtp
from variables.dates import RunTimes
from workspaces.errors import NotFound, Refusal, suggestion
from workspaces.management.base import parse_date_option, workspace_of
from workspaces.models import User
from workspaces.permissions import Action


def add_dtp(parser: ArgumentParser) -> None:
    parser.add_argument("workspace")
    parser.add_argument("dtp")


def add_choices(parser: ArgumentParser) -> None:
    parser.add_argument("--param", action="append", default=[], metavar="NAME=VALUE", help="set a DTP parameter")
    parser.add_argument("--only", action="append", default=[], metavar="CODE", help="run this activity alone")
    parser.add_argument("--force", action="store_true", help="reuse no earlier result")


def add_times(parser: ArgumentParser) -> None:
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--date", metavar="DAY", help="the business date, such as 2026-03-31")
    when.add_argument("--at", metavar="TIME", help="the scheduled time, in the workspace's zone (default: now)")


def dtp_of(options: dict[str, Any], actor: User) -> Dtp:
    workspace = workspace_of(options, actor)
    try:
        dtp = Dtp.objects.filter(workspace=workspace).get_permitted(actor, Action.VIEW, code=options["dtp"])
    except NotFound as missing:
        raise NotFound(
            f"{missing}{suggestion(options['dtp'], workspace.dtps.values_list('code', flat=True))}"
        ) from None
    dtp.workspace = workspace
    return dtp


def parameters_of(options: dict[str, Any]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for written in options["param"]:
        name, equals, value = written.partition("=")
        if not equals or name in parameters:
            raise Refusal(f"Write --param {name}=VALUE, once for each parameter.")
        parameters[name] = value
    return parameters


def times_of(options: dict[str, Any], zone: str) -> RunTimes | None:
    if options["date"]:
        return RunTimes.for_business_date(parse_date_option("--date", options["date"]), zone)
    if not options["at"]:
        return None
    try:
        return RunTimes.at(datetime.fromisoformat(options["at"]), zone)
    except ValueError:
        raise Refusal(f"--at {options['at']} is not a time. Write it as 2026-03-31T02:30.") from None
