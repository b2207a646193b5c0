from datetime import timedelta
from itertools import product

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

    for (moment, expected), compares_all in product(moments.items(), (False, True)):
        with project.engine.begin() as connection:
            recall_offers(connection, moment, compares_all=compares_all)
            assert connection.execute(text(READ.format("pg_temp.offers"))).all() == expected
    assert project.sql(READ.format("offers")) == expected


def test_age_of_a_past_offer_is_what_it_was_then(project):
    stock_shop(project, "a", {"price": 10, "stock": 3})
    ((confirmed_at,),) = project.sql("SELECT price_confirmed_at FROM offers")
    with project.engine.begin() as connection:
        recall_offers(connection, confirmed_at + timedelta(hours=1))
        ages = connection.execute(text("SELECT price_age_seconds, stock_age_seconds FROM pg_temp.offers")).all()
    assert ages == [(3600, 3600)]
