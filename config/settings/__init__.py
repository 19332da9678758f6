"""Settings, from TIERFLOW_* variables and the home. docs/settings.md lists them."""

from config.settings.accounts import *
from config.settings.apps import *
from config.settings.hosts import *
from config.settings.installation import *
from config.settings.logs import *
from config.settings.mail import *
from config.settings.servers import *
from config.settings.web import *
