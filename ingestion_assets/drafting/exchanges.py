"""Finds the files of a 1C exchange, which has its catalog and its offers side by side."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from resources.errors import SupplierError
from resources.settings.common import Kind
from resources.sources.file.feeds.commerceml import CommerceMlFeed
from resources.sources.file.paging import PAGE_RECORDS

_EXCHANGE_FILE = re.compile(r"(import|offers)(?=[^/]*$)")


def find_exchange_files(url: str, config_folder: Path, encoding: str | None) -> dict[Kind, str]:
    """Empty if the other file is not there. Offers are their own catalog where only they have the variants."""
    products, offers = _EXCHANGE_FILE.sub("import", url), _EXCHANGE_FILE.sub("offers", url)
    if products == offers or not all((config_folder / path).is_file() for path in (products, offers)):
        return {}
    is_own_catalog = (
        url == offers
        and _describes_variants(config_folder / offers, encoding)
        and not _describes_variants(config_folder / products, encoding)
    )
    return {"catalog": offers if is_own_catalog else products, "commerce": offers}


def _describes_variants(path: Path, encoding: str | None) -> bool:
    """To judge by its first records. Whoever reads it next says what is wrong with a bad file."""
    with suppress(SupplierError), path.open("rb") as file:
        records = islice(CommerceMlFeed(file, "catalog", encoding), PAGE_RECORDS)
        return any("#" in (CommerceMlFeed.read_sku(record) or "") and record.get("Наименование") for record in records)
    return False
