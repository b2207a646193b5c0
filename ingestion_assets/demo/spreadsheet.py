"""An invented supplier with no API. It publishes a workbook, laid out for people to read."""

import io
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from itertools import groupby
from operator import attrgetter

import xlsxwriter
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ingestion_assets.demo.goods import WAREHOUSES, Good, Shop

_HEADER = ("№", "Артикул", "Наименование", "Бренд", "Ед.\nизм.", "Цена с НДС, руб.", *WAREHOUSES[:2])


def build_spreadsheet_shop(shop: Shop, has_bad_prices: Callable[[], bool] = lambda: False) -> Starlette:
    def price_list(request: Request) -> Response:
        factor = Decimal("0.01") if has_bad_prices() else Decimal(1)
        goods = [replace(good, price=good.scale_price(factor)) for good in shop.list_goods()]
        tag = {"ETag": f'"{max(good.changed_at for good in shop.list_all()).timestamp():.0f}x{factor}"'}
        if request.headers.get("If-None-Match") == tag["ETag"]:
            return Response(status_code=304, headers=tag)
        return Response(write_workbook(goods), headers=tag)

    return Starlette(routes=[Route("/price.xlsx", price_list)])


def write_workbook(goods: list[Good]) -> bytes:
    rows: list[tuple[object, ...]] = [("Прайс-лист",), (), _HEADER]
    for brand, section in groupby(sorted(goods, key=attrgetter("brand")), attrgetter("brand")):
        rows.append((None, brand))
        for good in section:
            price = float(good.price) if good.price else "по запросу"
            rows.append((len(rows), good.article, good.name, brand, good.unit, price, *good.stock[:2]))
    rows += [(), (None, None, "Цены действительны при полной предоплате.")]
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Прайс")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return content.getvalue()
