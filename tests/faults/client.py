"""A process that answers `Site.ask` with the functions that commands and pages call."""

import json
import sys

from config.entry import set_up


def main():
    set_up("config.settings.lean")
    from django.db import connection

    from tasks.models import Dtp, Run
    from tasks.runs.launching import Launch, launch
    from tasks.runs.report import run_report
    from tasks.workspace_file.importing import import_workspace
    from workspaces.models import User

    def launch_run(workspace, code, parameters):
        dtp = Dtp.objects.get(workspace__code=workspace, code=code)
        return launch(User.system(), dtp, Launch(parameters=parameters)).pk

    actions = {
        "import": lambda text: import_workspace(User.system(), text).workspace.code,
        "launch": launch_run,
        "report": lambda run: run_report(User.system(), Run.objects.get(pk=run)),
    }
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        if not connection.is_usable():
            connection.close()
        print(json.dumps(actions[action](*arguments)), flush=True)
