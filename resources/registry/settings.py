"""The `marking` block."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from resources.errors import ConfigError
from resources.settings.common import (
    AnyCase,
    BaseUrl,
    HttpSettings,
    JmesPath,
    KeyPath,
    Ratio,
    Settings,
    TimeZone,
    check_url,
    ignore_case,
    restore_types,
)

WatchRule = Literal["blocked", "owner_changed", "expiring"]
Status = Annotated[str, AfterValidator(str.upper)]


def check_inn(text: str) -> str:
    if not re.fullmatch("[0-9]{10}|[0-9]{12}", text.strip()):
        raise ValueError("an INN has 10 or 12 digits")
    return text.strip()


class GivenTokenSettings(Settings):
    type: Literal["token"]
    token: str = Field(repr=False)


class GatewaySettings(Settings):
    type: Literal["gateway"]
    url: Annotated[str, AfterValidator(check_url)]
    method: Annotated[Literal["get", "post"], AnyCase] = "get"
    login: str | None = Field(None, repr=False)
    password: str = Field("", repr=False)
    params: dict[str, str] = Field({}, repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    body: Annotated[dict[str, Any], AfterValidator(restore_types)] | None = Field(None, repr=False)
    token_field: JmesPath = "token"
    valid_to_field: JmesPath = "validTo"
    timezone: TimeZone | None = None


class SignerSettings(Settings):
    type: Literal["signer"]
    command: Annotated[
        list[str],
        BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value, str | list[str]),
    ] = Field(min_length=1, repr=False)
    inn: str | None = None
    token_kind: Annotated[Literal["uuid", "jwt"], AnyCase] = "uuid"


class CodeRules(Settings):
    """What importing needs. It works without the rest of the block."""

    batch_size: int = Field(1000, ge=1, le=1000)
    serial_lengths: list[Annotated[int, Field(ge=1, le=20)]] = Field([6, 7, 13, 20], min_length=1)
    free_form_aggregates: bool = False


class MarkingSettings(HttpSettings, CodeRules):
    base_url: BaseUrl = "https://markirovka.crpt.ru/api/v3/true-api"
    auth: Annotated[
        GivenTokenSettings | GatewaySettings | SignerSettings, Field(discriminator="type"), ignore_case("type")
    ]
    rate_rps: float = Field(45, ge=0.001)
    workers: int = Field(10, ge=1, le=100)
    pg: str | None = None
    recheck_days: int = Field(1, ge=1, le=3650)
    stale_threshold_seconds: int = Field(86_400, gt=0, lt=2**31)
    final_statuses: list[Status] = []
    max_vanish_ratio: Ratio = 0.2
    lease_seconds: float = Field(60, ge=1, le=3600)
    drop_folder: str | None = None
    drop_settle_seconds: float = Field(10, ge=0)
    own_inns: list[Annotated[str, AfterValidator(check_inn)]] = []
    alert_on: list[Annotated[WatchRule, AnyCase]] = ["blocked", "owner_changed", "expiring"]
    alert_statuses: list[Status] = []
    watched_statuses: list[Status] = ["EMITTED", "APPLIED", "APPLIED_NOT_PAID", "INTRODUCED", "INTRODUCED_RETURNED"]
    expiry_warning_days: int = Field(30, ge=0, le=3650)
    untrack_after_days: float | None = Field(None, ge=0, le=36500)

    @property
    def watch_rules(self) -> list[str]:
        """Those that are in force."""
        return [*self.alert_on, *["status_changed"] * bool(self.alert_statuses)] if self.own_inns else []


@dataclass(frozen=True)
class Marking:
    settings: MarkingSettings = field(repr=False)
    timezone: ZoneInfo
    config_path: Path
    secret_variables: Mapping[str, str] = field(repr=False)
    unset_variables: Mapping[KeyPath, str]

    @property
    def drop_folder(self) -> Path | None:
        folder = self.settings.drop_folder
        return self.config_path.parent / Path(folder).expanduser() if folder and "${" not in folder else None

    def require_variables(self) -> None:
        for keys, variable in self.unset_variables.items():
            raise ConfigError(
                f"{self.config_path}: marking.{'.'.join(map(str, keys))} needs the variable {variable}, which is "
                f"not set. Export it, or add it to {self.config_path.parent / '.env'}."
            )
