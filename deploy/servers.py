"""servers.py start|stop: a real Apache Kafka broker on loopback, without Docker.

It needs Java 17 or later, and Maven once to fetch the jars. The tests use it too.
"""

import base64
import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

ROOT = Path(__file__).resolve().parents[1]
POM = ROOT / "deploy" / "kafka" / "pom.xml"
STATE = ROOT / ".servers"

PROPERTIES = """\
process.roles=broker,controller
node.id=1
listeners={protocol}://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
controller.quorum.bootstrap.servers=127.0.0.1:{controller_port}
inter.broker.listener.name={protocol}
listener.security.protocol.map={protocol}:{protocol},CONTROLLER:PLAINTEXT
log.dirs=data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
share.coordinator.state.topic.replication.factor=1
log.cleaner.dedupe.buffer.size=8388608
"""
# The controller's listener is the node's own, and has nobody to sign in.
SCRAM_AND_ACLS = """\
sasl.enabled.mechanisms=SCRAM-SHA-512
sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512
listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required \
username="admin" password="{password}";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:admin;User:ANONYMOUS
"""


def jars() -> Path:
    """Fetched once for each version of the pom. The folder appears whole or not at all."""
    folder = ROOT / "build" / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            fetched = Path(scratch) / "jars"
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetched}"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", POM, *goal], check=True)
            if not folder.exists():  # another process may have been quicker
                fetched.rename(folder)
    return folder


def free_ports(count: int) -> list[int]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


class Broker:
    """One node in KRaft mode, with all its files in a folder.

    With `users`, clients sign in by SCRAM, and all but `admin` need ACLs.
    """

    def __init__(self, folder: Path, users: Sequence[str] = ()) -> None:
        self.folder = folder
        self._passwords = {user: secrets.token_hex() for user in ("admin", *users) if users}
        port, controller_port = free_ports(2)
        self.address = f"127.0.0.1:{port}"
        self._java = ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}/*"]
        protocol = "SASL_PLAINTEXT" if users else "PLAINTEXT"
        properties = PROPERTIES.format(
            protocol=protocol, port=port, controller_port=controller_port
        )
        if users:
            properties += SCRAM_AND_ACLS.format(password=self._passwords["admin"])
        (folder / "server.properties").write_text(properties)
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = ["--standalone", f"--cluster-id={cluster}", "--config", "server.properties"]
        for user, password in self._passwords.items():
            options += ["--add-scram", f"SCRAM-SHA-512=[name={user},password={password}]"]
        if self._launch("kafka.tools.StorageTool", "format", *options).wait():
            raise RuntimeError(f"Kafka's storage could not be formatted:\n{self._log()}")

    def options_of(self, user: str) -> dict[str, str]:
        """librdkafka's settings for signing in."""
        if not self._passwords:
            return {}
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": user,
            "sasl.password": self._passwords[user],
        }

    def start(self) -> None:
        self.process = self._launch("kafka.Kafka", "server.properties")
        admin = AdminClient(
            {"bootstrap.servers": self.address, "log_level": 0, **self.options_of("admin")}
        )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(KafkaException):
                if admin.list_topics(timeout=1).brokers:
                    return
        self.stop()
        raise RuntimeError(f"Kafka did not start:\n{self._log()}")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def _launch(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [*self._java, *arguments],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _log(self) -> str:
        return (self.folder / "log").read_text()[-3000:]


def running_broker() -> int | None:
    """Its process id, unless that has ended or now belongs to another program."""
    with suppress(FileNotFoundError):
        pid = (STATE / "kafka.pid").read_text()
        listed = subprocess.run(
            ["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True
        )
        if "kafka.Kafka" in listed.stdout and str(ROOT) in listed.stdout:
            return int(pid)
    return None


def start() -> None:
    if absent := [name for name in ("java", "mvn") if not shutil.which(name)]:
        sys.exit(f"{absent[0]} is not installed; on Debian: apt install default-jre-headless maven")
    if running_broker() is None:
        stop()
        (STATE / "kafka").mkdir(parents=True)
        broker = Broker(STATE / "kafka")
        broker.start()
        (STATE / "kafka.pid").write_text(str(broker.process.pid))
        (STATE / "env").write_text(f"FCD_KAFKA={broker.address}\n")
    print((STATE / "env").read_text(), end="")


def stop() -> None:
    if pid := running_broker():
        os.kill(pid, signal.SIGKILL)  # its data goes with it
        while running_broker():
            time.sleep(0.1)
    shutil.rmtree(STATE, ignore_errors=True)


if __name__ == "__main__":
    {"start": start, "stop": stop}[sys.argv[1]]()
