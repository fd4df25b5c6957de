"""launcher.py FILE COMMAND...: run it, and write its seconds, peak memory and status to the file.

A process's peak starts from its parent's, so the parent must be as small as this one.
"""

import os
import sys
import time
from pathlib import Path

figures, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - started
mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
Path(figures).write_text(f"{seconds} {mebibytes} {os.waitstatus_to_exitcode(status)}")
