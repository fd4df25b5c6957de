"""Real PostgreSQL, MariaDB and MySQL servers, on loopback, in temporary folders."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from fcd.databases import parse_url
from tests.support import quick
from tests.support.programs import ROOT, free_port, lacking, program, wait_until


class DatabaseServer:
    def __init__(self, command, url, first_database, folder, user, stop_signal):
        self._command, self._folder, self._user = command, folder, user
        self._stop_signal = stop_signal
        self._url = url
        self._admin = sa.create_engine(
            parse_url(f"{url}/{first_database}"),
            isolation_level="AUTOCOMMIT",
            poolclass=sa.NullPool,
        )

    def start(self):
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command, user=self._user, cwd=self._folder, stdout=log, stderr=log
            )
        wait_until(self._answers, "the database")

    def stop(self):
        self._process.send_signal(self._stop_signal)
        self._process.wait(60)

    def kill(self):
        """End PostgreSQL and its children at once, so that it must recover from its log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(60)

    def new_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        with self._admin.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name} {options}")
        return f"{self._url}/{name}"

    def files_of(self, url):
        """Those of one database's tables, as they are on the disk."""
        name = url.rpartition("/")[2]
        with self._admin.connect() as connection:
            if url.startswith("postgresql"):
                connection.exec_driver_sql("CHECKPOINT")
                oid = connection.scalar(
                    sa.text(f"SELECT oid FROM pg_database WHERE datname = '{name}'")
                )
                name = f"base/{oid}"
        return list((self._folder / "data" / name).iterdir())

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            self._admin.connect().close()
        except sa.exc.OperationalError:
            return False
        return True


@contextmanager
def _folder_for(account):
    """Neither server runs as root, so root hands the folder to the server's own account."""
    user = account if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="fcd-db-") as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), user


@contextmanager
def _running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


@contextmanager
def postgresql(*, durable=False):
    """No test cuts the power, so only a benchmark needs the server to wait for the disk."""
    quick.skip_if_on()
    initdb = Path(program("initdb", also_in=Path("/usr/lib/postgresql").glob("*/bin"))).resolve()
    port = free_port()
    with _folder_for("postgres") as (folder, user):
        create = [initdb, "-D", "data", "-U", "fcd", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, user=user, cwd=folder, check=True, capture_output=True)
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port)]
        url = f"postgresql://fcd@127.0.0.1:{port}"
        command += [] if durable else ["-c", "fsync=off"]
        server = DatabaseServer([*command, "-k", ""], url, "postgres", folder, user, signal.SIGINT)
        with _running(server):
            yield server


@contextmanager
def mariadb():
    quick.skip_if_on()
    daemon, install = program("mariadbd", also_in=["/usr/sbin"]), program("mariadb-install-db")
    port = free_port()
    with _folder_for("mysql") as (folder, user):
        common = ["--no-defaults", f"--datadir={folder / 'data'}", "--innodb-log-file-size=16M"]
        common += ["--debug-no-sync", "--innodb-flush-method=nosync"]
        create = [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(create, user=user, cwd=folder, check=True, capture_output=True)
        command = [daemon, *common, "--bind-address=127.0.0.1", f"--port={port}"]
        command += [f"--socket={folder / 'socket'}", "--character-set-server=utf8mb4"]
        url = f"mysql://root@127.0.0.1:{port}"
        server = DatabaseServer(command, url, "mysql", folder, user, signal.SIGTERM)
        with _running(server):
            yield server


@contextmanager
def mysql():
    quick.skip_if_on()
    own = ROOT / "build/mysql/bin/mysqld"  # where .ci/run puts it
    daemon = own if own.exists() else shutil.which("mysqld")
    if not daemon or "MariaDB" in subprocess.check_output([daemon, "--version"], text=True):
        lacking("MySQL is not installed")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="fcd-db-") as name:
        folder = Path(name)
        common = [daemon, "--no-defaults", f"--datadir={folder / 'data'}", "--skip-log-bin"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        common += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF"]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
        command = [*common, "--bind-address=127.0.0.1", f"--port={port}", "--mysqlx=OFF"]
        command += [f"--socket={folder / 'socket'}", "--max-allowed-packet=16M"]
        url = f"mysql://root@127.0.0.1:{port}"
        server = DatabaseServer(command, url, "mysql", folder, None, signal.SIGKILL)
        with _running(server):
            yield server
