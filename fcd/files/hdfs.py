"""FCD reads and writes files on HDFS through a path that behaves like `pathlib.Path`."""

import errno
import io
import re
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from fcd.errors import FcdError

# The client's default of 15 attempts takes three minutes. FCD's services try again themselves.
_SETTINGS = {"dfs.client.failover.max.attempts": "3"}
_READ_BYTES = 2**20
_FILES_AT_ONCE = 16
_REMOTE_FAULT = re.compile(r'\w*RPCError\("([\w.$]+)", "(.*?)(?:"\))?$')


class Status(NamedTuple):
    st_size: int
    st_mtime_ns: int
    is_dir: bool


@dataclass(frozen=True)
class HdfsPath:
    """A path on HDFS has those methods of `Path` that FCD uses. Every fault is an OSError."""

    authority: str
    """This names the NameNode (`host:port`) or a name service; if empty, HADOOP_CONF_DIR does."""
    path: PurePosixPath

    @classmethod
    def of(cls, url: str) -> "HdfsPath":
        authority, _, path = url[len("hdfs://") :].partition("/")
        _file_system(authority)
        return cls(authority, PurePosixPath("/", path.lstrip("/")))

    def __str__(self) -> str:
        return f"hdfs://{self.authority}{self.path}"

    def __truediv__(self, relative: str) -> "HdfsPath":
        return replace(self, path=self.path / relative)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "HdfsPath":
        return replace(self, path=self.path.parent)

    def absolute(self) -> "HdfsPath":
        return self

    def stat(self) -> Status:
        with self._files() as files:
            facts = files.info(str(self.path))
        return Status(facts["size"], facts["modification_time"] * 10**6, facts["type"] != "file")

    def exists(self) -> bool:
        with suppress(FileNotFoundError):
            self.stat()
            return True
        return False

    def is_dir(self) -> bool:
        with suppress(FileNotFoundError):
            return self.stat().is_dir
        return False

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return not self.stat().is_dir
        return False

    def iterdir(self) -> list["HdfsPath"]:
        with self._files() as files:
            names = files.ls(str(self.path), detail=False)
        return [self / PurePosixPath(name).name for name in names]

    def mkdir(self, mode: int = 0o755) -> None:
        """Make the folder and its parents, unless they exist."""
        with self._files() as files:
            files.mkdir(str(self.path), permission=mode)

    def open(self, _mode: str = "rb") -> io.BufferedReader:
        """Open the file for reading. HDFS checks each block against its checksum."""
        with self._files() as files:
            return io.BufferedReader(_RawFile(self, files.open(str(self.path))), _READ_BYTES)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read(self.stat().st_size)

    def write_whole(self, content: bytes) -> None:
        """Write the file so that it appears whole or not at all."""
        partial = self.parent / f".partial-{uuid.uuid4().hex}"
        try:
            with self._files() as files:
                with files.open(str(partial.path), "wb") as file:
                    file.write(content)
                    file.hsync()
                files.mv(str(partial.path), str(self.path), overwrite=True)
        except BaseException:
            with suppress(OSError):
                partial.remove()
            raise

    def replace(self, target: "HdfsPath") -> None:
        with self._files() as files:
            files.mv(str(self.path), str(target.path), overwrite=True)

    def remove(self) -> None:
        """Remove the file, or the folder with all that is in it. It may be absent already."""
        with self._files() as files:
            files.rm(str(self.path), recursive=True)

    @contextmanager
    def _files(self) -> Iterator[Any]:
        try:
            yield _file_system(self.authority)
        except FileNotFoundError as error:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory") from error
        except (OSError, RuntimeError) as error:
            cause = str(error).replace("\\n", "\n").partition("\n")[0]
            if remote := _REMOTE_FAULT.match(cause):
                is_denied = remote[1].endswith("AccessControlException")
                raise OSError(errno.EACCES if is_denied else errno.EIO, remote[2]) from error
            if type(error) is OSError:
                cause = f"HDFS does not answer ({cause}); is it running at {self.authority}?"
            raise OSError(errno.EIO, cause) from error


class BackgroundWriter:
    """A background writer writes files in threads, since closing one takes half a second.

    When its block ends, all are written, or the first fault is raised.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_FILES_AT_ONCE)
        self._pending: deque[Future[None]] = deque()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Start with no pending files when this is sent to a Spark executor."""
        return BackgroundWriter, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_details: object) -> None:
        wait(self._pending)
        if kind is None:
            self.wait()

    def write(self, path: HdfsPath, content: bytes) -> None:
        self._pending.append(self._pool.submit(path.write_whole, content))
        self.wait(leaving=_FILES_AT_ONCE)

    def wait(self, leaving: int = 0) -> None:
        while len(self._pending) > leaving:
            self._pending.popleft().result()


class _RawFile(io.RawIOBase):
    def __init__(self, path: HdfsPath, file: Any) -> None:
        self._path, self._file = path, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._path._files():
            self._file.seek(offset, whence)
        return int(self._file.tell())

    def tell(self) -> int:
        return int(self._file.tell())

    def readinto(self, buffer: Any, /) -> int:
        with self._path._files():
            content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


@cache
def _file_system(authority: str) -> Any:
    try:
        from hdfs_native.fsspec import HdfsFileSystem
    except ImportError as error:
        raise FcdError("HDFS needs its client: pip install 'fcd-firewall[hdfs]'") from error

    class PlainPaths(HdfsFileSystem):
        @classmethod
        def _strip_protocol(cls, path: str) -> str:
            """Keep the path as it is. The client would take a `#` or `?` for part of a URL."""
            return path

    try:
        return PlainPaths(authority or None, None, **_SETTINGS)
    except (RuntimeError, ValueError) as error:
        advice = "write it as hdfs://host:port/path, or set HADOOP_CONF_DIR"
        raise FcdError(f"hdfs://{authority} is no HDFS that is known here; {advice}") from error
