"""A real Apache Kafka broker runs on loopback."""

import base64
import secrets
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from deploy.java import JavaServer, free_ports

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
group.min.session.timeout.ms=1000
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.min.isr=1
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


class Broker(JavaServer):
    """A broker is one Kafka node in KRaft mode.

    With `users`, clients sign in by SCRAM, and all but `admin` need ACLs.
    """

    def __init__(self, folder: Path, users: Sequence[str] = ()) -> None:
        super().__init__("kafka", folder, heap="768m")
        self._passwords = {user: secrets.token_hex() for user in ("admin", *users) if users}
        port, controller_port = free_ports(2)
        self.address = f"127.0.0.1:{port}"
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
        self._prepare("kafka.tools.StorageTool", "format", *options)

    def options_of(self, user: str) -> dict[str, str]:
        """Give librdkafka's settings for signing in."""
        if not self._passwords:
            return {}
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": user,
            "sasl.password": self._passwords[user],
        }

    def start(self) -> None:
        self.processes = [self._launch("kafka.Kafka", "server.properties")]
        settings = {"bootstrap.servers": self.address, "log_level": 0, **self.options_of("admin")}
        admin = AdminClient(settings)

        def answers() -> bool:
            with suppress(KafkaException):
                return bool(admin.list_topics(timeout=1).brokers)
            return False

        self._wait_until(answers)
