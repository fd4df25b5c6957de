"""A real Kafka broker: from its jars, or else in a container."""

import shutil
from contextlib import contextmanager, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from deploy.kafka import Broker
from tests.support import quick
from tests.support.compose import COMPOSE
from tests.support.programs import free_port, program, wait_until


class ContainerBroker:
    """Compose's broker, on a port that stays the same across restarts."""

    def __init__(self):
        from testcontainers.core.container import DockerContainer

        kafka, port = COMPOSE["services"]["kafka"], free_port()
        self.address = f"127.0.0.1:{port}"
        advertised = f"INSIDE://127.0.0.1:19092,HOST://{self.address}"
        variables = {name: str(value) for name, value in kafka["environment"].items()}
        variables["KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS"] = "1000"
        self.container = DockerContainer(kafka["image"])
        self.container.with_envs(**variables | {"KAFKA_ADVERTISED_LISTENERS": advertised})
        self.container.with_bind_ports(9092, ("127.0.0.1", port))

    def start(self):
        self.container.get_wrapped_container().start()
        wait_until(self._answers, "the broker", 120)

    def stop(self):
        self.container.get_wrapped_container().stop()

    def kill(self):
        self.container.get_wrapped_container().kill()

    def _answers(self):
        with suppress(KafkaException):
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return admin.list_topics(timeout=1).brokers


@contextmanager
def running(folder):
    quick.skip_if_on()
    if (shutil.which("java") and shutil.which("mvn")) or not _docker_runs():
        with launched(folder) as broker:
            yield broker
        return
    broker = ContainerBroker()
    with broker.container:
        broker.start()
        yield broker


@contextmanager
def launched(folder, users=()):
    quick.skip_if_on()
    program("java")
    program("mvn")
    broker = Broker(folder, users)
    broker.start()
    try:
        yield broker
    finally:
        broker.kill()


def _docker_runs():
    import docker

    with suppress(docker.errors.DockerException):
        return docker.from_env().ping()
