"""Records are read many at a time, and each comes out as it would alone."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ingestion_assets.sweeps.records import read_records
from resources.connectors import open_connector
from resources.errors import SweepError
from tests.support.supplier import Answer

VALUES = st.sampled_from([None, "", "5", "1,5", "1,234", "-1", "шт", "a\x00", "по запросу", 7, True, {"a": 1}])
ENTRIES = st.lists(st.fixed_dictionaries({}, optional=dict.fromkeys(["n", "at", "unit"], VALUES)), max_size=3)
RECORDS = VALUES | st.fixed_dictionaries(
    {"art": st.sampled_from(["A", "B", "C", None])}, optional={"unit": VALUES, "list": ENTRIES | VALUES}
)


@pytest.fixture(params=["catalog", "commerce"])
def connector(request, project):
    fields = {"sku": "art", "price": "n", "price_type": "at", "quantity": "n", "warehouse": "at", "unit": "unit"}
    project.declare(
        catalog={"fields": {"sku": "art", "unit": "unit", "pack_size": "list[0].n"}},
        commerce={"fields": fields, "price_records": "list", "stock_records": "list"},
    )
    source = project.config.get_source("acme")
    with open_connector(source, source.list_partitions(request.param)[0], project.engine) as connector:
        yield connector


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(records=st.lists(RECORDS, max_size=8))
def test_record_is_read_the_same_whatever_its_neighbours(connector, records):
    def read(some):
        reading = read_records(connector, some, "")
        return [(reading.skus[place], reading.rows[place], reading.bad.get(place)) for place in range(len(some))]

    assert read(records) == [read([record])[0] for record in records]


PLUG_IN = """
from datetime import date
from decimal import Decimal

from ingestion_assets import Connector, FetchResult, PageMarker, Product


class Acme(Connector):
    shared = {"tags": {"b", "a"}, "since": date(2020, 1, 2), "kg": Decimal("1.50"), "size": {}}

    def fetch(self, request):
        return FetchResult([{"code": "A"}, {"code": "B"}], PageMarker(record_count=2, is_last=True))

    def read_sku(self, record, listing):
        return record["code"]

    def parse(self, sku, record, listing):
        self.shared["size"]["of"] = sku
        yield Product(sku=sku, barcode=["1", "2"], attributes=self.shared)
"""


def test_plug_ins_row_is_stored_as_it_was_yielded(project, supplier):
    (project.folder / "acme.py").write_text(PLUG_IN)
    project.declare_exactly("acme", connector="acme.py:Acme", base_url=supplier.url)
    project.sweep()
    assert project.sql("SELECT barcode, attributes FROM products ORDER BY sku") == [
        ('["1","2"]', {"tags": ["a", "b"], "since": "2020-01-02", "kg": 1.5, "size": {"of": sku}}) for sku in "AB"
    ]


def test_plug_ins_link_is_saved_without_its_key_and_resumed_with_it(project, supplier):
    fetch = """reply = self.http.request(request.boundary.token or "/first").document
        return FetchResult([reply], PageMarker(record_count=1, next_token=reply["next"]))

    def build_strategy(self):
        return OpaqueStrategy()"""
    code = re.sub("return FetchResult.*", fetch, PLUG_IN).replace("Product\n", "Product, OpaqueStrategy\n")
    (project.folder / "acme.py").write_text(code)
    credentials = {"main": {"token": "plantedword"}}
    project.declare_exactly("acme", connector="acme.py:Acme", base_url=supplier.url, credentials=credentials)
    replies = {"/first": {"code": "A", "next": "/second?key=plantedword"}, "/second": Answer("No", 400)}
    supplier.answer = lambda request: replies[request.path]
    with pytest.raises(SweepError):
        project.sweep()
    assert "plantedword" not in project.dump()

    replies["/second"] = {"code": "B", "next": None}
    supplier.requests.clear()
    project.sweep()
    assert ([each.params for each in supplier.requests], project.active_skus()) == (
        [{"key": "plantedword"}],
        ["A", "B"],
    )


@pytest.mark.parametrize("number", ["NaN", "sNaN", "Infinity", "-Infinity"])
def test_row_with_a_number_that_is_none_is_quarantined(project, supplier, number):
    rows = f"""yield from [Stock(sku=sku), Price(sku=sku, amount=Decimal("{number}" if sku == "A" else 1))]"""
    code = PLUG_IN.replace("Product\n", "Price, Stock\n").replace('"B"', f'"{number}"').partition("self.shared[")[0]
    (project.folder / "acme.py").write_text(code + rows)
    project.declare_exactly("acme", connector="acme.py:Acme", base_url=supplier.url, commerce={})
    project.sweep("commerce")
    assert project.sql("SELECT sku, reason FROM quarantine") == [("A", f"amount is {number}, which is not a number.")]
    assert project.column("SELECT sku FROM prices UNION ALL SELECT sku FROM stock") == [number, number]
