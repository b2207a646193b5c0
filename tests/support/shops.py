"""Suppliers with a few goods each, swept and matched."""

from ingestion_assets.offers.refresh import keep_offers, refresh_offers

CATALOG_FIELDS = {"sku": "art", "name": "title", "brand": "brand", "article": "article", "barcode": "ean"}
CATALOG_FIELDS |= {"unit": "unit", "pack_size": "pack"}


def open_shop(project, name, *records, kinds=("catalog", "commerce"), settings=None, **commerce):
    """Sweeps the records, and leaves them unmatched. SKUs are `a0`, `a1` and so on, unless a record has its own."""
    commerce = {"currency": "RUB", "vat_included": True} | commerce
    project.declare(name, catalog={"fields": CATALOG_FIELDS}, commerce=commerce, **settings or {})
    project.supplier.serve(
        [{"art": f"{name}{n}", "price": 10, "unit": "шт"} | record for n, record in enumerate(records)]
    )
    for kind in kinds:
        project.sweep(kind, name)


def stock_shop(project, name, *records, **options):
    open_shop(project, name, *records, **options)
    refresh(project)


def refresh(project, **offers):
    if offers:
        project.configure(offers=offers)
    refresh_offers(project.engine, project.config)
    keep_offers(project.engine)


def list_matches(project):
    return sorted(
        project.column("SELECT array_agg(sku ORDER BY sku) FROM offers GROUP BY match_key HAVING count(*) > 1")
    )


def list_cheapest(project):
    return project.column("SELECT sku FROM offers WHERE is_cheapest ORDER BY sku")
