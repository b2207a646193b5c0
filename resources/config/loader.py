"""Loads `ingest.yaml` into a `Config`, which is how the rest of the product sees it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError

from resources.config.document import ConfigDocument, describe_errors, describe_mistake
from resources.config.settings import (
    STATUS_URL_VARIABLE,
    UI_URL_VARIABLE,
    CelerySettings,
    OffersSettings,
    Operations,
    OperationsSettings,
    Owners,
)
from resources.errors import ConfigError
from resources.registry.settings import Marking, MarkingSettings
from resources.settings.common import KeyPath, OneOrMany, Settings, SourceSettings, TimeZone, suggest
from resources.settings.environment import Environment
from resources.settings.source import Partition, Policy, Source, make_identifier
from resources.sources.discovery import SHIPPED, PlugInSettings, find_settings

SOURCE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
BAD_SOURCE_NAME = "cannot name a source. Use up to 63 Latin letters, digits, _, - and ."
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
# A page size is no secret, and concealing it would garble every number that equals it.
_SMALL_NUMBER = re.compile(r"[\d.]{1,5}")

_Model = TypeVar("_Model", bound=Settings)


@dataclass(frozen=True)
class Config:
    environment: Environment
    timezone: ZoneInfo
    sources: Mapping[str, Source]
    offers: OffersSettings
    marking: Marking | None
    operations: Operations
    celery: CelerySettings | None
    owners: Sequence[str]
    definitions: Sequence[str]
    """The files and modules that hold the user's own Dagster definitions."""

    @property
    def partitions(self) -> list[Partition]:
        sources = self.sources.values()
        return [partition for source in sources for kind in source.kinds for partition in source.list_partitions(kind)]

    def get_source(self, name: str) -> Source:
        if name not in self.sources:
            raise ConfigError(f"{self.environment.config_path} has no source `{name}`. {suggest(name, self.sources)}")
        return self.sources[name]

    def list_twins(self, partition: Partition) -> list[Partition]:
        source = self.sources.get(partition.source)
        return source.list_twins(partition) if source else [partition]

    def get_policy(self, partition: Partition) -> Policy:
        return self.sources[partition.source].get_policy(partition.kind)


class TopLevel(OperationsSettings):
    timezone: TimeZone = "UTC"
    """The zone of crons, of a day's end, and of suppliers' dates that name none."""
    sources: dict[str, dict[str, Any]] = Field({}, repr=False)
    """The sources, by name: up to 63 Latin letters, digits, `_`, `-` and `.`."""
    offers: OffersSettings = OffersSettings()
    """How offers are compared."""
    marking: dict[str, Any] | None = Field(None, repr=False)
    """How marking codes are checked."""
    celery: CelerySettings | None = None
    """Sends runs to workers."""
    owners: Owners = []
    """The assets' owners in the UI: e-mail addresses, or `team:NAME`."""
    definitions: OneOrMany = []
    """Files or modules with your own assets."""


