"""Asking about the stored catalog's SKUs, many to a call."""

from datetime import UTC, datetime

from resources.cursors.strategies import OpaqueStrategy
from resources.database.stored_catalog import StoredCatalog
from resources.errors import WaitRequiredError
from resources.sources.batches import fetch_batch
from tests.support.supplier import make_skus


def test_halving_keeps_its_progress_when_the_supplier_wants_a_wait(project, supplier):
    skus = make_skus(100)
    unknown, calls, records = set(skus[3:50:10]), [], []
    supplier.serve(skus)
    project.sweep()
    catalog, strategy = StoredCatalog(project.engine, "acme", "default"), OpaqueStrategy()

    def ask(batch):
        calls.append(batch)
        if len(calls) % 12 == 0:
            raise WaitRequiredError("Too many requests.", datetime.now(UTC))
        return None if unknown.intersection(batch) else batch

    boundary = strategy.initial()
    while not boundary.done and len(calls) < 500:
        try:
            page = fetch_batch(catalog, boundary, 50, ask)
        except WaitRequiredError:
            continue
        records += page.records
        boundary = strategy.advance(boundary, page.marker)

    assert records == [sku for sku in skus if sku not in unknown]
