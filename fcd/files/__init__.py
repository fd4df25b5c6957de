"""Files on this machine and on HDFS."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

if TYPE_CHECKING:
    from fcd.files.hdfs import HdfsPath

AnyPath: TypeAlias = Union[Path, "HdfsPath"]  # HDFS's client is loaded only on use


def is_hdfs(location: object) -> bool:
    return str(location).lower().startswith("hdfs://")


def path_of(location: str | Path) -> AnyPath:
    if not is_hdfs(location):
        return Path(location)
    from fcd.files.hdfs import HdfsPath

    return HdfsPath.of(str(location))
