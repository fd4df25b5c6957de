"""A real HDFS NameNode and DataNode run on loopback."""

from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from deploy.java import JavaServer, free_ports
from fcd.files.hdfs import HdfsPath

_CLASSES = "org.apache.hadoop.hdfs.server"
_ADDRESSES = (
    "dfs.namenode.rpc-address",
    "dfs.namenode.http-address",
    "dfs.datanode.address",
    "dfs.datanode.ipc.address",
    "dfs.datanode.http.address",
)
_LOGGING = """\
log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""


class Hdfs(JavaServer):
    def __init__(self, folder: Path) -> None:
        super().__init__("hdfs", folder, heap="512m")
        addresses = [f"127.0.0.1:{port}" for port in free_ports(len(_ADDRESSES))]
        self.url = f"hdfs://{addresses[0]}"
        settings = {
            **dict(zip(_ADDRESSES, addresses, strict=True)),
            "fs.defaultFS": self.url,
            "hadoop.tmp.dir": str(folder.absolute() / "data"),
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.replication": "1",
            "dfs.namenode.safemode.extension": "0",
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
        }
        properties = "".join(
            f"<property><name>{name}</name><value>{escape(value)}</value></property>\n"
            for name, value in settings.items()
        )
        (folder / "hdfs-site.xml").write_text(f"<configuration>\n{properties}</configuration>\n")
        (folder / "log4j.properties").write_text(_LOGGING)
        for name in ("hdfs", "datanode", "static"):  # the nodes insist on folders for their pages
            (folder / "webapps" / name).mkdir(parents=True)
        self._prepare(f"{_CLASSES}.namenode.NameNode", "-format", "-nonInteractive")

    def start(self) -> None:
        nodes = ("namenode.NameNode", "datanode.DataNode")
        self.processes = [self._launch(f"{_CLASSES}.{node}") for node in nodes]
        self._wait_until(self._takes_a_write)

    def _takes_a_write(self) -> bool:
        with suppress(OSError):
            probe = HdfsPath.of(f"{self.url}/.ready")
            probe.write_whole(b"ready")
            probe.remove()
            return True
        return False
