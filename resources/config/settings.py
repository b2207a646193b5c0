"""The config's top-level keys, other than `sources` and `marking`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from resources.settings.common import (
    AnyCase,
    BaseUrl,
    KeyPath,
    OneOrMany,
    Ratio,
    Settings,
    VatRate,
    check_url_with_query,
)
from resources.settings.discounts import Day

# What Dagster accepts. It would refuse anything else only while loading, and take every source down.
_OWNER = re.compile(r"team:.+|\b[\w.%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}", re.ASCII)

UI_URL_VARIABLE = "_INGEST_UI_URL"
STATUS_URL_VARIABLE = "_INGEST_STATUS_URL"
"""By these two, `ingest up` tells its children where it listens."""

Days = Annotated[float, Field(gt=0, le=36_500)]


def _check_broker(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "${")):
        raise ValueError("is not a Redis URL. Write it like redis://:PASSWORD@HOST:6379/0")
    return url


class CelerySettings(Settings):
    broker: Annotated[str, AfterValidator(_check_broker)] = Field(repr=False)
    """A `redis://` or `rediss://` URL."""
    marking_steps: int = Field(2, ge=1, le=4)
    """How many runs share each marking flow, up to 4."""


def _check_owners(owners: list[str]) -> list[str]:
    if not all(map(_OWNER.fullmatch, owners)):
        raise ValueError('takes e-mail addresses and teams, as in [ann@shop.example, "team:data"]')
    return list(dict.fromkeys(owners))


Owners = Annotated[OneOrMany, AfterValidator(_check_owners)]


def _check_product_name(name: str) -> str:
    source, _, sku = (part.strip() for part in name.partition("/"))
    if not (source and sku and sku.isprintable()):
        raise ValueError("does not name a product. Write it as source/sku, like etm/7000101")
    return f"{source}/{sku}"


def _check_rule(names: list[str]) -> list[str]:
    if len(set(names)) < max(len(names), 2):
        raise ValueError("must name two or more products, each once, like [etm/7000101, iek/PX10-1]")
    return names


def _check_currency(code: str) -> str:
    if not (code.isalpha() and len(code) == 3):
        raise ValueError("is not a currency's code. Write it like RUB or EUR")
    return code.upper()


_Currency = Annotated[str, AfterValidator(_check_currency)]
_Rule = Annotated[list[Annotated[str, AfterValidator(_check_product_name)]], AfterValidator(_check_rule)]
_Rate = Annotated[Decimal, Field(ge=Decimal("1e-9"), le=10**9)]


def _name_shape(value: Any) -> str:
    return "mapping" if isinstance(value, dict) else "scalar"


_DatedRate = Annotated[
    Annotated[dict[Day, _Rate], Tag("mapping")] | Annotated[_Rate, Tag("scalar")], Discriminator(_name_shape)
]
_Rates = Annotated[
    Annotated[dict[_Currency, _DatedRate], Tag("mapping")] | Annotated[Literal["cbr"], AnyCase, Tag("scalar")],
    Discriminator(_name_shape),
]


class OffersSettings(Settings):
    """For the assets downstream of the sweeps."""

    currency: _Currency | None = None
    """The currency of `unit_price`. By default, each price's own."""
    exchange_rates: _Rates = {}
    """What one unit of each other currency costs in `currency`: a number, or numbers by date. Or `cbr`."""
    rates_url: Annotated[str, AfterValidator(check_url_with_query)] = "https://www.cbr.ru/scripts/XML_daily.asp"
    """Where `cbr` fetches the Bank of Russia's daily XML."""
    max_age_days: Days = 30
    """How old a price or a typed rate may be before it is in doubt."""
    vat_rate: VatRate | None = None
    """The percentage to add where neither the supplier nor the source gives one."""
    brand_aliases: dict[str, OneOrMany] = {}
    """For each brand, its other names."""
    same: list[_Rule] = []
    """Lists of products, as `source/sku`, that are one article."""
    different: list[_Rule] = []
    """Lists of products that are not one article. The first keeps its other matches."""
    links: Path | None = None
    """A table with more `same` and `different` pairs."""
    price_jump_ratio: float = Field(0.3, gt=0)
    """How far a price must move to be suspicious."""
    max_jumped_ratio: Ratio = 0.2
    """The share of prices that may jump before they are held."""

    def list_named_products(self) -> Iterator[tuple[KeyPath, str]]:
        for key, rules in (("same", self.same), ("different", self.different)):
            yield from (((key, number), name) for number, rule in enumerate(rules) for name in rule)

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.exchange_rates and not self.currency:
            raise ValueError("has exchange_rates, but no currency that they convert to. Add one, as in currency: RUB")
        return self

    @model_validator(mode="after")
    def _check_contradictions(self) -> Self:
        joined: dict[str, set[str]] = {}
        for rule in self.same:
            names = set(rule).union(*(joined.get(name, ()) for name in rule))
            joined.update(dict.fromkeys(names, names))
        for rule in self.different:
            for name in rule:
                if both := sorted(joined.get(name, set()).intersection(rule) - {name}):
                    raise ValueError(f"says that {name} and {both[0]} are both the same and different. Remove one rule")
        return self


