"""What every benchmark needs: a throwaway PostgreSQL, a measured process, and a verdict against a target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg import sql

from resources.database.embedded import EmbeddedServer

RUNS = 3
BASELINE = "2409a6d"
"""Release 0.2.1."""
REPOSITORY = Path(__file__).parent.parent
INGEST = Path(sys.executable).with_name("ingest")


class Usage(NamedTuple):
    """Of one process. PostgreSQL's share is in `seconds` alone."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Database:
    url: str
    folder: Path

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url, autocommit=True)

    def execute(self, statement: str, values: Any = None) -> list[Any]:
        with self.connect() as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []

    @property
    def variables(self) -> dict[str, str]:
        return {"INGEST_HOME": str(self.folder), "INGEST_DATABASE_URL": self.url}

    def ingest(self, *arguments: str | Path, command: Path = INGEST) -> Usage:
        """Run the whole command against this database, with the `ingest.yaml` in `folder`."""
        return run_process([command, *arguments], self.folder, self.variables)

    def settle(self) -> None:
        """What a night between sweeps would do. Neither side then pays for what the run before it left behind."""
        self.execute("VACUUM ANALYZE")
        self.execute("CHECKPOINT")


@dataclass(frozen=True)
class Scratch:
    """A folder, and an embedded server in it with the settings that a user gets."""

    folder: Path
    server: EmbeddedServer

    @contextmanager
    def create_database(self, name: str) -> Iterator[Database]:
        """An empty database, dropped afterwards."""
        try:
            yield Database(self.server.start(name), self.folder)
        finally:
            drop = sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name))
            with psycopg.connect(self.server.start("postgres"), autocommit=True) as connection:
                connection.execute(drop)

    def install(self, revision: str) -> Path:
        """Returns the `ingest` command of that commit, with the libraries that it had locked. This needs uv."""
        code = self.folder / f"code-{revision}"
        if not code.exists():
            code.mkdir()
            archive = subprocess.run(["git", "archive", revision], cwd=REPOSITORY, stdout=subprocess.PIPE, check=True)
            subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
            options = ["--quiet", "--frozen", "--no-dev", "--no-editable", "--compile-bytecode"]
            subprocess.run([os.getenv("UV", "uv"), "sync", "--python", sys.executable, *options], cwd=code, check=True)
        return code / ".venv" / "bin" / "ingest"


@contextmanager
def open_scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="ingest-bench-") as folder:
        scratch = Scratch(Path(folder), EmbeddedServer(Path(folder)))
        try:
            yield scratch
        finally:
            scratch.server.stop()


def run_process(command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None) -> Usage:
    """Exits if it fails. A child's peak memory starts from its parent's, so keep large data out of this process."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("INGEST_")}
    with tempfile.TemporaryFile("w+") as output:
        started_at = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env={**inherited, **(variables or {})}, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started_at
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{output.read()[-3000:]}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def summarize(samples: Sequence[float], unit: str = "s") -> str:
    """The median, and the samples that it came from."""
    return f"{statistics.median(samples):,.1f} {unit} ({', '.join(f'{sample:,.1f}' for sample in samples)})"


def require(what: str, found: object, expected: object) -> None:
    """A figure means nothing if the stored data is wrong, so this ends the benchmark."""
    if found != expected:
        sys.exit(f"Wrong data. {what}: expected {expected!r}, found {found!r}.")


class Report:
    """Prints each figure as it comes, and remembers whether any missed its target."""

    def __init__(self) -> None:
        self.has_missed = False

    def note(self, work: str, figure: str) -> None:
        print(f"        {work}: {figure}", flush=True)

    def compare(self, work: str, usages: Mapping[str, Sequence[Usage]], target: float | None = None) -> None:
        """Of two sides, the first is ours. `target` is how many times as fast as the other it must be."""
        seconds = {side: [usage.seconds for usage in samples] for side, samples in usages.items()}
        for side, samples in usages.items():
            peak = max(usage.peak_megabytes for usage in samples)
            self.note(f"{work}, {side}", f"{summarize(seconds[side])}, {peak:.0f} MB")
        ours, other = seconds
        if target:
            ratio = statistics.median(seconds[other]) / statistics.median(seconds[ours])
            self.at_least(f"{work}, beside {other}", ratio, target, "x")

    def at_least(self, work: str, value: float, target: float, unit: str) -> None:
        self._judge(work, f"{value:,.2f}{unit}, target at least {target:g}{unit}", value >= target)

    def at_most(self, work: str, value: float, target: float, unit: str) -> None:
        self._judge(work, f"{value:,.2f}{unit}, target at most {target:g}{unit}", value <= target)

    def _judge(self, work: str, figure: str, is_met: bool) -> None:
        self.has_missed |= not is_met
        print(f"{'met' if is_met else 'MISSED':<8}{work}: {figure}", flush=True)
