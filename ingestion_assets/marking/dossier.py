"""All that is known of one code: its goods, its box, the deliveries that brought it, and its history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Engine, Row

from ingestion_assets.marking.codes import canonicalize, list_other_readings
from ingestion_assets.marking.imports.importer import Import, get_import
from resources.database.queries import query
from resources.errors import ConfigError
from resources.registry.settings import CodeRules


class Arrival(NamedTuple):
    subject: Import
    line: int | None
    is_listed: bool
    """False if only its box is."""
    verdict: str | None
    """On the code, in that import's last verification."""


@dataclass(frozen=True)
class Dossier:
    cis: str
    current: Row[Any]
    """Of `marking_codes`."""
    box: str | None
    arrivals: list[Arrival]
    history: Sequence[Row[Any]]
    """Of `marking_code_history`, oldest first."""
    contents: Sequence[Row[Any]]
    """Each with its `cis` and its `status`."""


def read_dossier(engine: Engine, rules: CodeRules, text: str) -> Dossier:
    """Takes any spelling. Raises `BadRecordError` if it is no code, and `ConfigError` if it has not been imported."""
    typed = canonicalize(text, rules)
    with engine.connect() as connection:
        for cis in (typed, *list_other_readings(typed, rules)):
            if current := connection.execute(query("marking/get_code"), {"cis": cis}).one_or_none():
                break
        else:
            box = connection.scalar(query("marking/find_box"), {"cis": typed})
            packed = f"The registry lists it in the box {box}." if box else "Letter case matters in a code."
            raise ConfigError(f"{typed} has not been imported. {packed}")
        key = {"cis": cis}
        imports = connection.execute(query("imports/list_of_code"), key).all()
        return Dossier(
            cis,
            current,
            current.parent or connection.scalar(query("marking/find_box"), key),
            [Arrival(get_import(connection, import_id), *rest) for import_id, *rest in imports],
            connection.execute(query("marking/list_history"), key).all(),
            connection.execute(query("marking/list_contents"), key).all(),
        )
