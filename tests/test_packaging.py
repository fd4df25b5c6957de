"""The wheel holds all that the command needs."""

import json
import os
import subprocess
import sys
import zipfile

from tests.support.programs import ROOT


def test_the_command_runs_from_the_wheel_alone(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "m.xml").write_text('<md><head><type-message type="FCD.RES"/></head><data/></md>')
    # Without `site`, the editable install's path file is not read, so only the wheel is seen.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(["site", *libraries])}
    command = [sys.executable, "-S", "-m", "fcd_app", "check", "m.xml", "--out", "out", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "report.html" in json.loads(done.stdout)["files"]