class _Variables:
    """Fills in `${NAME}`, and remembers which names were secrets and which were unset."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._values = environment.variables
        self.secrets: dict[str, str] = {}
        self.unset: dict[KeyPath, str] = {}

    def expand(self, value: Any, keys: KeyPath = ()) -> Any:
        if isinstance(value, dict):
            return {key: self.expand(item, (*keys, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, (*keys, index)) for index, item in enumerate(value)]
        return _VARIABLE.sub(lambda match: self._look_up(match[1], keys), value) if "${" in (value or "") else value

    def describe_unset(self) -> str:
        return f"\nThese variables are not set: {', '.join(sorted(set(self.unset.values())))}." if self.unset else ""

    def _look_up(self, name: str, keys: KeyPath) -> str:
        if name not in self._values:
            self.unset[keys] = name
            return f"${{{name}}}"
        if not _SMALL_NUMBER.fullmatch(self._values[name]):
            self.secrets[name] = self._values[name]
        return self._values[name]


def load_config(environment: Environment) -> Config:
    """Raises one `ConfigError` that lists the mistakes. An unset variable fails only where it is used."""
    document = ConfigDocument(environment.config_path)
    top, operations = _load_top_level(document, environment)
    sources: dict[str, Source] = {}
    claimed: dict[str, str] = {}
    mistakes = []
    for name, block in top.sources.items():
        try:
            _claim_name(document, name, claimed)
            sources[name] = _load_source(document, name, block, top, environment)
        except ConfigError as error:
            mistakes.append(str(error))
    for keys, product in top.offers.list_named_products():
        if (name := product.partition("/")[0]) not in top.sources:
            problem = f"names a product of `{name}`, which is no source. {suggest(name, top.sources)}"
            mistakes.append(describe_mistake(document, ("offers", *keys), problem))
    if mistakes:
        raise ConfigError("\n".join(mistakes))
    marking = None if top.marking is None else _load_marking(document, top.marking, ZoneInfo(top.timezone), environment)
    return Config(
        environment,
        ZoneInfo(top.timezone),
        _share_rates(sources),
        top.offers,
        marking,
        operations,
        top.celery,
        top.owners,
        top.definitions,
    )


def reload_config(last_good: Config) -> Config:
    """The config as its file and `.env` stand now, unless they have a mistake."""
    try:
        return load_config(Environment.load(last_good.environment.config_path))
    except ConfigError:
        return last_good


def load_operations(environment: Environment) -> Operations:
    """It survives a mistake in a source, so that someone can be told of that mistake."""
    return _load_top_level(ConfigDocument(environment.config_path), environment)[1]


def load_broker_url(environment: Environment) -> str | None:
    """None if runs stay on this machine."""
    top, operations = _load_top_level(ConfigDocument(environment.config_path), environment)
    if variable := operations.unset_variables.get("celery.broker"):
        raise ConfigError(
            f"celery.broker needs the variable {variable}, which is not set. Export it, or add it to .env."
        )
    return top.celery.broker if top.celery else None


def _load_top_level(document: ConfigDocument, environment: Environment) -> tuple[TopLevel, Operations]:
    variables, values = _Variables(environment), document.values
    if isinstance(values, dict):
        values = values | variables.expand(
            {key: values.get(key) for key in (*OperationsSettings.model_fields, "celery")}
        )
    top = _validate(TopLevel, document, (), values, variables)
    ui_url = top.ui_url if ("ui_url",) not in variables.unset else None
    ui_url = ui_url or environment.variables.get(UI_URL_VARIABLE, "http://127.0.0.1:3000")
    status_url = top.status_url if ("status_url",) not in variables.unset else None
    unset = {".".join(map(str, keys)): name for keys, name in variables.unset.items()}
    return top, Operations(top, ui_url, status_url or environment.variables.get(STATUS_URL_VARIABLE), unset)


def _load_marking(
    document: ConfigDocument, block: dict[str, Any], timezone: ZoneInfo, environment: Environment
) -> Marking:
    variables = _Variables(environment)
    settings = _validate(MarkingSettings, document, ("marking",), variables.expand(block), variables)
    return Marking(settings, timezone, document.path, variables.secrets, variables.unset)


def _share_rates(sources: dict[str, Source]) -> dict[str, Source]:
    """Sources on one host share a budget, and the lowest rate wins."""
    slowest_last = sorted(sources.values(), key=lambda source: -source.rate_rps)
    rates = {source.settings.host: source.rate_rps for source in slowest_last}
    return {name: replace(source, rate_rps=rates[source.settings.host]) for name, source in sources.items()}


def _claim_name(document: ConfigDocument, name: str, claimed: dict[str, str]) -> None:
    if not SOURCE_NAME.fullmatch(name):
        raise ConfigError(describe_mistake(document, ("sources", name), BAD_SOURCE_NAME))
    if (other := claimed.setdefault(make_identifier(name).upper(), name)) != name:
        problem = f"differs from `{other}` only in case or punctuation. Rename one"
        raise ConfigError(describe_mistake(document, ("sources", name), problem))


def _load_source(
    document: ConfigDocument, name: str, block: dict[str, Any], top: TopLevel, environment: Environment
) -> Source:
    keys = ("sources", name)
    connector = str(block.get("connector") or "")
    model: type[SourceSettings] | None = PlugInSettings
    if ":" not in connector:
        connector = connector.lower()
        model = find_settings(connector) if connector in SHIPPED else None
    if model is None:
        fix = suggest(connector, [*SHIPPED, "package.module:Class"])
        problem = f"is {'unknown' if connector else 'missing'}. {fix}"
        raise ConfigError(describe_mistake(document, (*keys, "connector"), problem))
    variables = _Variables(environment)
    expanded = variables.expand(block) | _read_rate_override(name, environment) | {"connector": connector}
    settings = _validate(model, document, keys, expanded, variables)
    return Source(
        name,
        settings,
        ZoneInfo(top.timezone),
        document.path,
        variables.secrets,
        variables.unset,
        settings.rate_rps,
        top.offers.price_jump_ratio,
        top.offers.max_jumped_ratio,
    )


def _read_rate_override(source: str, environment: Environment) -> dict[str, float]:
    variable = f"SUPPLIER_{make_identifier(source).upper()}_RATE_RPS"
    if variable not in environment.variables:
        return {}
    try:
        rate = float(environment.variables[variable])
    except ValueError:
        rate = math.nan
    if not 0.001 <= rate < math.inf:
        raise ConfigError(f"{variable} must be a number of requests a second, 0.001 or more, such as 0.5.")
    return {"rate_rps": rate}


def _validate(
    model: type[_Model], document: ConfigDocument, keys: KeyPath, block: Any, variables: _Variables
) -> _Model:
    try:
        return model.model_validate(block, context=variables.environment)
    except ValidationError as error:
        mistakes = describe_errors(document, keys, block, error)
    # Raised out here so that pydantic's error, which holds the values, is not chained to it.
    raise ConfigError("\n".join(mistakes) + variables.describe_unset())
