"""Stores each source's discounts, in a form in which a view finds a product's rule by index."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from typing import Any

from sqlalchemy import Connection

from ingestion_assets.offers.matching.articles import Brands
from ingestion_assets.offers.tables import read_discounts
from resources.database.queries import query
from resources.errors import ConfigError
from resources.formats.tables.vocabulary import keep_letters
from resources.settings.discounts import Discount
from resources.settings.source import Source


def list_discounts(source: Source) -> dict[str, Discount]:
    """By where each is written, the most specific first."""
    given = source.settings.discounts
    if isinstance(given, str):
        rules = read_discounts(source.settings.locate(given), source.name)
    else:
        rules = {f"discounts.{number}": rule for number, rule in enumerate(given)}
    places: dict[str, str] = {}
    for place, rule in rules.items():
        earlier = places.setdefault(rule.model_dump_json(exclude={"percent"}).casefold(), place)
        if rules[earlier].percent != rule.percent:
            raise ConfigError(f"{earlier} and {place} give the same products different discounts. Remove one.")
    return dict(sorted(rules.items(), key=lambda item: _rank(item[1]), reverse=True))


def _rank(rule: Discount) -> tuple[Any, ...]:
    """Of rules for the same products, the one that began last wins, and then the one that ends first."""
    days = rule.first_day or date.min, date.max - (rule.last_day or date.max)
    return len(rule.article_prefix or ""), len(rule.attribute), bool(rule.brand), *days, -rule.percent


def save_discounts(connection: Connection, source: Source, brand_aliases: Mapping[str, list[str]]) -> None:
    """It writes only if they have changed."""
    rules, values = list_discounts(source), {"source": source.name}
    brands = Brands.from_config(brand_aliases)
    known = [*brand_aliases, *(alias for aliases in brand_aliases.values() for alias in aliases)]
    if any(rule.brand for rule in rules.values()):
        known += connection.scalars(query("offers/list_double_brands"), values)
    paths: dict[str, list[str]] = {}
    if any(rule.attribute for rule in rules.values()):
        for attributes in connection.scalars(query("offers/sample_attributes"), values):
            for path in _list_paths(attributes):
                paths.setdefault(keep_letters(path[-1]), path)
                paths[keep_letters("".join(path))] = path

    def spell(brand: str) -> list[str]:
        return sorted({brand, *(name for name in known if set(brands.name(name)) & set(brands.name(brand)))})

    def start(day: date) -> str:
        return datetime.combine(day, time.min, source.timezone).isoformat()

    spellings = {brand: spell(brand) for brand in {rule.brand for rule in rules.values()} if brand}
    rows = [
        {
            "precedence": precedence,
            "place": place,
            "percent": str(rule.percent),
            "starts_at": rule.first_day and start(rule.first_day),
            "ends_at": start(rule.last_day + timedelta(1)) if rule.last_day and rule.last_day < date.max else None,
            "prefix": rule.article_prefix or None,
            "brand": brand,
            "attributes": {
                "$" + "".join(f".{json.dumps(step)}" for step in paths.get(keep_letters(key), [key])): value
                for key, value in rule.attribute.items()
            },
        }
        for precedence, (place, rule) in enumerate(rules.items())
        for brand in (spellings[rule.brand] if rule.brand else [None])
    ]
    text = json.dumps(rows)
    digest = hashlib.sha256(text.encode()).hexdigest() if rows else None
    if digest != connection.scalar(query("offers/get_discounts_digest"), values):
        connection.execute(query("offers/save_discounts"), values | {"rows": text, "digest": digest})


def _list_paths(attributes: dict[str, Any]) -> Iterator[list[str]]:
    for key, value in attributes.items():
        yield from ([key, *path] for path in _list_paths(value)) if isinstance(value, dict) else [[key]]
