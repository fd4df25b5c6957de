"""The examples, as `make demo` runs them."""

import os
import subprocess
from pathlib import Path

from tests.support.programs import FCD, ROOT


def test_the_demo(tmp_path):
    environment = os.environ | {"PATH": f"{Path(FCD).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [ROOT / "examples" / "demo.sh", tmp_path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    for words in (
        "22 of 30 records passed",
        "asks for CodProyect, N°Errors, DateInit, DateEnd, CodProyectManager",
        "passed, 100% complete: {'Project': '2'",
        "quarantined, 30% complete",
        "S1021 is held back: country.source",
        "payments: 22 of 30 suppliers from erp",
    ):
        assert words in done.stdout
