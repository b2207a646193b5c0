"""A loaded source: its partitions, its credentials and its policy."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from resources.errors import ConfigError
from resources.redaction import Secrets, find_typed_keys, find_url_keys
from resources.settings.common import KINDS, KeyPath, Kind, SourceSettings, SweepSettings, suggest

DEFAULT_STALE_THRESHOLD_SECONDS = {"catalog": 14400, "commerce": 900}
DEFAULT_STALL_SECONDS = 1800

# Changing one of these leaves a saved cursor good: they say when and as whom to ask, not what.
_OPERATIONAL_KEYS = {
    *SweepSettings.model_fields,
    *("description", "credentials", "auth", "rate_rps", "timeout_seconds", "max_attempts", "needs_catalog"),
    *("ca_file", "client_cert", "proxy", "vat_rate", "discounts", "price_type", "max_age_days", "own"),
}
# Any variable may be a secret, and is concealed. But one not named like a secret may also be a filter or an
# address, and to miss a change in those would join the halves of two different lists.
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|PWD|AUTH", re.IGNORECASE)
_URL_WITH_PATH = re.compile(r"https?://[^/?]+(?P<path>/[^?#]{6,})")


def make_identifier(name: str) -> str:
    """A source's name as Dagster and the environment can spell it."""
    return re.sub(r"[^A-Za-z0-9]", "_", name)


@dataclass(frozen=True)
class Partition:
    """One partition of one asset: the unit that has a cursor and a single writer."""

    source: str
    kind: Kind
    credential: str

    @property
    def key(self) -> str:
        return f"{self.kind}/credential/{quote(self.credential, safe='')}"

    def __str__(self) -> str:
        return f"{self.source}/{self.kind}/{self.credential}"


@dataclass(frozen=True)
class Credential:
    """One account at a supplier."""

    ref: str
    values: Mapping[str, str] = field(repr=False)
    secrets: Secrets = field(repr=False)
    location: str
    variables: tuple[str, ...] = ()
    """Those that its values come from."""

    def require(self, key: str) -> str:
        if key not in self.values:
            raise ConfigError(f'{self.location} has no `{key}`. Add one, as in {key}: "${{{key.upper()}}}".')
        return self.values[key]


@dataclass(frozen=True)
class Policy:
    """A kind's operational settings, with the source's and the defaults filled in."""

    cron: str | None
    stale_threshold_seconds: int
    stall_seconds: int
    concurrency: int
    max_bad_ratio: float
    max_retire_ratio: float
    full_every_days: float


@dataclass(frozen=True)
class Source:
    name: str
    settings: SourceSettings = field(repr=False)
    timezone: ZoneInfo
    config_path: Path
    secret_variables: Mapping[str, str] = field(repr=False)
    unset_variables: Mapping[KeyPath, str]
    rate_rps: float
    """The lowest among the config's sources on this host."""
    price_jump_ratio: float
    max_jumped_ratio: float
    """These two are from the `offers` block."""

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if getattr(self.settings, kind) is not None]

    @property
    def commerce_needs_catalog(self) -> bool:
        catalog, commerce = self.settings.catalog, self.settings.commerce
        is_needed = catalog and commerce and (commerce.needs_catalog or self.settings.needs_stored_skus)
        return bool(is_needed) and not self.settings.has_twins

    def list_twins(self, partition: Partition) -> list[Partition]:
        """The partitions that are swept, held and undone with this one, itself included: both kinds of one file."""
        return [replace(partition, kind=kind) for kind in KINDS] if self.settings.has_twins else [partition]

    def list_partitions(self, kind: Kind, credential: str | None = None) -> list[Partition]:
        """The kind's partition for one credential, or for each."""
        refs = list(self.settings.credentials)
        if kind not in self.kinds:
            raise ConfigError(f"{self.config_path}: sources.{self.name} has no `{kind}` block. Add one.")
        if credential is not None and credential not in refs:
            raise ConfigError(f"{self.name} has no credential `{credential}`. {suggest(credential, refs)}")
        return [Partition(self.name, kind, ref) for ref in refs if credential in (None, ref)]

    def get_policy(self, kind: Kind) -> Policy:
        names = set(SweepSettings.model_fields)
        values: dict[str, Any] = {"cron": None, "stale_threshold_seconds": DEFAULT_STALE_THRESHOLD_SECONDS[kind]}
        # A page may take many requests, and to wait for the budget is no stall.
        values["stall_seconds"] = max(DEFAULT_STALL_SECONDS, round(100 / self.rate_rps))
        values |= self.settings.model_dump(include=names) | self.settings.kind_defaults.get(kind, {})
        if kind == "commerce" and self.settings.asks_by_sku:  # The credentials take turns at one request budget.
            values["stale_threshold_seconds"] *= len(self.settings.credentials)
        for block in (self.settings, getattr(self.settings, kind)):
            values |= block.model_dump(include=names, exclude_unset=True)
        return Policy(**values)

    def get_credential(self, ref: str) -> Credential:
        """Raises if a variable that this credential needs is unset. No other is affected."""
        for keys, variable in self.unset_variables.items():
            if keys[0] != "credentials" or keys[1] == ref:
                raise ConfigError(
                    f"{self.config_path}: sources.{self.name}.{'.'.join(map(str, keys))} needs the variable "
                    f"{variable}, which is not set. Export it, or add it to {self.config_path.parent / '.env'}."
                )
        values = {key: value.get_secret_value() for key, value in self.settings.credentials[ref] if value}
        secrets = {**self.secret_variables, **values}  # Of two names for a value, the first is shown.
        secrets |= self._find_url_keys()
        secrets |= find_typed_keys(self.settings.model_dump(warnings=False), secrets.values())
        for name, value in self.secret_variables.items():
            if url := _URL_WITH_PATH.match(value):  # A server's reply may repeat the path alone.
                secrets[f"{name}_path"] = url["path"].rstrip("/")
        if "login" in values:
            secrets["basic"] = b64encode(f"{values['login']}:{values.get('password', '')}".encode()).decode()
        location = f"{self.config_path}: sources.{self.name}.credentials.{ref}"
        variables = tuple(name for name, value in self.secret_variables.items() if value in values.values())
        return Credential(ref, values, Secrets(secrets), location, variables)

    def _find_url_keys(self) -> dict[str, str]:
        """Those of variables are concealed by their own names."""
        keys = find_url_keys(self.settings.list_urls())
        return {name: key for name, key in keys.items() if key not in self.secret_variables.values()}

    def fingerprint_settings(self, kind: Kind) -> dict[str, str]:
        """A digest for each setting that decides what a page holds or how it is read.

        Secrets and defaults are left out, so neither a new secret nor a new release restarts a sweep.
        """
        own = self.settings.model_dump(exclude_defaults=True, exclude=_OPERATIONAL_KEYS | set(KINDS))
        block = getattr(self.settings, kind).model_dump(exclude_defaults=True, exclude=_OPERATIONAL_KEYS)
        values = own | {f"{kind}.{key}": value for key, value in block.items()} | self.settings.list_borrowed(kind)
        if typed_keys := list(self._find_url_keys()):  # A cursor has these names in place of the keys.
            values["keys in addresses"] = typed_keys
        secrets = Secrets({name: value for name, value in self.secret_variables.items() if _SECRET_NAME.search(name)})
        return {
            key: hashlib.sha256(json.dumps(secrets.conceal_within(value), sort_keys=True).encode()).hexdigest()
            for key, value in values.items()
        }
