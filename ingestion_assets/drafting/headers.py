"""The headers that `ingest add` sends for its sample, and how they go into the config without their secrets."""

from collections.abc import Mapping, Sequence
from string import Template

from ingestion_assets.drafting.draft import Key
from resources.errors import ConfigError
from resources.settings.source import make_identifier


def parse_headers(lines: Sequence[str]) -> dict[str, str]:
    if not all(line.partition(":")[2].strip() for line in lines):
        raise ConfigError("--header needs a name and a value, as in --header 'Authorization: Bearer ${ACME_TOKEN}'.")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def expand_headers(headers: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    try:
        return {name: Template(text).substitute(variables) if "${" in text else text for name, text in headers.items()}
    except (KeyError, ValueError) as error:
        raise ConfigError(
            f"--header needs a variable that is not set: {error}. Export it, or add it to .env."
        ) from None


def draft_headers(source: str, headers: Mapping[str, str]) -> Key:
    """A value that was typed out may be a secret, so a variable stands in for it."""
    variables = {name: name_variable(source, name) for name, text in headers.items() if "${" not in text}
    remark = f"put {' and '.join(variables.values())} in .env" if variables else ""
    return Key("headers", {**headers, **{name: f"${{{variable}}}" for name, variable in variables.items()}}, remark)


def name_variable(source: str, key: str) -> str:
    return make_identifier(f"{source}_{key}").upper()
