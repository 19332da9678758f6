"""Settings for commands that render no page. Leaving the web's apps out makes them start sooner."""

from config.settings import *
from config.settings.apps import CORE_APPS

INSTALLED_APPS = CORE_APPS
LOGGING = {**LOGGING, "loggers": {}}
AUTHENTICATION_BACKENDS = [backend for backend in AUTHENTICATION_BACKENDS if not backend.startswith("allauth.")]
