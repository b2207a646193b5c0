"""Finds the files of a 1C exchange, which has its catalog and its offers side by side."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from resources.errors import SupplierError
from resources.settings.common import Kind
from resources.sources.file.feeds.commerceml import CommerceMlFeed
from resources.sources.file.paging import PAGE_RECORDS

_EXCHANGE_FILE = re.compile(r"(import|offers)(?=[^/]*$)")


class Exchange(NamedTuple):
    urls: dict[Kind, str]
    catalog_remark: str = ""


def find_exchange(url: str, config_folder: Path, encoding: str | None) -> Exchange | None:
    """None if the other file is not there. If only the offers have the variants, the file given is the catalog."""
    products, offers = _EXCHANGE_FILE.sub("import", url), _EXCHANGE_FILE.sub("offers", url)
    if products == offers or not all((config_folder / path).is_file() for path in (products, offers)):
        return None
    in_products, in_offers = (_describes_variants(config_folder / path, encoding) for path in (products, offers))
    if in_products or not in_offers:
        return Exchange({"catalog": products, "commerce": offers})
    remedy = "" if url == offers else ". Give that file here too, or those prices will have no product"
    remark = f"only the offers' file has the variants, product#variant, that the prices are for{remedy}"
    return Exchange({"catalog": url, "commerce": offers}, remark)


def _describes_variants(path: Path, encoding: str | None) -> bool:
    """To judge by its first records. Whoever reads it next says what is wrong with a bad file."""
    with suppress(SupplierError), path.open("rb") as file:
        records = islice(CommerceMlFeed(file, "catalog", encoding), PAGE_RECORDS)
        return any("#" in (CommerceMlFeed.read_sku(record) or "") and record.get("Наименование") for record in records)
    return False
