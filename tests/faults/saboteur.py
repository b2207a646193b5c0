"""Stands between a job and its supplier, and strikes at requests and SQL statements that a seed has chosen."""

import asyncio
import os
import signal
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import ThreadingTCPServer

import psutil
from dagster import DagsterInstance
from sqlalchemy.exc import DBAPIError
from starlette.responses import Response

from ingestion_assets.marking.queue import read_backlog
from ingestion_assets.sweeps.defs.sensors import end_if_stalled
from ingestion_assets.sweeps.status import read_statuses
from resources.threads import run_in_background
from tests.faults.commands import run_command
from tests.faults.jobs import AT_STATEMENTS, IN_REPLIES, REPAIRS, TIMEOUT_SECONDS, UNDER_THE_DAEMON
from tests.support.project import kill_tree, wait_for

SECONDS_TO_A_COMMIT = 0.08
"""From a request. A fault must be able to land anywhere from the reply to the commit."""
MEAN_STATEMENTS = {"catalog": 90, "commerce": 110, "codes": 150, "reject": 12, "approve": 22, "undo": 22}
"""Before a fault strikes. Each is about a third of what the step makes."""


class Saboteur:
    def __init__(self, job, random):
        self.job = job
        self.project = job.project
        self.random = random
        self._log = self.project.folder / "commands.log"
        self._pending = []
        self._countdown = 0
        """The requests until the first pending fault strikes. 0 if it waits for none."""
        self._is_due = threading.Event()

    def run_step(self, step, faults):
        """Starts the command again whenever it ends badly, as a supervisor would. Returns the faults that missed."""
        self._pending, by_daemon = list(faults), faults[0] in UNDER_THE_DAEMON
        if by_daemon:
            self.job.leave_for_the_daemon(step)
        self._command = ("daemon",) if by_daemon else self.job.spell_command(step)
        for _ in range(12):
            stop_at = self._aim(step)
            with run_command(self.project, self._command, self._log, stop_at) as self._process:
                wait_for(lambda: self._watch() or (by_daemon and self._is_idle()), 240)
                self._countdown = 0
                is_done = self._is_idle() if by_daemon else self._process.exitcode == 0
            assert by_daemon or "Traceback" not in self._log.read_text(), self._log.read_text()
            if is_done:
                return self._pending
        raise AssertionError(f"It does not finish:\n{self._log.read_text()}")

    def list_leftovers(self):
        backlog = read_backlog(self.project.engine)
        return [
            *self.project.column("SELECT scope FROM incremental_sync_cursor"),
            *self.project.column("SELECT state FROM sweeps WHERE state <> 'complete'"),
            *self.project.column("SELECT run_id FROM partition_locks() WHERE partition_id > 0"),  # 0 is migrating.
            *(name for name in ("new", "due", "processing", "errors", "held") if getattr(backlog, name)),
        ]

    def _aim(self, step):
        """Returns the statement at which the first fault strikes, unless it waits for a request."""
        self._is_due.clear()
        has_one_request = self.job.requests == 1 or step in REPAIRS
        if self._pending and self._pending[0] in AT_STATEMENTS and (has_one_request or self.random.random() < 0.5):
            return int(self.random.expovariate(1 / MEAN_STATEMENTS[step]))
        self._await_request()
        return None

    def _await_request(self):
        self._countdown = self.random.randint(1, self.job.requests) if self._pending else 0

    def _note_request(self):
        """Returns the fault that spoils its reply, if one does."""
        is_due, self._countdown = self._countdown == 1, max(self._countdown - 1, 0)
        if is_due and self._pending[0] in IN_REPLIES:
            fault = self._pending.pop(0)
            self._await_request()
            return fault
        if is_due:
            self._is_due.set()
        return None

    def _watch(self):
        """Strikes if it is time. Returns whether the command has ended."""
        if self._is_due.wait(0.15):
            self._is_due.clear()
            self._strike(self.random.uniform(0, SECONDS_TO_A_COMMIT))
        elif _has_status(self._process.pid, psutil.STATUS_STOPPED):
            if in_mid_statement := self.random.random() < 0.3:
                self._signal(signal.SIGCONT)
            self._strike(self.random.uniform(0, 0.003) * in_mid_statement)
            self._signal(signal.SIGCONT)
        return self._has_ended(self._process)

    def _strike(self, delay):
        time.sleep(delay)
        if self._process.exitcode is None:
            getattr(self, self._pending.pop(0))()
            if self._pending and self._pending[0] not in AT_STATEMENTS:  # Those wait for the next command.
                self._await_request()

    def _signal(self, number):
        with suppress(ProcessLookupError):
            if self._process.exitcode is None:
                os.kill(self._process.pid, number)

    def _is_idle(self):
        """A run that is killed between its sweep's end and its own holds the partition for two minutes."""
        running = "SELECT 1 FROM dagster.runs WHERE status = 'STARTED' AND pipeline_name ~ '_sweep$'"
        return not (self.list_leftovers() or self.project.sql(running))

    def _has_ended(self, process):
        """Meanwhile it skips the long waits that a supplier or an outage has asked for."""
        with suppress(DBAPIError):
            self.project.end_waits()
            self.project.sql("UPDATE token SET attempted_at = '2000-01-01' WHERE attempted_at > '2000-01-01'")
        return process.exitcode is not None

    async def __call__(self, scope, receive, send):
        fault = self._note_request()
        if not fault:
            return await self.job.app(scope, receive, send)
        if fault.isdigit():
            return await Response("Try later", int(fault), {"Retry-After": "1"})(scope, receive, send)
        messages = []

        async def keep(message):
            messages.append(message)

        await self.job.app(scope, receive, keep)
        body = b"".join(message.get("body", b"") for message in messages)
        kept = body if fault == "slow" else body[: len(body) // 2]
        await asyncio.sleep((TIMEOUT_SECONDS + 0.5) * (fault == "slow"))
        # A cut reply promises more than it sends, and the server then drops the connection.
        length = {"Content-Length": str(len(body if fault == "cut" else kept))}
        return await Response(kept, messages[0]["status"], length, "application/json")(scope, receive, send)

    @contextmanager
    def relay(self, port):
        """Stands before the mail server at that port of loopback, and gives its own port."""

        def pass_on(pieces, target):
            with suppress(OSError):
                for piece in pieces:
                    target.sendall(piece)
                target.shutdown(socket.SHUT_RDWR)

        def handle(client, *_):
            with socket.create_connection(("127.0.0.1", port)) as server:
                run_in_background(lambda: pass_on(iter(lambda: client.recv(65536), b""), server))
                pass_on(self._spoil_session(iter(lambda: server.recv(65536), b"")), client)

        with ThreadingTCPServer(("127.0.0.1", 0), handle) as relay:
            run_in_background(lambda: relay.serve_forever(0.1))
            try:
                yield relay.server_address[1]
            finally:
                relay.shutdown()

    def _spoil_session(self, pieces):
        """What a mail server sends in one session: cut, or stalled, at some byte up to the attachments' end."""
        left = self.random.randrange(30_000)
        for piece in pieces:
            if 0 <= left < len(piece) and (fault := self._note_request()):
                yield piece[:left]
                time.sleep((TIMEOUT_SECONDS + 0.5) * (fault == "slow"))
                return
            left -= len(piece)
            yield piece

    def revoke_tokens(self):
        self.job.revoke_tokens()

    def kill_run(self):
        self._signal(signal.SIGKILL)

    def kill_everything(self):
        kill_tree(self._process)

    def kill_daemon(self):
        (daemon,) = psutil.Process(self._process.pid).children()
        daemon.kill()

    def freeze_run(self):
        """A rival must finish the work while it is frozen, and it must change nothing when it wakes."""
        self._signal(signal.SIGSTOP)
        try:
            time.sleep(2.5)
            with DagsterInstance.ephemeral() as instance:
                for status in read_statuses(self.project.engine, self.project.config).values():
                    end_if_stalled(instance, self.project.engine, status, stall_seconds=1)
            with run_command(self.project, self._command, self._log) as rival:
                wait_for(lambda: rival.join(0.15) or self._has_ended(rival), 100)
            assert rival.exitcode == 0, self._log.read_text()
        finally:
            self._signal(signal.SIGCONT)

    def restart_postgres(self):
        home = self.project.config.environment.home
        pid = int((home / "postgres/data/postmaster.pid").read_text().split()[0])
        os.kill(pid, signal.SIGQUIT)  # What `pg_ctl stop --mode=immediate` sends.
        wait_for(lambda: not psutil.pid_exists(pid) or _has_status(pid, psutil.STATUS_ZOMBIE))
        self.project.server.start("ingest")

    def cut_database_connections(self):
        self.project.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = 'ingest' AND pid <> pg_backend_pid()"
        )


def _has_status(pid, status):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == status
    return False
