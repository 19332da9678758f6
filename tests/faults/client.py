"""A process that answers `Site.ask` with the functions that commands and pages call."""

import json
import sys
from datetime import date

from config.entry import set_up


def main():
    set_up("config.settings.lean")
    from django.db import connection

    from tasks.models import Dtp, Run
    from tasks.production.backfills import BackfillRequest, start_backfill
    from tasks.runs.launching import Launch, launch
    from tasks.runs.report import run_report
    from tasks.workspace_file.importing import import_workspace
    from workspaces.models import Connection, User, Workspace
    from workspaces.sources.connections import configure, save_connection

    def dtp_of(workspace, code):
        return Dtp.objects.get(workspace__code=workspace, code=code)

    def launch_run(workspace, code, parameters, trigger=Run.Trigger.MANUAL):
        return launch(
            User.system(), dtp_of(workspace, code), Launch(parameters=parameters, trigger=trigger, force=True)
        ).pk

    def backfill(workspace, code, parameters, *days):
        request = BackfillRequest(*map(date.fromisoformat, days), every="day", parameters=parameters, force=True)
        return start_backfill(User.system(), dtp_of(workspace, code), request).pk

    def connect(workspace, folder, purpose="landing"):
        connection = Connection(name=f"{purpose}_{workspace}")
        configure(connection, "file", {"folder": folder, "quiet_seconds": "0"})
        save_connection(User.system(), connection, None, Workspace.objects.filter(code=workspace))

    actions = {
        "connect": connect,
        "import": lambda text: import_workspace(User.system(), text).workspace.code,
        "launch": launch_run,
        "backfill": backfill,
        "report": lambda run: run_report(User.system(), Run.objects.get(pk=run)),
    }
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        if not connection.is_usable():
            connection.close()
        print(json.dumps(actions[action](*arguments)), flush=True)
