"""dlt, in an environment of its own."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Database, Scratch, Usage, run_process

DLT = "dlt[postgres]==1.31.0"


@contextmanager
def create_peer_database(scratch: Scratch) -> Iterator[Database]:
    """Also installs dlt, the first time."""
    python = _locate_python(scratch.folder)
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", DLT], check=True)
    with scratch.create_database("peer") as database:
        database.execute("ALTER DATABASE peer SET work_mem = '256MB'")  # At the default, its merge takes many minutes.
        yield database
    shutil.rmtree(scratch.folder / "dlt")


def run_dlt(database: Database, supplier_url: str, kind: str) -> Usage:
    state = database.folder / "dlt"
    # dlt wants a host and a password in the URL. The `host` parameter, which names the socket, overrides it.
    url = database.url.replace("@/", ":unused@localhost/")
    script = Path(__file__).with_name("dlt_pipeline.py")
    command = [_locate_python(database.folder), "-P", script, kind, supplier_url, url, state]
    return run_process(command, database.folder, {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(state)})


def _locate_python(folder: Path) -> Path:
    return folder / "dlt-environment" / "bin" / "python"
