"""Is `fcd` or `python` on the examples' PATH, and has the launcher run the real one."""

import json
import os
import signal
import socket
import sys


def main(address, program, *arguments):
    call = {"program": program, "arguments": arguments, "folder": os.getcwd()}  # noqa: PTH109
    call["environment"] = dict(os.environ)
    with socket.socket(socket.AF_UNIX) as launcher:
        launcher.connect(address)
        socket.send_fds(launcher, [b"."], [0, 1, 2])
        launcher.sendall(json.dumps(call).encode() + b"\n")
        replies = launcher.makefile()
        pid = int(replies.readline())
        signal.signal(signal.SIGTERM, lambda number, _frame: os.kill(pid, number))
        sys.exit(int(replies.readline()))


if __name__ == "__main__":
    main(*sys.argv[1:])
