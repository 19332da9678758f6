import os

import pytest


def lacking(reason):
    """Skip a test that cannot run on this machine. In CI it fails, as a skip there would go unnoticed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
