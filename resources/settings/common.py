"""The settings that every source has, whatever its connector.

The config's scalars reach the models as text. `Unquoted` keeps what is needed to give JSON its types back.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetJsonSchemaHandler,
    SecretStr,
    Tag,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from resources.formats.expressions import Expression
from resources.formats.text import is_encoding
from resources.settings.cron import check_cron
from resources.settings.discounts import Discount
from resources.settings.environment import Environment

KeyPath = tuple[str | int, ...]


_JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?")

Kind = Literal["catalog", "commerce"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Unquoted(str):
    """A scalar that was typed without quotes."""


class _Fraction(float):
    """A float that is written as it was typed, so that `1.10` and long prices are sent digit for digit."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def restore_types(value: Any) -> Any:
    """For JSON that is passed on as written: unquoted numbers and booleans become such."""
    if isinstance(value, dict):
        return {key: restore_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restore_types(item) for item in value]
    if isinstance(value, Unquoted):
        return json.loads(value, parse_float=_Fraction) if _JSON_LITERAL.fullmatch(value) else str(value)
    return value


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a word that is not among the choices."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean `{by_lower_case[close[0]]}`?"
    return f"Choose from: {', '.join(by_lower_case.values()) or '(none)'}."


def check_url(text: str) -> str:
    if "${" in text:  # An unset variable is reported when the source is used.
        return text
    try:
        url = urlsplit(text)
        is_url = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        is_url = False
    if not is_url:
        raise ValueError("is not a URL. Write it like https://api.supplier.example/v1")
    if url.username or url.query or url.fragment:
        raise ValueError("has a login, ? or # in it. Move those to `credentials` and `params`")
    return text


def check_url_with_query(text: str) -> str:
    check_url(text.partition("?")[0])
    return text


def _check_encoding(name: str) -> str:
    if not is_encoding(name):
        raise ValueError("is not an encoding. Name one like cp1251 or utf-16")
    return name


def _check_proxy(text: str) -> str:
    if not text.startswith(("http://", "https://", "socks5://", "socks5h://", "${")):
        raise ValueError("is not a proxy's URL. Write it like http://host:3128 or socks5://host:1080")
    return text


def _check_plain_path(text: str) -> str:
    if not Expression(text).keys:
        raise ValueError("must be a key or a path of keys, such as `meta.fetched_at`")
    return text


def _check_credential_name(name: str) -> str:
    if not (0 < len(name) <= 100 and name.isprintable()) or "..." in name:
        raise ValueError('cannot name a Dagster partition. Use 1 to 100 printable characters, without "..."')
    return name


def _check_vat_rate(rate: Decimal) -> Decimal:
    if rate and not 1 <= rate <= 100:
        raise ValueError("is not a percentage from 1 to 100, or 0. A rate of 20% is 20, not 0.2")
    return rate


def ignore_case(tag: str) -> BeforeValidator:
    def normalize(block: Any) -> Any:
        if isinstance(block, dict) and isinstance(block.get(tag), str):
            return block | {tag: block[tag].lower().replace("-", "_")}
        return block

    return BeforeValidator(normalize)


def _normalize_timezone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in zones:
        fix = suggest(name, zones.values())
        raise ValueError(f"is not a time zone. {fix if '?' in fix else 'Name one like Europe/Moscow'}")
    return zones[name.lower()]


class _AnyCase(BeforeValidator):
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """So that an editor takes `POST` as well as `post`."""
        spelt = handler(schema)
        return spelt | {"enum": [*spelt["enum"], *map(str.upper, spelt["enum"])]} if "enum" in spelt else spelt


TimeZone = Annotated[str, AfterValidator(_normalize_timezone)]
AnyCase = _AnyCase(lambda value: value.lower() if isinstance(value, str) else value)
BaseUrl = Annotated[str, AfterValidator(lambda text: check_url(text).rstrip("/"))]
Encoding = Annotated[str, AfterValidator(_check_encoding)]
JmesPath = Annotated[str, AfterValidator(lambda text: Expression(text).text)]
VatRate = Annotated[Decimal, AfterValidator(_check_vat_rate)]
OneOrMany = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value, str | list[str])
]
Keys = Annotated[list[str], AfterValidator(lambda keys: list(dict.fromkeys(filter(None, map(str.strip, keys)))))]
Ratio = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """A block of the config. A key with no value counts as absent, and a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, block: Any) -> Any:
        if not isinstance(block, dict):
            return {} if block is None else block
        for key in block.keys() - cls.model_fields.keys():
            raise PydanticCustomError("unknown_key", "", {"key": key, "fix": suggest(key, cls.model_fields)})
        return {key: value for key, value in block.items() if value is not None}


class CredentialSettings(Settings):
    login: SecretStr | None = None
    """A user name."""
    password: SecretStr | None = None
    """A password."""
    token: SecretStr | None = None
    """An API key."""
    client_id: SecretStr | None = None
    """For OAuth 2."""
    client_secret: SecretStr | None = None
    """For OAuth 2."""


class SweepSettings(Settings):
    """When and how carefully one kind of sweep runs. None of this changes what a page holds."""

    cron: Annotated[str, AfterValidator(check_cron)] | None = None
    """When to sweep: five fields, or a word such as `@daily`. Without it, on demand."""
    stale_threshold_seconds: int | None = Field(None, gt=0, lt=2**31)
    """How late a sweep may be: by default 14400 for a catalog, and 900 for commerce."""
    stall_seconds: int | None = Field(None, gt=0, lt=2**31)
    """How long a run may save no page before it is ended and resumed: by default at least 1800."""
    concurrency: int | None = Field(None, ge=1, le=64)
    """Overrides the source's."""
    max_bad_ratio: Ratio | None = None
    """Overrides the source's."""
    max_retire_ratio: Ratio | None = None
    """Overrides the source's."""
    full_every_days: float | None = Field(None, ge=0, le=3650)
    """Overrides the source's."""


