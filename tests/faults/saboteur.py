"""Stands between a job and its simulator, and strikes at requests that a seed has chosen."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress
from functools import partial

import psutil
from dagster import DagsterInstance
from sqlalchemy.exc import DBAPIError
from starlette.responses import Response

from ingestion_assets.marking.queue import read_backlog
from ingestion_assets.sweeps.defs.sensors import end_if_stalled
from ingestion_assets.sweeps.status import read_statuses
from resources.threads import run_in_background
from tests.faults.jobs import TIMEOUT_SECONDS
from tests.support.project import kill_tree, wait_for

IN_REPLIES = ["truncated", "cut", "slow", "429", "500", "503"]
IN_PROCESSES = ["kill_run", "freeze_run", "restart_postgres", "cut_database_connections"]
UNDER_THE_DAEMON = ["kill_daemon", "kill_everything"]


class Saboteur:
    def __init__(self, job, random):
        self.job = job
        self.project = job.project
        self.random = random
        self.pending = []
        self.struck = []
        self.process = self.command = self._strike = None
        self._countdown = 0
        self._armed = threading.Event()

    def run_step(self, step, *, by_daemon):
        """Starts the command again whenever it ends badly, as a supervisor would, until its work is done."""
        if by_daemon:
            self.job.leave_for_the_daemon(step)
        self.command = ("daemon",) if by_daemon else self.job.spell_command(step)
        log = self.project.folder / "commands.log"
        for _ in range(12):
            with log.open("a") as output, self.project.start(*self.command, stdout=output) as self.process:
                try:
                    self._armed.set()
                    wait_for(lambda: self._has_ended(self.process) or (by_daemon and self._is_idle()), 240)
                    self._armed.clear()
                    if self._strike:
                        self._strike.result(120)
                    is_done = self._is_idle() if by_daemon else self.process.returncode == 0
                finally:
                    kill_tree(self.process)
            assert by_daemon or "Traceback" not in log.read_text(), log.read_text()
            if is_done:
                return
        raise AssertionError(f"It does not finish:\n{log.read_text()}")

    def list_leftovers(self):
        backlog = read_backlog(self.project.engine)
        return [
            *self.project.column("SELECT scope FROM incremental_sync_cursor"),
            *self.project.column("SELECT state FROM sweeps WHERE state <> 'complete'"),
            *self.project.column("SELECT run_id FROM partition_locks() WHERE partition_id > 0"),  # 0 is migrating.
            *(name for name in ("new", "due", "processing", "errors", "held") if getattr(backlog, name)),
        ]

    def _is_idle(self):
        """A run that is killed between its sweep's end and its own holds the partition for two minutes."""
        running = "SELECT 1 FROM dagster.runs WHERE status = 'STARTED' AND pipeline_name ~ '_sweep$'"
        return not (self.list_leftovers() or self.project.sql(running))

    def _has_ended(self, process):
        """Meanwhile it skips the long waits that a supplier or an outage has asked for."""
        time.sleep(0.2)
        with suppress(DBAPIError):
            self.project.end_waits()
            self.project.sql("UPDATE token SET attempted_at = '2000-01-01' WHERE attempted_at > '2000-01-01'")
        return process.poll() is not None

    async def __call__(self, scope, receive, send):
        fault = self._choose()
        if fault in IN_REPLIES:
            self.struck.append(fault)
            return await self._spoil(fault, scope, receive, send)
        if fault:
            self._strike = run_in_background(
                partial(self._hit, fault, self.random.uniform(0, self.job.strikes_within_seconds))
            )
        return await self.job.app(scope, receive, send)

    def _choose(self):
        if not (self.pending and self._armed.is_set()) or (self._strike and not self._strike.done()):
            return None
        if self._strike:
            self._strike.result()
        self._countdown = (self._countdown or self.random.randint(1, 4)) - 1
        return None if self._countdown else self.pending.pop(0)

    async def _spoil(self, fault, scope, receive, send):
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

    def _hit(self, fault, delay):
        time.sleep(delay)
        if self.process.poll() is None:
            getattr(self, fault)()
            self.struck.append(fault)
        else:
            self.pending.insert(0, fault)

    def revoke_tokens(self):
        self.job.revoke_tokens()

    def kill_run(self):
        self.process.kill()

    def kill_everything(self):
        kill_tree(self.process)

    def kill_daemon(self):
        (daemon,) = psutil.Process(self.process.pid).children()
        daemon.kill()

    def freeze_run(self):
        """A rival must finish the work while it is frozen, and it must change nothing when it wakes."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(2.5)
            with DagsterInstance.ephemeral() as instance:
                for status in read_statuses(self.project.engine, self.project.config).values():
                    end_if_stalled(instance, self.project.engine, status, stall_seconds=1)
            with self.project.keep_running(*self.command) as rival:
                wait_for(lambda: self._has_ended(rival), 100)
            assert rival.returncode == 0
        finally:
            self.process.send_signal(signal.SIGCONT)

    def restart_postgres(self):
        pid = int((self.project.folder / "state home/postgres/data/postmaster.pid").read_text().split()[0])
        os.kill(pid, signal.SIGQUIT)  # What `pg_ctl stop --mode=immediate` sends.
        wait_for(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)
        self.project.server.start("ingest")

    def cut_database_connections(self):
        self.project.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = 'ingest' AND pid <> pg_backend_pid()"
        )
