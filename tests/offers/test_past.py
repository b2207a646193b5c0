import pytest
from sqlalchemy import text

from ingestion_assets.offers.history import recall_offers
from tests.support.shops import stock_shop

pytestmark = pytest.mark.slow

READ = "SELECT sku, article, amount, unit_price, is_cheapest, suppliers, quantity, match_reason FROM {} ORDER BY sku"


def test_offers_of_a_past_time_are_those_that_were_read_then(project):
    one, two = {"brand": "A", "article": "1"}, {"brand": "A", "article": "2"}
    stock_shop(project, "a", one | {"price": 10, "stock": 3}, two)
    moments = {}
    for records in ([one | {"price": 9}], [two | {"price": 11}, one], [two | {"price": 8}], [two | {"price": 8}]):
        stock_shop(project, "b", *records)
        moments[project.column("SELECT now()")[0]] = project.sql(READ.format("offers"))
    assert len(set(map(str, moments.values()))) == 4

    for moment, expected in moments.items():
        with project.engine.begin() as connection:
            recall_offers(connection, moment)
            assert connection.execute(text(READ.format("pg_temp.offers"))).all() == expected
    assert project.sql(READ.format("offers")) == expected
