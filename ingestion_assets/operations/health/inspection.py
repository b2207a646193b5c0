"""Looks at the database, the daemon and the code location."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import Engine, Row
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from ingestion_assets.operations.alerts import Outbox, read_shared_outbox
from ingestion_assets.operations.problems.review import Review, read_last_review
from resources.config.loader import Config, load_config, load_operations
from resources.database.engine import describe_database_error, prepare_database
from resources.database.queries import query
from resources.errors import IngestError
from resources.settings.environment import Environment
from resources.text import format_duration
from resources.threads import run_in_background

_TIMEOUT_SECONDS = 5


class Part(StrEnum):
    DATABASE = "database"
    DAEMON = "daemon"
    LOCATION = "location"


@dataclass(frozen=True)
class Inspection:
    faults: dict[Part, str | None]
    """None is well, and a part that could not be judged is absent."""
    heartbeat_age_seconds: float | None = None
    review: Review | None = None
    outbox: Outbox | None = None
    hosts: list[Row[Any]] = field(default_factory=list)
    tick_age_seconds: float = math.inf
    """Since the `watch_freshness` sensor last ticked."""
    is_dagster_opaque: bool = False
    """Its heartbeats go to another database, so a silent sensor may mean a dead daemon or a broken location."""
    grace_seconds: dict[Part, float] = field(default_factory=dict)
    """Silence proves nothing until a part has had this long to show life. A fault that is seen directly needs none."""

    @property
    def is_ready(self) -> bool:
        return not (self.faults.get(Part.DATABASE) or self.faults.get(Part.DAEMON))


class Inspector:
    """It follows the config as it is edited, and goes by the last good one while it has a mistake."""

    def __init__(self, engine: Engine, environment: Environment) -> None:
        self.engine = engine
        self.operations = load_operations(environment)
        self.is_dagster_down = False
        """Set by the process that started Dagster, which knows sooner than a heartbeat can tell."""
        self.mistake: str | None = None
        self._config_path = environment.config_path
        self.config: Config | None = None
        self._is_prepared = False
        self.reload()

    def reload(self) -> None:
        try:
            self.config = load_config(Environment.load(self._config_path))
            self.operations, self.mistake = self.config.operations, None
        except IngestError as error:
            self.mistake = f"The config cannot be loaded, so no run can start. {error}"

    def inspect(self) -> Inspection:
        try:
            found = run_in_background(self._query).result(_TIMEOUT_SECONDS)
        except TimeoutError:
            found = Inspection({Part.DATABASE: f"PostgreSQL gave no answer in {_TIMEOUT_SECONDS} s."})
        except DBAPIError as error:
            found = Inspection({Part.DATABASE: f"PostgreSQL cannot be used: {describe_database_error(error)}."})
        except (SQLAlchemyError, IngestError) as error:
            found = Inspection({Part.DATABASE: str(error)})
        silence = self.operations.settings.health.silence_seconds
        grace_seconds = {
            Part.DATABASE: 0,
            Part.DAEMON: 0 if self.is_dagster_down else silence,
            Part.LOCATION: 0 if self.mistake else silence,
        }
        faults = found.faults | {Part.LOCATION: self.mistake} if self.mistake else found.faults
        return replace(found, faults=faults, grace_seconds=grace_seconds)

    def _query(self) -> Inspection:
        if not self._is_prepared:
            prepare_database(self.engine)
            self._is_prepared = True
        with self.engine.connect() as connection:
            tick = connection.execute(query("operations/get_tick_age")).one()
            beat = connection.scalar(query("operations/get_heartbeat_age")) if tick.has_heartbeats else None
            hosts = list(connection.execute(query("operations/list_hosts")))
        silence = self.operations.settings.health.silence_seconds
        age = min((age for age in (beat, tick.seconds) if age is not None), default=None)
        tick_age = math.inf if tick.seconds is None else tick.seconds
        is_opaque = beat is None and tick.seconds is not None and not self.is_dagster_down
        faults = {Part.DATABASE: None, Part.DAEMON: self._judge_daemon(age, silence)}
        if tick_age <= silence:
            faults[Part.LOCATION] = None
        elif is_opaque and self.mistake:  # That explains the silence.
            del faults[Part.DAEMON]
        elif is_opaque:
            faults[Part.DAEMON] = (
                f"The watch_freshness sensor last ticked {format_duration(tick_age)} ago. "
                "Dagster keeps its heartbeats in another database, so which of the two it is cannot be seen from here."
            )
        # A daemon that has just died leaves a heartbeat that is newer than the last tick, too.
        elif not faults[Part.DAEMON] and tick_age - (age or 0) > silence:
            faults[Part.LOCATION] = (
                "The daemon is alive, but the watch_freshness sensor is not ticking: "
                "the code location failed to load, or the sensor is switched off."
            )
        review = read_last_review(self.engine, self.config) if self.config else None
        return Inspection(faults, age, review, read_shared_outbox(self.engine), hosts, tick_age, is_opaque)

    def _judge_daemon(self, age: float | None, silence: float) -> str | None:
        if self.is_dagster_down:
            return "Dagster stopped by itself, and `ingest up` is starting it again."
        if age is None:
            return "It has never sent a heartbeat."
        return f"Its last heartbeat was {format_duration(age)} ago." if age > silence else None
