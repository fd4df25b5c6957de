"""Hashes an input on the core that is idle while Python loads its libraries."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path

# Large reads, because each return to Python waits its turn behind the imports.
_CHUNK_BYTES = 2**23


class EarlyHash:
    def __init__(self, location: str) -> None:
        self._path = Path(location)
        self._found: tuple[str, tuple[int, int]] | None = None
        self._thread = threading.Thread(target=self._hash, daemon=True)
        self._thread.start()

    def result(self) -> str | None:
        """None unless the location is an ordinary file, and has not changed since."""
        self._thread.join()
        with suppress(OSError):
            if self._found and self._found[1] == self._stamp():
                return self._found[0]
        return None

    def _hash(self) -> None:
        with suppress(OSError):  # the reader says what is wrong with it
            if str(self._path) == "-" or not self._path.is_file():
                return
            stamp, sha256 = self._stamp(), hashlib.sha256()
            buffer = memoryview(bytearray(min(_CHUNK_BYTES, stamp[0] + 1)))
            with self._path.open("rb") as file:
                while size := file.readinto(buffer):
                    sha256.update(buffer[:size])
            self._found = sha256.hexdigest(), stamp

    def _stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns
