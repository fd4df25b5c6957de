"""`fcd serve`: every service in one process, behind one port."""

import logging
import socket
import sys
from contextlib import ExitStack
from types import FrameType

import uvicorn

from fcd.bus.embedded import EmbeddedBus
from fcd.errors import FcdError
from fcd_110.service import service as fcd110
from fcd_120.service import service as fcd120
from fcd_130.service import service as measure130
from fcd_140.service import service as measure140
from fcd_app.installation import manager_of, open_database
from fcd_app.server.api import create_api
from fcd_app.server.logs import log_as_json
from fcd_app.settings import Settings
from fcd_manager.bell import Bell
from fcd_manager.completion import service as completion
from fcd_manager.deadlines import Watch

_SECONDS_TO_FINISH = 30

_log = logging.getLogger("fcd.server")


def serve(settings: Settings, host: str, port: int) -> None:
    """Run until Ctrl-C or a request to end, then finish the calls and the messages in hand."""
    log_as_json(settings.log_level)
    # A small message changes threads several times; each could wait 5 ms for the interpreter.
    sys.setswitchinterval(0.001)
    with ExitStack() as running:
        listener = running.enter_context(_listen(host, port))
        bus = EmbeddedBus()
        manager = manager_of(settings, running.enter_context(open_database(settings)), bus)
        workers = [each(manager.workshop) for each in (fcd110, measure140, measure130, fcd120)]
        bus.start([*workers, completion(manager)])
        running.callback(bus.stop)
        watch = Watch(manager, bus)
        watch.start()
        running.callback(watch.stop)

        config = uvicorn.Config(
            create_api(manager, settings),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        address = f"[{host}]" if ":" in host else host
        _log.info("serving", extra={"url": f"http://{address}:{listener.getsockname()[1]}"})
        _Server(config, manager.bell).run([listener])
    _log.info("stopped")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, bell: Bell) -> None:
        super().__init__(config)
        self._bell = bell

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, this does not raise the signal again before the bus has stopped."""
        self.force_exit = self.should_exit
        self.should_exit = self._bell.is_closed = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise FcdError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
