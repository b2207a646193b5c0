"""What commands share: their environment, their config, their flags and the terminal."""

import getpass
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, NamedTuple

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from ingestion_assets.demo.hosting import host_demo
from ingestion_assets.offers.matching.store import finish_upgrade
from resources.config.loader import Config, load_config
from resources.database.engine import describe_database_error, open_database
from resources.errors import ConfigError, DatabaseError
from resources.formats.text import is_encoding
from resources.settings.environment import Environment

# Without markup, a supplier's text cannot restyle the terminal. `printable` deals with its control characters.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

SourceName = Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name in the config.")]
CredentialOption = Annotated[str | None, typer.Option(metavar="REF", help="One credential instead of every one.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
PausedBy = Annotated[str | None, typer.Option(help="Who pauses it. By default, your user name.")]
PauseReason = Annotated[str | None, typer.Option(help="Why, for whoever finds it paused.")]

_REFRESH_SECONDS = 0.5
_LOG_EVERY = 20


def ask(question: str) -> bool:
    try:
        return typer.confirm(question)
    except typer.Abort:  # Nobody is there to answer.
        return False


def find_user_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None


def find_environment() -> Environment:
    """The user's. If they have only ever run the demo, the demo's."""
    environment = Environment.load()
    if environment.is_unconfigured and environment.for_demo().config_path.exists():
        stderr.print("There is no ingest.yaml here, so this is the demo's data.", style="dim")
        return environment.for_demo()
    return environment


def load_config_to_fetch() -> Config:
    """The config, with the simulators up if it is the demo's."""
    environment = find_environment()
    return load_config(host_demo(environment) if environment.is_demo else environment)


@contextmanager
def connect(environment: Environment, *, prepare: bool = True) -> Iterator[Engine]:
    with open_database(environment, prepare=prepare) as engine:
        try:
            if prepare:
                finish_upgrade(engine)
            yield engine
        except OperationalError as error:
            cause = describe_database_error(error)
            raise DatabaseError(f"PostgreSQL failed: {cause}. Nothing is lost: run this again to go on.") from None


class WorkProgress(NamedTuple):
    work_id: int
    completed: int
    total: int | None
    detail: str


@contextmanager
def show_progress(name: str, read: Callable[[], WorkProgress | None]) -> Iterator[None]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        TextColumn("ETA"),
        TimeRemainingColumn(),
    )
    stop = threading.Event()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task(name, total=None, detail="starting")
        thread = threading.Thread(target=_follow, args=(progress, task, read, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _follow(progress: Progress, task: TaskID, read: Callable[[], WorkProgress | None], stop: threading.Event) -> None:
    shown_id, refreshes = None, 0
    while not stop.wait(_REFRESH_SECONDS):
        state = None
        with suppress(SQLAlchemyError):  # The run itself reports a database that is down.
            state = read()
        if state is None:
            continue
        if state.work_id != shown_id:  # What earlier runs saved must not count towards the speed.
            progress.reset(task, completed=state.completed)
            shown_id = state.work_id
        progress.update(task, completed=state.completed, total=state.total, detail=state.detail)
        refreshes += 1
        if not stderr.is_terminal and refreshes % _LOG_EVERY == 0:
            eta = progress.tasks[0].time_remaining
            stderr.print(f"{progress.tasks[0].description}: {state.detail}{f', ETA {eta:.0f} s' if eta else ''}")


def check_encoding(encoding: str | None) -> None:
    if encoding and not is_encoding(encoding):
        raise ConfigError(f"--encoding {encoding} is unknown. Try cp1251 or utf-16.")
