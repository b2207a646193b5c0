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
    """Uses the token that you give."""
    token: str = Field(repr=False)
    """The registry's token."""


class GatewaySettings(Settings):
    type: Literal["gateway"]
    """Asks your own service for a token."""
    url: Annotated[str, AfterValidator(check_url)]
    """The service's address."""
    method: Annotated[Literal["get", "post"], AnyCase] = "get"
    """The call's method: `get` or `post`."""
    login: str | None = Field(None, repr=False)
    """For HTTP Basic."""
    password: str = Field("", repr=False)
    """For HTTP Basic."""
    params: dict[str, str] = Field({}, repr=False)
    """The query to send."""
    headers: dict[str, str] = Field({}, repr=False)
    """The headers to send."""
    body: Annotated[dict[str, Any], AfterValidator(restore_types)] | None = Field(None, repr=False)
    """The JSON to send."""
    token_field: JmesPath = "token"
    """Where the reply has the token."""
    valid_to_field: JmesPath = "validTo"
    """Where the reply has the expiry: ISO 8601, `31.12.2026 23:59:59` or Unix time. Failing that, 10 hours."""
    timezone: TimeZone | None = None
    """The expiry's zone, if not the config's."""


class SignerSettings(Settings):
    type: Literal["signer"]
    """Signs in with your own signing program."""
    command: Annotated[
        list[str],
        BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value, str | list[str]),
    ] = Field(min_length=1, repr=False)
    """The program and its arguments."""
    inn: str | None = None
    """The company to sign in as, if you sign for several."""
    token_kind: Annotated[Literal["uuid", "jwt"], AnyCase] = "uuid"
    """`uuid` or `jwt`."""


class CodeRules(Settings):
    """What importing needs. It works without the rest of the block."""

    batch_size: int = Field(1000, ge=1, le=1000)
    """Codes in one request, at most 1000."""
    serial_lengths: list[Annotated[int, Field(ge=1, le=20)]] = Field([6, 7, 13, 20], min_length=1)
    """The lengths allowed for a serial with no GS after it."""
    free_form_aggregates: bool = False
    """Also accept any 18 to 74 valid characters, as a box."""


class MarkingSettings(HttpSettings, CodeRules):
    base_url: BaseUrl = "https://markirovka.crpt.ru/api/v3/true-api"
    """The root of the True API."""
    auth: Annotated[
        GivenTokenSettings | GatewaySettings | SignerSettings, Field(discriminator="type"), ignore_case("type")
    ]
    """How to get the registry's token."""
    rate_rps: float = Field(45, ge=0.001)
    """Requests a second, for all workers together. The registry allows 50."""
    workers: int = Field(16, ge=1, le=100)
    """Threads in each run."""
    pg: str | None = None
    """The product group. Whether the registry takes mixed groups without it is unknown."""
    recheck_days: int = Field(1, ge=1, le=3650)
    """Calendar days between two checks of a code."""
    stale_threshold_seconds: int = Field(86_400, gt=0, lt=2**31)
    """How long a code may wait for its check."""
    final_statuses: list[Status] = []
    """Statuses that are not rechecked. Even a `RETIRED` code can return to circulation."""
    max_vanish_ratio: Ratio = 0.2
    """The share of known codes that may vanish at once before they are held."""
    lease_seconds: float = Field(60, ge=1, le=3600)
    """How soon a dead worker's batch is free again."""
    drop_folder: str | None = None
    """A folder to import files from."""
    drop_settle_seconds: float = Field(10, ge=0)
    """How long a dropped file must stay unchanged."""
    own_inns: list[Annotated[str, AfterValidator(check_inn)]] = []
    """Your INNs. A UPD must be addressed to one, and their codes are watched."""
    acceptance_days: float | None = Field(10, gt=0, le=3650)
    """How long after its import a delivery's codes may take to become yours. `null` is no limit."""
    alert_on: list[Annotated[WatchRule, AnyCase]] = ["blocked", "owner_changed", "expiring"]
    """What to be warned of."""
    alert_statuses: list[Status] = []
    """Statuses to be warned of too, such as `WRITTEN_OFF`."""
    watched_statuses: list[Status] = ["EMITTED", "APPLIED", "APPLIED_NOT_PAID", "INTRODUCED", "INTRODUCED_RETURNED"]
    """The statuses in which `alert_on` applies."""
    expiry_warning_days: int = Field(30, ge=0, le=3650)
    """How long before its expiry a code is `expiring`."""
    untrack_after_days: float | None = Field(None, ge=0, le=36500)
    """Stop checking a code that has been out of circulation, or outside `own_inns`, this long."""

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
