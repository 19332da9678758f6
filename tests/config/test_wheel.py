"""Both ways to install give a `tierflow` that runs the demo from a folder with unrelated modules."""

import re
import subprocess
import sys
import urllib.request
import venv

import pytest

from config.entry import ROOT
from tests.installation import Installation

pytestmark = pytest.mark.wheel


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder)
    return folder / "bin"


@pytest.fixture(params=["wheel", "git"])
def source(request, tmp_path):
    if request.param == "git":
        return f"git+{ROOT.as_uri()}"
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    return next(tmp_path.glob("tierflow-*.whl"))


def test_the_installed_package_runs_the_demo(programs, source, tmp_path):
    pip("--python", programs / "python", "uninstall", "--yes", "tierflow")
    pip("--python", programs / "python", "install", "--constraint", ROOT / "requirements.txt", source)
    for name in ("config", "tasks", "variables", "workspaces"):
        assert subprocess.run([programs / "python", "-I", "-c", f"import {name}"], capture_output=True).returncode
        (tmp_path / f"{name}.py").write_text("raise SystemExit('an unrelated module ran')")

    tierflow = Installation("--demo", program=[programs / "tierflow"])
    tierflow.start(cwd=tmp_path)
    try:
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assets = re.findall(r'"(/static/[^"]+)"', fetch(tierflow.url).read().decode())
        assert any(".css" in asset for asset in assets)
        assert all(fetch(tierflow.url + asset).read() for asset in assets)
        result = tierflow.cli("run", "finance", "monthly_close", cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr
    finally:
        tierflow.remove()
