"""The wheel holds all that the command needs."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from fcd import __version__
from tests.support.programs import ROOT


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as built:
        yield built


@pytest.mark.slow
def test_no_template_schema_or_migration_is_left_out(wheel):
    """The build leaves out, in silence, whatever a line of .gitignore matches."""
    wanted = set()
    for marker in ("*/py.typed", "*/fcd_*/py.typed", "services/*/*/py.typed"):
        for package in (each.parent for each in ROOT.glob(marker)):
            files = (each for each in package.rglob("*") if each.is_file())
            wanted |= {file.relative_to(package.parent).as_posix() for file in files}
    wanted = {name for name in wanted if "__pycache__" not in name and "/." not in name}
    assert {"fcd/messages/md-1.xsd", "fcd_app/migrations/script.py.mako"} <= wanted
    assert wanted - set(wheel.namelist()) == set()


def test_the_deployment_page_names_this_wheel(wheel):
    page = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
    assert Path(wheel.filename).name in page.replace("$version", __version__)
    assert f"version={__version__}\n" in page


@pytest.mark.slow
def test_the_command_runs_from_the_wheel_alone(wheel, tmp_path):
    wheel.extractall(tmp_path / "site")
    (tmp_path / "m.xml").write_text('<md><head><type-message type="FCD.RES"/></head><data/></md>')
    # Without `site`, the editable install's path file is not read, so only the wheel is seen.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(["site", *libraries])}
    command = [sys.executable, "-S", "-m", "fcd_app", "check", "m.xml", "--out", "out", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "report.html" in json.loads(done.stdout)["files"]
