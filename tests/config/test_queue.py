import subprocess
import sys

import redis
from django.conf import settings

from config.entry import ROOT

SEND = """
from config.entry import set_up
set_up("config.settings.lean")
from celery import current_app
current_app.send_task("nothing", [7], queue="unread")
"""


def test_any_process_sends_json_to_the_installations_redis_whatever_celerys_variables_say(installation):
    environment = installation.environment | {"CELERY_BROKER_URL": "memory://"}
    subprocess.run([sys.executable, "-c", SEND], env=environment, cwd=ROOT, check=True)
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        assert b'"content-type": "application/json"' in client.lpop("unread")
