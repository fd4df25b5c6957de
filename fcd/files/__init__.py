"""A location is a path on this machine or on HDFS, or the URL of a database."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from fcd.errors import FcdError

if TYPE_CHECKING:
    from fcd.files.hdfs import HdfsPath

AnyPath: TypeAlias = Union[Path, "HdfsPath"]  # HDFS's client is loaded only on use

_URL = re.compile(r"[a-z][a-z0-9_+]+://", re.IGNORECASE)
_OTHER_URL = re.compile(r"hdfs:|(?!file:)[a-z][a-z0-9+]+://", re.IGNORECASE)


def is_hdfs(location: object) -> bool:
    return str(location).lower().startswith("hdfs://")


def is_database(location: str) -> bool:
    return bool(_URL.match(location)) and not (is_hdfs(location) or location.startswith("file://"))


def path_of(location: str | Path) -> AnyPath:
    if not is_hdfs(location):
        if _OTHER_URL.match(str(location)):
            raise FcdError(f"'{location}' is neither a path nor like hdfs://host:port/path")
        return Path(str(location).removeprefix("file://"))
    from fcd.files.hdfs import HdfsPath

    return HdfsPath.of(str(location))
