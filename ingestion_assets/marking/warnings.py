"""The watch rules: warnings about our own codes, raised as each batch is saved and counted once a pass."""

from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, Engine

from ingestion_assets.marking.memo import Code
from resources.database.arrays import to_integer_array
from resources.database.queries import query
from resources.registry.settings import MarkingSettings


class DigestRow(NamedTuple):
    """One product under one rule. The fields after `new_codes` are of the whole rule."""

    rule: str
    gtin: str | None
    product_name: str | None
    codes: int
    new_codes: int
    rule_codes: int
    rule_new_codes: int
    rule_products: int
    first_raised_at: datetime
    digested_at: datetime


class _Warning(msgspec.Struct):
    code_id: int
    rule: str
    detail: str


def save_warnings(connection: Connection, settings: MarkingSettings, answered: list[tuple[Code, Code]]) -> None:
    """Takes each code as it was and as it is. Call once the states and the facts are stored."""
    own, watched, rules = set(settings.own_inns), set(settings.watched_statuses), settings.watch_rules
    warnings, perishable = [], []
    for old, new in answered:
        if new.owner_inn in own and new.status in watched:
            perishable.append(new.code_id)
            if new.blocked_by:
                warnings.append(_Warning(new.code_id, "blocked", new.blocked_by))
        if old.compared != new.compared and old.owner_inn in own:
            # The registry may hide the owner of a code that it has retired or lost.
            if old.status in watched and new.owner_inn and new.owner_inn != old.owner_inn:
                warnings.append(_Warning(new.code_id, "owner_changed", new.owner_inn))
            if new.status and new.status != old.status and new.status in settings.alert_statuses:
                warnings.append(_Warning(new.code_id, "status_changed", new.status))
    values = {
        "warnings": msgspec.json.encode([warning for warning in warnings if warning.rule in rules]).decode(),
        "answered": to_integer_array([new.code_id for _, new in answered]),
        "perishable": to_integer_array(perishable if "expiring" in rules else []),
        "days": settings.expiry_warning_days,
    }
    connection.execute(query("deliveries/save_warnings"), values)


def close_pass(engine: Engine, settings: MarkingSettings) -> None:
    """Let the digest count the warnings that were raised since the last one. If there are any, it is alerted."""
    with engine.begin() as connection:
        connection.execute(query("deliveries/lock_digest"))
        connection.execute(query("deliveries/close_pass"), {"rules": settings.watch_rules})
        connection.execute(query("deliveries/count_warnings"))


def recount_warnings(engine: Engine) -> None:
    """Call when codes have left with their warnings."""
    with engine.begin() as connection:
        connection.execute(query("deliveries/lock_digest"))
        connection.execute(query("deliveries/count_warnings"))


def read_digest(engine: Engine) -> list[DigestRow]:
    with engine.connect() as connection:
        return [DigestRow(*row) for row in connection.execute(query("deliveries/read_digest"))]
