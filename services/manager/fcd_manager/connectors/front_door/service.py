"""The front door's parts are put together here: a consumer, two followers and periodic tasks."""

import threading
from functools import cache, partial

from confluent_kafka import KafkaException

from fcd.errors import FcdError
from fcd.parallel import join_all
from fcd_manager.connectors.front_door.announcer import Announcer
from fcd_manager.connectors.front_door.applications import KafkaApplications
from fcd_manager.connectors.front_door.inbound import Inbound
from fcd_manager.connectors.front_door.uploads import remove_abandoned
from fcd_manager.connectors.front_door.wake_ups import WakeUps
from fcd_manager.dead_letters.refused_records import HandledLetters
from fcd_manager.feeds.notifier import SECONDS_BETWEEN_LOOKS
from fcd_manager.submissions.intake import Intake
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.dead_letters import note_passed
from fcd_runtime.bus.kafka.worker import SECONDS_TO_STOP, Worker
from fcd_runtime.outages import OUTAGES
from fcd_runtime.periodic_tasks import PeriodicTask


class FrontDoor:
    """The front door needs its `jobs` given to the runner, and its `tasks` to the scheduler."""

    def __init__(self, intake: Intake, lease_seconds: float, cluster: Cluster) -> None:
        database, self._stopping = intake.database, threading.Event()
        applications, wake_ups = KafkaApplications(database, cluster), WakeUps(database, cluster)
        inbound = Inbound(intake, lease_seconds, cluster, applications, wake_ups)
        self._worker = Worker(inbound, cluster, self._stopping)
        self.jobs = Announcer(intake.logs, cluster, applications).jobs()
        outages = (*OUTAGES, KafkaException, FcdError)
        task = partial(PeriodicTask, is_counted=False, outages=outages, seconds_after_an_outage=2)
        # The cache ends this task's work with its first success.
        note_old_letters = cache(partial(note_passed, cluster, HandledLetters(database)))
        self.tasks = [
            task("Kafka applications", 0.5, applications.look),
            task("their topics", 5, partial(applications.look, restore_topics=True)),
            task("abandoned uploads", 5, partial(remove_abandoned, intake.store)),
            task("wake-ups", SECONDS_BETWEEN_LOOKS, wake_ups.send_due),
            task("earlier dead letters", 2, note_old_letters),
        ]

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        self._stopping.set()
        join_all([self._worker], SECONDS_TO_STOP)

    def is_ready(self) -> bool:
        return self._worker.is_ready()
