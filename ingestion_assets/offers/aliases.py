"""Brings the config's brand aliases to the `offers` view."""

from sqlalchemy import Engine

from resources.config.loaded import Config
from resources.database.queries import query


def sync_brand_aliases(engine: Engine, config: Config) -> None:
    pairs = [(alias, brand) for brand, aliases in config.offers.brand_aliases.items() for alias in aliases]
    values = {"aliases": [alias for alias, _ in pairs], "brands": [brand for _, brand in pairs]}
    with engine.begin() as connection:
        connection.execute(query("offers/sync_aliases"), values)
