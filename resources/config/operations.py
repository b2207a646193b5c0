"""The top-level keys that say who is told of trouble, and how long records are kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from resources.settings.common import BaseUrl, OneOrMany, Settings, check_url

UI_URL_VARIABLE = "_INGEST_UI_URL"
STATUS_URL_VARIABLE = "_INGEST_STATUS_URL"
"""By these two, `ingest up` tells its children where it listens."""

Days = Annotated[float, Field(gt=0, le=36_500)]


def _check_url_with_query(text: str) -> str:
    check_url(text.partition("?")[0])
    return text


class HealthSettings(Settings):
    interval_seconds: float = Field(5, ge=0.1, le=3600)
    # Dagster's daemon beats every 30 s.
    silence_seconds: float = Field(90, ge=1, le=86_400)


class RetentionSettings(Settings):
    quarantine_days: Days = 30
    sweeps_days: Days = 90
    runs_days: Days = 30
    changes_days: Days = 30
    history_days: Days | None = None


class OperationsSettings(Settings):
    alerts: OneOrMany = Field([], repr=False)
    remind_daily: bool = False
    ui_url: BaseUrl | None = None
    status_url: BaseUrl | None = None
    heartbeat_url: Annotated[str, AfterValidator(_check_url_with_query)] | None = Field(None, repr=False)
    health: HealthSettings = HealthSettings()
    retention: RetentionSettings = RetentionSettings()


@dataclass(frozen=True)
class Operations:
    settings: OperationsSettings
    ui_url: str
    status_url: str | None
    """Of the status page, if it is known."""
    unset_variables: Mapping[str, str]
    """By the key that needs each, such as `alerts.0`."""
