"""A real `fcd serve` process, and the commands of its machine."""

import contextlib
import io
import json
import os
import subprocess
import uuid
from dataclasses import dataclass
from unittest import mock

import httpx
import sqlalchemy as sa
import yaml

from fcd_app.cli import main, run
from fcd_app.installation import open_database
from fcd_app.settings import Settings
from icsapi import Client
from tests.support.forks import Fork
from tests.support.programs import FCD, free_port, wait_until

PASSWORD = "correct horse battery"


@dataclass
class App:
    name: str
    token: str
    client: Client
    http: httpx.Client


@dataclass
class Person:
    name: str
    password: str
    http: httpx.Client


class Server:
    main = staticmethod(main)

    def __init__(self, folder, arguments=("serve",), **settings):
        self._arguments = arguments
        self.folder, self.home = folder, folder / "home"
        self.settings = {f"FCD_{name.upper()}": str(value) for name, value in settings.items()}
        self.settings["FCD_HOME"] = str(self.home)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._opened = contextlib.ExitStack()

    def __enter__(self):
        if self._arguments == ("serve",) and "FCD_DATABASE" not in self.settings:
            self._make_database()
        self.start()
        return self

    def __exit__(self, *_exception):
        self._opened.close()
        self.stop()
        assert '"event": "fault"' not in self.log

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        self.launch()
        self.wait_until_ready()

    def launch(self):
        arguments = [*self._arguments, "--port", str(self.port)]
        environment, log = os.environ | self.settings, self.folder / "log"
        with log.open("ab") as file:
            if "PYTEST_CURRENT_TEST" in os.environ:
                self.process = Fork(self.main, arguments, environment, log)
            else:  # a benchmark measures the program itself
                self.process = subprocess.Popen([FCD, *arguments], env=environment, stderr=file)

    def wait_until_ready(self):
        wait_until(self._is_ready, "the server", 120)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def closing_new_clients(self):
        """For one test on a shared server: a client on Kafka keeps fetching until it is closed."""
        with contextlib.ExitStack() as own, mock.patch.object(self, "_opened", own):
            yield

    def command(self, *arguments, status=0):
        """What a command prints on the server's machine. It must end with this status."""
        printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        with mock.patch.dict(os.environ, self.settings), contextlib.redirect_stdout(printed):
            assert run([str(argument) for argument in arguments]) == status, arguments
        return printed.buffer.getvalue().decode()

    def listed(self, *arguments, status=0):
        return json.loads(self.command(*arguments, "--json", status=status))

    def write(self, suffix, content):
        path = self.folder / f"{unique('file')}{suffix}"
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content), "utf-8")
        return path

    def app(self, *options, name=None):
        name = name or unique("app")
        token = self.command("app", "add", name, *options).strip()
        client = self._opened.enter_context(self.client(name, token))
        http = httpx.Client(
            base_url=f"{self.url}/v1", headers={"authorization": f"Bearer {token}"}, timeout=60
        )
        return App(name, token, client, self._opened.enter_context(http))

    def add_person(self, role, *options):
        name = unique(role)
        with mock.patch("sys.stdin", io.StringIO(PASSWORD)):
            self.command("user", "add", name, "--role", role, *options)
        return name

    def person(self, role, *options):
        """Signed in."""
        name = self.add_person(role, *options)
        http = self._opened.enter_context(httpx.Client(base_url=f"{self.url}/v1", verify=False))
        token = http.post("/sign-in", json={"name": name, "password": PASSWORD}).json()["token"]
        http.headers["authorization"] = f"Bearer {token}"
        return Person(name, PASSWORD, http)

    def client(self, name, token):
        if "FCD_KAFKA" not in self.settings:
            return Client(self.url, token=token)
        return Client(self.kafka_url, app=name)

    @property
    def kafka_url(self):
        return f"kafka://{self.settings['FCD_KAFKA']}/{self.settings['FCD_KAFKA_PREFIX']}"

    def feed(self, source, destination, rules=None, *options):
        name = unique("feed")
        with_rules = ["--rules", self.write(".yaml", rules)] if rules else []
        ends = ["--from", source.name, "--to", destination.name]
        self.command("feed", "add", name, *ends, *with_rules, *options)
        return name

    def stored(self):
        """All that a refusal must leave as it is."""
        self.command("alerts")  # brings history up to date, which would else change meanwhile
        engine = sa.create_engine(f"sqlite:///{self.home / 'fcd.db'}")
        with engine.connect() as connection:
            counts = {
                table: connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()
                for table in sa.inspect(connection).get_table_names()
                # Each follower adds its cursor when it first gets there; a refusal raises an alert.
                if table not in ("feed_cursors", "alerts")
            }
        engine.dispose()
        return counts, sorted(path for path in (self.home / "blobs").rglob("*") if path.is_file())

    def _make_database(self):
        """This process copies one that is migrated already, which the server cannot."""
        if not self.home.exists():
            with open_database(Settings(home=self.home, database=None), create=True):
                pass

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        # It is plain HTTP, and loading the certificates would take more than the call.
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", timeout=30, verify=False).status_code == 200


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:8]}"
