"""The Kafka front door: each application writes to its inbound topic and reads its outbound one."""

import threading

from fcd.parallel import join_all
from fcd_manager.connectors.front_door.announcer import Announcer
from fcd_manager.connectors.front_door.applications import KafkaApplications
from fcd_manager.connectors.front_door.inbound import Inbound
from fcd_manager.connectors.front_door.wake_ups import WakeUps
from fcd_manager.submissions.intake import Intake
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.worker import SECONDS_TO_STOP, Worker


class FrontDoor:
    def __init__(self, intake: Intake, lease_seconds: float, cluster: Cluster) -> None:
        self._stopping = stopping = threading.Event()
        keeper = KafkaApplications(intake.logs.database, intake.logs.store, cluster, stopping)
        wake_ups = WakeUps(intake.logs.database, cluster, stopping)
        self._worker = Worker(
            Inbound(intake, lease_seconds, cluster, keeper, wake_ups), cluster, stopping
        )
        self._threads = [keeper, wake_ups, self._worker]
        self.jobs = Announcer(intake.logs, cluster, keeper).jobs()

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        join_all(self._threads, SECONDS_TO_STOP)

    def is_ready(self) -> bool:
        return not self._worker.is_stuck and all(thread.is_alive() for thread in self._threads)