class CatalogSettings(SweepSettings):
    ignore: list[Annotated[str, AfterValidator(_check_plain_path)]] = []
    """Catalog fields to leave out of `attributes`, such as `meta.fetched_at`."""


class CommerceSettings(SweepSettings):
    needs_catalog: bool = False
    """Make commerce wait for the catalog's first complete sweep."""


class HttpSettings(Settings):
    description: str | None = None
    """Markdown to show on the assets."""
    base_url: BaseUrl
    """The root of the API."""
    rate_rps: float = Field(5, ge=0.001)
    """Requests a second."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """How long the server may be silent."""
    max_attempts: int = Field(5, ge=1, le=20)
    """How many times a request is tried."""
    ca_file: str | None = None
    """A PEM file with the only authority to trust for this host."""
    client_cert: OneOrMany = Field([], max_length=2)
    """A PEM file with our certificate and its unencrypted key, or a list of the two files."""
    proxy: Annotated[str, AfterValidator(_check_proxy)] | None = Field(None, repr=False)
    """An `http`, `https`, `socks5` or `socks5h` URL, for this host only."""
    _environment: Environment | None = None

    def model_post_init(self, context: Any) -> None:
        self._environment = context

    @property
    def variables(self) -> Mapping[str, str]:
        """The process's, and those of the `.env` beside the config."""
        return self._environment.variables if self._environment else os.environ

    @property
    def home(self) -> Path:
        """INGEST_HOME."""
        return (self._environment or Environment.load()).home

    def locate(self, path: str) -> Path:
        """A relative path starts at the config's folder."""
        return (self._environment.config_path.parent if self._environment else Path()) / Path(path).expanduser()

    @property
    def host(self) -> str:
        """Whose request budget it uses."""
        with suppress(ValueError):  # An unset variable is reported when it is needed.
            url = urlsplit(self.base_url)
            if url.hostname:
                return f"{url.hostname}:{url.port or (443 if url.scheme == 'https' else 80)}"
        return self.base_url


class SourceSettings(HttpSettings):
    published_rate_rps: ClassVar[float | None] = None
    asks_by_sku: ClassVar[bool] = False
    is_experimental: ClassVar[bool] = False
    kind_defaults: ClassVar[dict[str, dict[str, int]]] = {}

    connector: str
    """`rest`, `file`, a built-in supplier, or a plug-in as `file.py:Class`."""
    credentials: dict[Annotated[str, AfterValidator(_check_credential_name)], CredentialSettings] = Field(
        {"default": CredentialSettings()}, min_length=1
    )
    """Your accounts, by name. Without any, there is one called `default`."""
    vat_rate: VatRate | None = None
    """The percentage to add to prices without VAT, whatever the supplier gives."""
    discounts: Annotated[
        Annotated[list[Discount], Tag("rules")] | Annotated[str, Tag("path")],
        Discriminator(lambda value: "path" if isinstance(value, str) else "rules"),
    ] = []
    """Your contract's discounts, or the path of a table of them."""
    price_type: str | None = None
    """The type of price that you buy at."""
    max_age_days: float | None = Field(None, gt=0, le=36_500)
    """Overrides `offers.max_age_days`."""
    own: bool = False
    """Its products are your own: they match, but never compete."""
    # Each kind's block may override these four.
    concurrency: int = Field(2, ge=1, le=64)
    """How many pages may be in flight."""
    max_bad_ratio: Ratio = 0.1
    """A page fails if over this share and over 10 of its records are bad. With 0, one is enough."""
    max_retire_ratio: Ratio = 0.2
    """The share of rows that may retire at once without approval."""
    full_every_days: float = Field(7, ge=0, le=3650)
    """How often an incremental source is swept in full."""
    catalog: CatalogSettings | None = CatalogSettings()
    """The sweep of products."""
    commerce: CommerceSettings | None = CommerceSettings()
    """The sweep of prices and stock."""

    @field_validator("credentials", mode="before")
    @classmethod
    def _read_empty_as_default(cls, credentials: Any) -> Any:
        return {"default": None} if credentials == {} else credentials

    @property
    def needs_stored_skus(self) -> bool:
        """Whether its commerce asks about the SKUs that its catalog has stored."""
        return self.asks_by_sku

    @property
    def has_twins(self) -> bool:
        """Whether its catalog and its commerce come from one file."""
        return False

    def list_urls(self) -> list[str]:
        """The addresses of its API as they are configured, with their queries. A key may be typed in any."""
        return [self.base_url]

    def list_borrowed(self, kind: Kind) -> dict[str, Any]:
        """Settings of the other kind's block that also decide how this kind's records are read."""
        return {}
