"""`fcd serve` runs every service in one process behind one port, or one service of the mesh."""

import gc
import logging
import socket
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI

from fcd.errors import FcdError, suggest
from fcd.option_values import SPARK, checked_engine
from fcd.parallel import joining_within
from fcd.spark.session import session
from fcd_110.service import service as fcd110
from fcd_120.stamps.service import service as fcd120
from fcd_130.service import MEASURER as MEASURER_130
from fcd_140.service import MEASURER as MEASURER_140
from fcd_app import lineage
from fcd_app.installation import blob_folder, cluster_of, manager_of, open_database
from fcd_app.server.api import create_api, create_worker_api
from fcd_app.server.connections import protocol_for
from fcd_app.server.crashes import CrashNotes
from fcd_app.server.logs import log_as_json
from fcd_app.server.memory import trimming_tasks
from fcd_app.settings import Settings
from fcd_manager.delivery import deadlines
from fcd_manager.feeds.notifier import Notifier
from fcd_manager.followers import jobs_of
from fcd_manager.manager import Manager
from fcd_manager.results.service import service as completion
from fcd_manager.tasks import tasks_of
from fcd_runtime.bus.embedded import EmbeddedBus
from fcd_runtime.bus.envelope import MANAGER, SERVICES
from fcd_runtime.bus.lanes import MEASURERS
from fcd_runtime.bus.service import Bus, PayloadStore, Service
from fcd_runtime.scheduler import Scheduler
from fcd_runtime.storage.blobs import Blobs

_SECONDS_TO_FINISH = 30

_log = logging.getLogger("fcd.server")


def serve(
    settings: Settings, host: str, port: int, only: str | None = None, engine: str | None = None
) -> None:
    """Run until Ctrl-C or a request to end, then finish the calls and the messages in hand."""
    if only not in (None, *SERVICES):
        raise FcdError(f"unknown service '{only}'{suggest(only or '', SERVICES)}")
    if only and not settings.kafka:
        raise FcdError("--only runs one service of a mesh; FCD_KAFKA names its brokers")
    if engine and checked_engine(engine) and only not in MEASURERS:
        raise FcdError("--engine is for --only measure130 or --only measure140")
    if engine == SPARK:
        session(settings.spark_master)
    log_as_json(settings.log_level)
    if not only:
        # A small message gives up the interpreter at each query, and could wait 5 ms for it again.
        sys.setswitchinterval(0.0002)
    with ExitStack() as running:
        listener = running.enter_context(_listen(host, port))
        blobs = Blobs(blob_folder(settings), is_in_use=True)
        notes = running.enter_context(CrashNotes(_folder_of_notes(settings, blobs)))
        scheduler = running.enter_context(Scheduler())
        scheduler.add([notes.task, *trimming_tasks()])
        bus, notifier = _bus(settings, blobs), Notifier()
        if only not in (None, MANAGER):
            workers = workers_of(PayloadStore(blobs), settings)
            bus.start(
                each for each in workers if each.name == only and engine in (None, each.engine)
            )
            running.callback(bus.stop)
            # Its store may be empty, since no manager need have run yet.
            api = create_worker_api([bus.is_ready], Blobs(blobs.root))
        else:
            database = running.enter_context(open_database(settings, create=True))
            manager = manager_of(settings, database, bus)
            workers = [] if only else workers_of(manager.store, settings)
            bus.start([*workers, completion(manager.logs)])
            running.callback(bus.stop)
            api = _start_manager(settings, manager, bus, scheduler, running)
            notifier = manager.logs.notifier
        scheduler.add(bus.tasks)

        config = uvicorn.Config(
            api,
            http=protocol_for(settings),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}"
        _log.info("serving", extra={"url": url})
        if only in (None, MANAGER) and (link := api.state.invitation.link(manager.database)):
            # Not in the log, which others may read.
            print(f"To create the admin, open {url}{link}", flush=True)
        gc.freeze()  # or a full collection would stop a call to walk all that is imported
        _Server(config, notifier, notes).run([listener])
        if settings.kafka:
            from fcd_runtime.bus.kafka.worker import SECONDS_TO_STOP

            with joining_within(SECONDS_TO_STOP):  # or each part would wait anew for a dead broker
                running.close()
    _log.info("stopped")


def workers_of(store: PayloadStore, settings: Settings) -> list[Service]:
    """Make every service but the manager."""
    workers = [fcd110(store), fcd120(store)]
    for measurer in (MEASURER_140, MEASURER_130):
        workers.append(measurer.local_service(store))
        workers.append(measurer.spark_service(store, settings.spark_master))
    return workers


def _start_manager(
    settings: Settings, manager: Manager, bus: Bus, scheduler: Scheduler, running: ExitStack
) -> FastAPI:
    """Start its work in the background, and return its routes."""
    deadlines.resume(manager.database)
    jobs, parts = jobs_of(manager, bus), [bus.is_ready]
    if manager.cluster:
        from fcd_manager.connectors.front_door.service import FrontDoor

        door = FrontDoor(manager.intake, manager.lease_seconds, manager.cluster)
        door.start()
        running.callback(door.stop)
        scheduler.add(door.tasks)
        jobs, parts = [*jobs, *door.jobs], [*parts, door.is_ready]
    scheduler.add(manager.logs.runner.start(jobs))
    running.callback(manager.logs.runner.stop)
    scheduler.add([*tasks_of(manager), *lineage.tasks_of(settings, manager)])
    running.callback(scheduler.stop)  # before all that its tasks use
    api = create_api(manager, [*parts, *lineage.open_topics(manager, running)], settings)
    api.state.deliveries = partial(lineage.deliveries, manager)
    return api


def _folder_of_notes(settings: Settings, blobs: Blobs) -> Path:
    """Choose the store in a mesh, since the copies of a service may share no other folder."""
    if settings.kafka and isinstance(blobs.root, Path):
        return blobs.root / ".attempts"
    return settings.home.absolute() / "attempts"


def _bus(settings: Settings, blobs: Blobs) -> Bus:
    cluster = cluster_of(settings)
    if cluster is None:
        return EmbeddedBus(blobs)
    from fcd_runtime.bus.kafka import KafkaBus

    return KafkaBus(cluster, blobs)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, notifier: Notifier, notes: CrashNotes) -> None:
        super().__init__(config)
        self._notifier, self._notes = notifier, notes

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Ask the server to stop. Uvicorn would raise the signal again before the bus has."""
        self.force_exit = self.should_exit
        self.should_exit = self._notifier.is_closed = True
        self._notes.withdraw()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise FcdError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
