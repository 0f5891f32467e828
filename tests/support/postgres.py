"""A throwaway PostgreSQL primary and hot standby, on private sockets."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class Cluster:
    def __init__(self, settings="-c fsync=off -c max_prepared_transactions=2"):
        self._settings = settings
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._started = []

    @staticmethod
    def programs():
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return found and Path(found).resolve().parent

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pg"))
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-D", "primary", "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"
        )
        self._start("primary", 5432)
        return self

    def __exit__(self, *error):
        for name in reversed(self._started):
            self._run("pg_ctl", "-D", name, "-m", "immediate", "stop")
        shutil.rmtree(self.folder)

    def url(self, database, port=5432):
        return f"postgresql://tester@/{database}?host={self.folder}&port={port}"

    def new_database(self, name):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def standby_of(self, url):
        """The same database on the standby, once that has caught up."""
        if "standby" not in self._started:
            self._run(
                "pg_basebackup", "-D", "standby", "-R", "-c", "fast", "--no-sync", "-h", self.folder, "-U", "tester"
            )
            self._start("standby", 5433)
        with psycopg.connect(url) as primary, psycopg.connect(self.url("postgres", 5433), autocommit=True) as standby:
            position = primary.execute("SELECT pg_current_wal_flush_lsn()").fetchone()
            while not standby.execute("SELECT pg_last_wal_replay_lsn() >= %s", position).fetchone()[0]:
                time.sleep(0.05)
        return url.replace("port=5432", "port=5433")

    def restart(self):
        self._run("pg_ctl", "-D", "primary", "-m", "fast", "-l", "primary.log", "-w", "restart")

    def fail_over(self):
        self._started.remove("primary")
        self._run("pg_ctl", "-D", "primary", "-m", "fast", "stop")
        self._run("pg_ctl", "-D", "standby", "-w", "promote")

    @contextmanager
    def pgbouncer(self, url):
        """The same database through PgBouncer in transaction mode, with one server connection for all clients."""
        (self.folder / "users").write_text('"tester" ""')
        (self.folder / "bouncer.ini").write_text(
            f"[databases]\n* = host={self.folder} port=5432\n[pgbouncer]\nunix_socket_dir = {self.folder}\n"
            "listen_port = 6432\nauth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
            "log_connections = 0\nlog_disconnections = 0\n"
        )
        command = [PGBOUNCER, "bouncer.ini"]
        with subprocess.Popen(command, cwd=self.folder, user=self._user, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield url.replace("port=5432", "port=6432")
            finally:
                process.kill()

    def _start(self, name, port):
        options = f"-k {self.folder} -p {port} -c listen_addresses='' {self._settings}"
        self._run("pg_ctl", "-D", name, "-o", options, "-l", f"{name}.log", "-w", "start")
        self._started.append(name)

    def _run(self, program, *arguments):
        command = [self.programs() / program, *map(str, arguments)]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)
