"""Settings that point the test process at the session's installation, which starts when a test first asks for it."""

import os

from tests.installation import SESSION

for name in [name for name in os.environ if name.startswith("TIERFLOW_")]:
    del os.environ[name]
os.environ.update(SESSION.variables)
# Playwright's synchronous API keeps an event loop running in this thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"

from config.home import Home
from config.settings import *

# The session's installation must start with the keys that these settings have.
Home(SESSION.home).create()
HOME_PROBLEM = ""

# Otherwise each test client would index every static file. The installations' web servers keep the real setting.
WHITENOISE_AUTOREFRESH = True
