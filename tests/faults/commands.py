"""Runs `ingest` in a process of its own. It is forked from one that has done the imports, which take most of a run."""

import gc
import multiprocessing
import os
import re
import signal
import sys
from contextlib import contextmanager
from itertools import count

from sqlalchemy import Engine, event

from ingestion_assets.cli.main import main
from ingestion_assets.sweeps.storage import publisher
from resources.sources.file import connector
from tests.support.project import kill_tree

SMALL_SIZES = [
    (connector, "PAGE_RECORDS", 50),
    (connector, "LIGHT_PAGE_RECORDS", 50),
    (publisher, "ROWS_IN_A_BATCH", 100),
]
"""With these, a small shop has several pages to a file, and is published while later pages land."""

_TAKES_WORK = re.compile(r"pg_advisory_lock\(|SKIP LOCKED")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(f"ingestion_assets.cli.{name}" for name in ("main", "sweep", "repairs", "codes", "check", "serve")),
        *(
            f"resources.sources.{name}.connector"
            for name in ("etm", "iek", "russvet", "dkc", "systeme", "rest", "file")
        ),
        *("resources.database.dagster_storage", "resources.files.mail", "pytest", "httpcore", "upath"),
        "dagster._core.execution.execute_in_process",
    ]
)


@contextmanager
def run_command(project, arguments, log, stop_at=None):
    """Once it has taken its work, it stops itself before the statement or the commit numbered `stop_at`."""
    process = _FORKS.Process(target=_run, args=(arguments, os.environ | project.variables, log, stop_at))
    process.start()
    try:
        yield process
    finally:
        if process.exitcode is None:
            kill_tree(process)
        process.join()


def _run(arguments, variables, log, stop_at):
    gc.freeze()
    os.environ.clear()
    os.environ.update(variables)
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(output, 1), os.dup2(output, 2)
    for size in SMALL_SIZES:
        setattr(*size)
    numbers = None

    def note(connection, cursor=None, statement="", *_):
        nonlocal numbers
        numbers = numbers or (_TAKES_WORK.search(statement) and count())
        if numbers and next(numbers) == stop_at:
            os.kill(os.getpid(), signal.SIGSTOP)

    event.listen(Engine, "before_cursor_execute", note)
    event.listen(Engine, "commit", note)
    sys.argv = ["ingest", *arguments]
    main()