class HealthSettings(Settings):
    interval_seconds: float = Field(5, ge=0.1, le=3600)
    """The time between two checks."""
    silence_seconds: float = Field(90, ge=1, le=86_400)
    """How long the daemon, which beats every 30 s, may be silent."""


class RetentionSettings(Settings):
    quarantine_days: Days = 30
    """For quarantined records that are no longer sent."""
    sweeps_days: Days = 90
    """For sweeps, except the newest."""
    runs_days: Days = 30
    """For our Dagster runs and their logs, except those of the latest materializations."""
    changes_days: Days = 30
    """For the change feed."""
    history_days: Days | None = None
    """For ended states of products, prices, stock and codes. By default, for ever."""


Role = Literal["viewer", "operator"]


def _check_user_name(name: str) -> str:
    if ":" in name or not name.isprintable():
        raise ValueError("cannot name a user, as a browser could not send it. Leave out the colon")
    return name


class UserSettings(Settings):
    password: str = Field(min_length=1, repr=False)
    """Best given as `${NAME}`."""
    role: Annotated[Role, AnyCase] = "viewer"
    """A `viewer` sees the pages. An `operator` also uses Dagster's UI."""


class WebSettings(Settings):
    users: dict[Annotated[str, AfterValidator(_check_user_name)], UserSettings] = {}
    """Who may log in, by name. With none, only this machine is served."""


class OperationsSettings(Settings):
    alerts: OneOrMany = Field([], repr=False)
    """Apprise URLs, such as `tgram://`, `slack://`, `mailtos://`, or `jsons://` for a webhook."""
    remind_daily: bool = False
    """Repeat each open alert once a day."""
    weekly_digest: bool = False
    """Each Monday at 09:00, tell `alerts` what each supplier changed."""
    ui_url: BaseUrl | None = None
    """The UI's address in links, if not where `ingest up` listens."""
    status_url: BaseUrl | None = None
    """The status page's address in links."""
    heartbeat_url: Annotated[str, AfterValidator(check_url_with_query)] | None = Field(None, repr=False)
    """Fetched once a minute while the database, Dagster and the delivery of alerts are well."""
    web: WebSettings = WebSettings()
    """Who may see the pages and Dagster's UI."""
    health: HealthSettings = HealthSettings()
    """How the database and Dagster are watched."""
    retention: RetentionSettings = RetentionSettings()
    """How long old records are kept."""


@dataclass(frozen=True)
class Operations:
    settings: OperationsSettings
    ui_url: str
    status_url: str | None
    """Of the status page, if it is known."""
    unset_variables: Mapping[str, str]
    """By the key that needs each, such as `alerts.0`."""
