"""Writes an invented price list. It runs as a process of its own, so that its memory is not counted as another's."""

import csv
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from xml.sax.saxutils import escape

import xlsxwriter

HEADER = ("Артикул", "Наименование", "Бренд", "Ед. изм.", "Цена", "Остаток")

Rows = Iterator[tuple[str, str, str, str, Decimal, int]]


def make_price(number: int, day: int = 0) -> Decimal:
    """One in a hundred changes each day."""
    return Decimal(100 + number * 7919 % 5_000_000 + (day + number % 100) // 100).scaleb(-2)


def make_name(number: int) -> str:
    return f"Выключатель автоматический {number % 4 + 1}P {number % 63 + 1}А, серия {number}"


def _make_rows(count: int, day: int) -> Rows:
    for number in range(count):
        yield (
            f"{number * 7919 % 10**7:07}-{number % 97}",
            make_name(number),
            f"Бренд {number % 50}",
            "шт",
            make_price(number, day),
            number % 500,
        )


def _write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(HEADER)
        writer.writerows(rows)


def _write_xlsx(path: Path, rows: Rows) -> None:
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, row)


def _write_yml(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("<yml_catalog><shop><offers>\n")
        for sku, name, brand, _, price, quantity in rows:
            file.write(
                f'<offer id="{sku}"><name>{escape(name)}</name><vendor>{brand}</vendor><price>{price}</price>'
                f"<currencyId>RUR</currencyId><count>{quantity}</count></offer>\n"
            )
        file.write("</offers></shop></yml_catalog>")


if __name__ == "__main__":
    target, made = Path(sys.argv[1]), _make_rows(int(sys.argv[2]), int(sys.argv[3]))
    {".csv": _write_csv, ".xlsx": _write_xlsx, ".yml": _write_yml}[target.suffix](target, made)
