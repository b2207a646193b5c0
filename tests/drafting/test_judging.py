"""From `ingest add` to stored rows: which column is what. ` / ` parts the lines of a file."""

import io
from decimal import Decimal

import pytest
import xlsxwriter

from ingestion_assets.cli import add as command
from resources.errors import IngestError
from tests.drafting.test_add import add, sweep
from tests.support.files import list_prices
from tests.support.tables import make_workbook, repack


def load(project, content):
    add(project, content.replace(" / ", "\n") + "\n" if isinstance(content, str) else content)
    assert not any(sweep(project))


def show(project, query):
    """Rows as text, with no trailing nulls."""
    rows = (";".join("" if cell is None else str(cell) for cell in row).rstrip(";") for row in project.sql(query))
    return " / ".join(sorted(rows))


KEYS = {
    "maker's name": (
        "Наименование производителя;Номер детали;Наименование;Цена / Альфа;A-100;Реле;500 / Альфа;A-200;Колодка;90",
        "A-100;Реле;Альфа / A-200;Колодка;Альфа",
    ),
    "order code": ("Order code,Description,List price (EUR) / X1,Relay,5", "X1;Relay"),
    "1C's titles": (
        "Номенклатура.Код;Ценовая группа/ Номенклатура/ Характеристика номенклатуры;Цена / 24;Коннектор;25",
        "24;Коннектор",
    ),
    "code of a group": (
        "Код;Артикул;Товар;Цена / 7;A;Реле;5 / 7;B;Щит;6 / 7;C;Лампа;7",
        "A;Реле / B;Щит / C;Лампа",
    ),
    "unusual code": ("Sr. No;Description;Acme Ref No;Price / 1;Bolt;7001;5 / 2;Bolt;7005;6", "7001;Bolt / 7005;Bolt"),
    "row numbers": ("№;Наименование;Цена / 1;Реле;5 / 2;Щит;6", "Реле;Реле / Щит;Щит"),
    "missing article": ("Артикул;Наименование;Цена / A;Реле;5 / ;Щит;6", "A;Реле / Щит;Щит"),
    "sizes": ("Артикул;Товар;Размер;Цена / A;Каска;M;5 / A;Каска;L;5", "A|L;Каска / A|M;Каска"),
    "name given once": (
        "Товар;Фасовка;Цена / Мёд;1 кг;9 / ;2 кг;17 / ;3 кг; / ;5 кг;40 / Воск;1 кг;5 / ;2 кг;17",
        "Воск|1 кг;Воск / Воск|2 кг;Воск / Мёд|1 кг;Мёд / Мёд|2 кг;Мёд / Мёд|5 кг;Мёд",
    ),
    "own code with a prefix": (
        "НС-код;Артикул;Бренд;Товар;Цена / Н1;SG;Альфа;Реле;5 / Н2;SG;Бета;Щит;6",
        "Н1;Реле;Альфа / Н2;Щит;Бета",
    ),
    "codes as items": (
        "Item,Description,Price / AB-1,Steel bolt,5 / AB-2,Steel nut,6",
        "AB-1;Steel bolt / AB-2;Steel nut",
    ),
    "German": ("Art.-Nr.;Bezeichnung;Hersteller;EK netto / 4711;Rohr;Alfa;2,50", "4711;Rohr;Alfa"),
    "two rows": (
        "Группа;;;Роздрібна ціна, ГРН з ПДВ;Залишок / Лінійка;Номенклатура;Найменування повне;; / Л;Кран;Кран 1;5;2",
        "Кран;Кран",
    ),
    "Dutch": ("Artikel;Merk;Omschrijving;Prijs / AC-1;Acer;Nitro laptop;9", "AC-1;Nitro laptop;Acer"),
    "Turkish": ("Ürün Kodu;Ürün Adı;Fiyatı / K;Kazan;9", "K;Kazan"),
    "weights": (
        "Товар;Кол-во в упак;Вес, кг;Цена / Клей;12;1.7;5 / Клей;4;3.6;9",
        "Клей|1.7;Клей / Клей|3.6;Клей",
    ),
    "remark like a title": (
        ";Опт, руб.;Заказ; / Реле малое;5;; / Щит (в упаковке);6;;новая цена / Лампа;7;;",
        "Лампа;Лампа / Реле малое;Реле малое / Щит (в упаковке);Щит (в упаковке)",
    ),
    "no titles": ("007;Реле промежуточное;5,50 / 008;Щит навесной;6,20", "007;Реле промежуточное / 008;Щит навесной"),
}


@pytest.mark.parametrize("case", KEYS)
def test_key_is_distinct_and_name_is_words(project, case):
    content, products = KEYS[case]
    load(project, content)
    assert show(project, "SELECT sku, name, brand FROM products JOIN prices USING (sku)") == products


PRICES = {
    "Стоимость, руб;Наличие, шт / 70;3": "base;70;RUB",
    "Цена;Кол-во;Стоимость;Скидка, %;Вес;Сумма / 70;3;210;5;1,5;210": "base;70",
    "Цена от 100 шт;от 10 шт;от 1 шт / 80;90;100": "base;100 / base;80;;;;100 / base;90;;;;10",
    "1-9;10-99;100+ / 100;90;80": "base;100 / base;80;;;;100 / base;90;;;;10",
    "Розница;Опт от 10 шт / 100;90": "retail;100 / retail;90;;;;10",
    "Цена;Опт от 100 тыс. / 200;120": "base;200 / опт_от_100_тыс;120",
    "Цена за упаковку;Цена за шт;Кол-во в упаковке / 1220;122;10": "base;122;;;шт / цена_за_упаковку;1220;;;упак;;10",
    "Цена с НДС, руб;Цена без НДС, руб;Цена, USD / 122;100;1.5": (
        "base;122;RUB;True / цена_usd;1.5;USD / цена_без_ндс_руб;100;RUB;False"
    ),
    "Рекомендованная цена;Ваша цена / 130;100": "personal;100 / recommended;130",
    "Цена за ед. изм.;Стоимость доставки / 5;300": "base;5",
    "Итоговая цена / 5": "base;5",
    "до 10 т.р.;от 10 т.р. / 100;95": "base;100 / от_10_т_р;95",
    "Цена, у.е.;Цена, грн / 1;41": "base;41;UAH / цена_у_е;1",
    "Net price;Per / 250;100": "base;2.5",
    "Sale price;Regular price / 15;20": "base;20 / sale;15",
    "РРЦ / 130": "recommended;130",
    "Старая цена;Цена;Цена со скидкой / 130;120;100": "base;120 / old;130 / personal;100",
    "Price ex VAT (£);RRP inc VAT (£) / 10;15": "base;10;GBP;False / recommended;15;GBP;True",
    "Preis zzgl. MwSt.;Preiseinheit / 250;100": "base;2.5;;False",
    "Цена, руб./м2 / 900": "base;900;RUB;;м2",
    "Опт;Вал.;Розница;Вал. / 2;USD;300;руб.": "retail;300;RUB / wholesale;2;USD",
    "Цена;Кратность;Мин. заказ / 5;10;20": "base;5;;;;20;;10",
    "Цена / 350 руб./м2": "base;350;RUB;;м2",
    "Price / $4.50 per kg": "base;4.50;USD;;kg",
    "Ед.изм.;Цена за кг/шт / шт;5": "base;5;;;шт",
    "Цена;Мощность (Вт/м) / 5;30": "base;5",
    "Cena / 17,20 zł": "base;17.20;PLN",
    "Цена / 120 рублей": "base;120;RUB",
    "Цена закупки Евро / 5": "purchase;5;EUR",
    "RRP_EXGST / 5": "recommended;5;;False",
    "12-499кг;500-1тн;1-3тн;свыше 3тн / 235;200;195;190": (
        "base;190;;;;3001 / base;195;;;;1000 / base;200;;;;500 / base;235;;;;12"
    ),
    "Цена до 1 км;Цена от 1 км;Ед. изм. / 9;8;м": "base;8;;;м;1000 / base;9;;;м",
    "Цена до 5 т;Цена от 5 т / 900;800": "base;800;;;;5 / base;900",
    "Цена / 293 000 сум": "base;293000;UZS",
    "je;Preis Euro / kg;2,50": "base;2.50;EUR;;kg",
    "Цена: Категория 0;Ценовая категория / 78;2": "base;78",
    "Тариф;Предыдущий тариф;Кратность транспортной упаковки / 5;6;27": "base;5 / old;6",
    "Цена РИЦ;Цена партнёра / 130;100": "dealer;100 / recommended;130",
    "Platinum;MAP / 30;42": "base;30 / minimum_retail;42",
    "Отпуск по цене с НДС, руб. / 5": "base;5;RUB;True",
    "Цена;Валюта / 5;руб.*": "base;5;RUB",
    "Ц. роз,грн;Ц. дил.,грн / 9;7": "dealer;7;UAH / retail;9;UAH",
    "Ед. изм.;Цена за 1 м / бухта;5": "base;5;;;м",
    "Цена 1;Цена 2 / 90;100": "base;100 / цена_1;90",
}


@pytest.mark.parametrize("columns", PRICES, ids=range(len(PRICES)))
def test_each_price_has_its_own_meaning_and_terms(project, columns):
    titles, cells = columns.split(" / ")
    load(project, f"Наименование товара;{titles} / Реле;{cells}")
    terms = "currency, vat_included, unit, min_quantity, pack_size, order_multiple"
    assert show(project, f"SELECT price_type, amount, {terms} FROM price_breaks") == PRICES[columns]


@pytest.mark.parametrize(
    ("titles", "cells", "amount"),
    [
        ("Рекомендованная цена;Ваша цена", "130;100", 100),
        ("Цена за упаковку;Цена за шт", "1220;122", 122),
        ("List price;Dealer price", "130;100", 100),
        ("Цена;РОЦ;МИЦ;Опт от 100 тыс.", "200;190;180;120", 200),
        ("Цена без НДС;Цена с НДС", "100;122", 100),
        ("Retail price;MAP, USD;MAP, EUR", "130;100;90", 130),
    ],
    ids=range(6),
)
def test_price_that_the_buyer_pays_is_the_offer(project, titles, cells, amount):
    load(project, f"Артикул;{titles} / A;{cells}")
    assert project.column("SELECT amount FROM offers WHERE is_competing") == [amount]


STOCK = {
    "In stock?;Stock / 1;40": "40",
    "Складская программа;Наличие / Да;1": "1",
    "Остаток;Ожидаемый остаток (в пути) / 2;50": "2",
    "Цена;Ожидаемый остаток (в пути) / 2;50": "",
    "Резерв;На всіх складах;Київ / 1;3;3": "3",
    "Остаток;Резерв;Свободный остаток / 5;2;3": "3",
    "Остаток, шт;Остаток, упак / 20;2": "20",
    "Остаток;Склад 1;Склад 2 / 5;2;3": "2 / 3",
    "Остаток Минск;Мин. остаток / 4;9": "4",
    "Доступно к заказу;Заказ / 4;1": "4",
    "Дост колич;Ожид приход / 4;9": "4",
    "Closing Stock;Ctn/Qty / 4;150": "4",
    "Prijs;Voorraad / 9;4": "4",
    "Цена;Кол-во;Сумма / 5;2;10": "",
    "Кол-во в упаковке;Кол-во;Наличие / 10;1;7": "7",
}


@pytest.mark.parametrize("columns", STOCK, ids=range(len(STOCK)))
def test_stock_is_what_can_be_had_counted_once(project, columns):
    titles, cells = columns.split(" / ")
    load(project, f"Товар;{titles} / Плита П-1;{cells}")
    assert show(project, "SELECT quantity FROM stock") == STOCK[columns]


def test_one_slip_does_not_put_the_brand_in_the_suppliers_own_code(project):
    rows = " / ".join(f"K{number % 50};Реле {number % 50};Фирма {number};5" for number in range(51))
    add(project, f"Код товара;Товар;Производитель;Цена / {rows}".replace(" / ", "\n") + "\n")
    sweep(project)
    assert set(project.column("SELECT sku FROM products")) == {f"K{number}" for number in range(50)}


def test_quality_tells_a_few_repeated_names_apart(project):
    rows = " / ".join(f"Дисплей {number};;5" for number in range(50))
    load(project, f"Товар;Качество;Цена / {rows} / Экран;Копия;5 / Экран;Оригинал;9")
    assert show(project, "SELECT sku, amount FROM prices WHERE sku LIKE 'Экран%'") == "Экран|Копия;5 / Экран|Оригинал;9"


def test_each_row_keeps_its_currency_however_many_there_are(project):
    codes = ["AED", "AUD", "BRL", "CAD", "CHF", "COP", "EUR", "HKD", "MYR", "PHP", "SEK"]
    load(project, "SKU;Price;Currency / " + " / ".join(f"A{n};5;{code}" for n, code in enumerate(codes)))
    assert project.column("SELECT currency FROM prices ORDER BY 1") == codes


def test_keys_inside_others_are_judged_too(project):
    offer = (
        "<o sku='{}'><brand><id>9</id><name>Alfa</name></brand><model>Steel bolt</model><price cur='EUR'>5</price></o>"
    )
    load(project, f"<list>{offer.format('A')}{offer.format('B')}</list>".encode())
    stored = show(project, "SELECT sku, name, brand, amount, currency FROM products JOIN prices USING (sku)")
    assert stored == "A;Steel bolt;Alfa;5;EUR / B;Steel bolt;Alfa;5;EUR"


def test_rows_for_each_warehouse_are_one_product(project):
    load(project, "Артикул;Склад;Остаток / A;Москва;2 / A;Тверь;3")
    assert show(project, "SELECT sku, warehouse, quantity FROM stock") == "A;Москва;2 / A;Тверь;3"


def test_merged_titles_stand_over_all_their_columns(project):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        for area, title in {"A2:A3": "Код", "B2:B3": "Товар", "C2:D2": "Цена, руб. с НДС", "E2:F2": "Остаток"}.items():
            sheet.merge_range(area, title)
        sheet.write_row("C3", ["Опт", "Розница", "Москва", "Тверь"])
        sheet.write_row("A4", ["A", "Реле", 5, 7, 1, 2])
    load(project, content.getvalue())
    prices = show(project, "SELECT price_type, amount, currency, vat_included FROM prices")
    assert prices == "retail;7;RUB;True / wholesale;5;RUB;True"
    assert show(project, "SELECT quantity FROM stock") == "1 / 2"


def test_prices_that_were_never_calculated_are_not_passed_over(project):
    rows = [["Артикул", "Закупка", "Цена"], ["A", 5, "=B2*2"]]
    content = repack(make_workbook({"Лист": rows}), lambda name, xml: (name, xml.replace(b"</f><v>0</v>", b"</f>")))
    (project.folder / "list.xlsx").write_bytes(content)
    with pytest.raises(IngestError, match="never calculated"):
        command.add_source("new", "list.xlsx", None, write=True)


def test_sheets_with_other_titles_are_one_list(project):
    sheets = {
        "Лампы": [["Артикул", "Наименование", "Цена", "Остаток"], ["L1", "Лампа", 5, 3], ["L2", "Люстра", 6, 1]],
        "Кабель": [["Кабель"], ["Товар", "Код", "Стоимость"], ["Кабель", "K1", 7]],
        "Крепёж": [["Наименование", "Цена"], ["Болт", 8]],
    }
    load(project, make_workbook(sheets))
    assert list_prices(project) == {"L1": "5", "L2": "6", "K1": "7", "Болт": "8"}


def test_price_that_goes_by_its_letter_is_not_lost_to_another_sheet(project, capsys):
    lamps = [["Артикул", "Наименование", "Цена ${X}"], ["L1", "Лампа", 5.5], ["L2", "Люстра", 6.5]]
    cable = [["Артикул", "Цена", "Наименование"], ["K1", 7, "Кабель"]]
    load(project, make_workbook({"Лампы": lamps, "Кабель": cable}))
    assert list_prices(project) == {"L1": "5.5", "L2": "6.5"}
    assert "a source of its own: Кабель" in capsys.readouterr().out


def test_sheet_that_repeats_the_list_is_named_and_left_out(project, capsys):
    sheets = {name: [["Артикул", "Цена"], ["A", price]] for name, price in (("Опт", 5), ("Розница", 7))}
    load(project, make_workbook(sheets))
    assert list_prices(project) == {"A": "5"}
    assert "a source of its own: Розница (1 row)" in capsys.readouterr().out


def test_tables_side_by_side_are_all_read(project):
    load(project, "Артикул;Наименование;Цена;;Артикул;Наименование;Цена / A;Лампа;5;;B;Щит;7")
    assert list_prices(project) == {"A": "5", "B": "7"}


def test_late_rows_count_in_the_choice_of_the_key(project):
    rows = [f"Икс;A{number};5" for number in range(3000)]
    assert add(project, "\n".join(["Бренд;Артикул;Цена", *rows, "Зет;A1;6\n"]))["catalog"]["fields"]["sku"] == [
        "Бренд",
        "Артикул",
    ]


def test_second_price_that_is_not_numbers_does_not_cost_the_first(project, capsys):
    load(project, "Артикул;Цена;РРЦ / A;5;7 / B;6;8/9")
    assert list_prices(project) == {"A": "5", "B": "6"}
    assert "РРЦ is left out, as cells such as `8/9`" in capsys.readouterr().out


def list_levels(titles):
    """Two columns that rise and fall together, and one that does not."""
    rows = [f"A{n};{100 * n};{80 * n};{7 * n % 5}" for n in range(1, 9)]
    return " / ".join([f"Артикул;{titles}", *rows])


@pytest.mark.parametrize(
    ("titles", "stored", "paid"),
    [
        ("МРЦ;VIP;Тверь", "base;80 / minimum_retail;100", 80),
        ("Цена;VIP;Тверь", "base;100 / vip;80", 100),
        ("A;B;Тверь", "b;80 / base;100", 100),
    ],
    ids=range(3),
)
def test_levels_of_a_price_are_known_by_their_values(project, capsys, titles, stored, paid):
    load(project, list_levels(titles))
    assert show(project, "SELECT price_type, amount FROM prices WHERE sku = 'A1'") == stored
    assert project.column("SELECT amount FROM offers WHERE sku = 'A1'") == [paid]
    assert "may hold prices or stock, and are left out: Тверь." in " ".join(capsys.readouterr().out.split())


def test_quantity_that_may_be_an_order_is_a_doubt(project, capsys):
    load(project, " / ".join(["Артикул;Кол-во;Цена;Сумма", *(f"A{n};{n};5;{5 * n}" for n in range(1, 6))]))
    assert "are left out: Кол-во." in " ".join(capsys.readouterr().out.split())


def test_workings_beside_the_header_do_not_cut_it_short(project):
    load(project, "Товар;Цена, руб.;; / ;Розница;Опт;2.24 / Реле;80;60;")
    assert show(project, "SELECT price_type, amount, currency FROM prices") == "retail;80;RUB / wholesale;60;RUB"


def test_group_with_a_subtotal_is_no_product(project):
    rows = [(0, "Напитки", 5, ""), (1, "Квас", 2, 70), (1, "Морс", 3, ""), (0, "Соль", 1, 9), (1, "Сахар", 4, 8)]
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["Товар", "Остаток", "Цена"])
        for number, (level, *cells) in enumerate(rows, 1):
            sheet.set_row(number, options={"level": level})
            sheet.write_row(number, 0, cells)
    load(project, content.getvalue())
    assert show(project, "SELECT sku, quantity FROM stock") == "Квас;2 / Морс;3 / Сахар;4 / Соль;1"


def test_group_with_a_code_is_no_product_where_each_product_has_a_unit(project):
    rows = ["G1;Реле;;", *(f"A{n};Реле {n};шт;5" for n in range(11)), "B;Щит;шт;"]
    load(project, " / ".join(["Код;Товар;Ед. изм.;Цена", *rows]))
    assert project.column("SELECT sku FROM products WHERE sku NOT LIKE 'A%'") == ["B"]


def test_row_with_only_a_whole_key_is_a_product_and_its_lack_of_a_price_is_said(project, capsys):
    load(project, " / ".join(["Бренд;Артикул;Цена", *(f"Икс;A{n};5" for n in range(20)), "Зет;A1;6", "Зет;B;"]))
    assert project.column("SELECT count(*) FROM products") == [22]
    assert "No price is found for 1 product." in capsys.readouterr().out


@pytest.mark.parametrize("words", ["за запитом", "договірна", "дзвоніть", "auf Anfrage"])
def test_price_on_request_is_known_in_other_languages(project, words):
    load(project, f"Артикул;Цена / A;5 / B;{words}")
    assert project.column("SELECT sku FROM prices WHERE on_request") == ["B"]


def test_pieces_under_an_unknown_title_are_a_doubt(project, capsys):
    load(project, " / ".join(["Артикул;Товар;Цена;Тверь", *(f"A{n};Реле;5;{n} шт." for n in range(5))]))
    assert "are left out: Тверь." in " ".join(capsys.readouterr().out.split())


def test_name_is_the_variant_where_the_product_is_only_its_group(project):
    load(project, " / ".join(["Номенклатура;Характеристика;Цена", *(f"Чай;Чай номер {n};5" for n in range(12))]))
    assert project.column("SELECT count(DISTINCT name) FROM products") == [12]


def test_merged_title_in_a_lower_row_stands_over_all_its_columns(project):
    load(project, "Товар;Цена;; / ;С НДС, руб.;;Без НДС, USD / ;Опт;Розница;Дилер / Реле;60;80;1")
    prices = show(project, "SELECT price_type, amount, currency, vat_included FROM prices")
    assert prices == "dealer;1;USD;False / retail;80;RUB;True / wholesale;60;RUB;True"


def test_row_keeps_its_unit_where_the_title_names_that_of_most_rows(project, capsys):
    load(project, "Товар;Ед. изм.;Цена за 1 м / Труба;м;5 / Уголок;м;6 / Лист;шт;900")
    assert show(project, "SELECT sku, unit FROM prices") == "Лист;шт / Труба;м / Уголок;м"
    assert "Some rows name another unit" in capsys.readouterr().out


def test_title_keeps_its_unit_where_few_rows_have_it_and_that_is_a_doubt(project, capsys):
    load(project, "Товар;Ед. изм.;Цена за тонну / Труба;м;5 / Уголок;м;6 / Лист;т;9")
    assert show(project, "SELECT DISTINCT unit FROM prices") == "т"
    assert "Some rows name another unit" in capsys.readouterr().out


def test_untitled_name_that_repeats_is_not_lost_to_the_colours(project):
    rows = [f"A{n};Платье {'летнее' if n % 2 else 'зимнее'};{f'синий тон {n}' * (n < 5)};{n + 1},5" for n in range(12)]
    load(project, " / ".join(rows))
    assert show(project, "SELECT DISTINCT name FROM products") == "Платье зимнее / Платье летнее"


def test_name_that_only_its_values_suggest_is_a_doubt(project, capsys):
    load(project, "Артикул;Исполнение;Цена / A;Люкс с люком;5 / B;Комфорт без люка;6")
    assert "Исполнение is taken for the products' names" in capsys.readouterr().out


def test_name_under_a_misplaced_title_is_found(project):
    load(project, " / ".join(["Артикул;;Ссылка;Цена", *(f"A{n};сайт;Чай номер {n};5" for n in range(20))]))
    assert project.column("SELECT name FROM products WHERE sku = 'A1'") == ["Чай номер 1"]


def test_long_names_are_still_keys(project):
    name = "Краска для стен " * 20
    load(project, f"Товар;Цена / {name}белая;5 / {name}серая;6")
    assert show(project, "SELECT right(name, 5), amount FROM products JOIN prices USING (sku)") == "белая;5 / серая;6"


def test_copy_of_a_short_sheet_is_no_special_offer(project):
    lamps = [["Артикул", "Цена"], *([f"L{n}", 5] for n in range(9))]
    sheets = {"Лампы": lamps, "Кабель": [lamps[0], ["K", 7]], "Кабель, грн": [lamps[0], ["K", 3]]}
    load(project, make_workbook(sheets))
    assert list_prices(project)["K"] == "7"


def test_it_ends_with_the_share_that_is_lost_and_a_sheet_can_be_added_alone(project, capsys):
    lamps = [["Артикул", "Наименование", "Цена"], *([f"L{n}", "Лампа", 5] for n in range(36))]
    bread = [[f"Хлеб номер {n}", 50.5 + n] for n in range(12)]
    (project.folder / "list.xlsx").write_bytes(make_workbook({"Лампы": lamps, "Хлеб": bread}))
    assert command.add_source("lamps", "list.xlsx", None)
    assert " ".join(capsys.readouterr().out.split()).endswith("12 of its 48 rows (25%) would not be stored.")
    assert command.add_source("new", "list.xlsx", None, write=True, sheet="хлеб")
    assert not any(sweep(project))
    assert len(list_prices(project)) == 12


def test_list_that_a_sweep_would_refuse_is_not_written(project):
    rows = [f"A{n};{'5' if n % 3 else '5/6'}" for n in range(60)]
    (project.folder / "list.csv").write_text("\n".join(["Артикул;Цена", *rows, ""]))
    assert not command.add_source("new", "list.csv", None, write=True)


UNTOLD = "Артикул;Альфа;Бета\nA;100;900\nB;2000;70\n"


def test_what_cannot_be_told_is_a_commented_choice_and_a_stated_doubt(project, capsys):
    assert "commerce" not in add(project, UNTOLD)
    assert "#     price: Альфа" in project.config_path.read_text()
    assert "Which column is the price? It may be Альфа or Бета, and none is stored." in capsys.readouterr().out


def test_at_a_terminal_it_asks(project, monkeypatch):
    class Keyboard(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", Keyboard("7\n2\neur\nyes\n"))
    monkeypatch.setattr(type(command.stdout), "is_terminal", True)
    load(project, UNTOLD.encode())
    assert project.sql("SELECT amount, currency, vat_included FROM prices WHERE sku = 'A'") == [
        (Decimal(900), "EUR", True)
    ]


def test_price_that_the_user_names_is_their_own(project, monkeypatch):
    monkeypatch.setattr(command, "_ask", lambda question, answers: "Опт 2" if "Опт 2" in answers else None)
    load(project, "Артикул;Опт 1;Опт 2 / A;100;90")
    assert project.column("SELECT amount FROM offers") == [90]


def test_list_that_would_mostly_be_quarantined_is_not_written(project, capsys):
    (project.folder / "list.csv").write_text("Артикул;Цена\nA;1\nA;2\nA;3\n")
    assert not command.add_source("new", "list.csv", None, write=True)
    assert "2 would be quarantined. The first: The SKU A has come before" in capsys.readouterr().out
    assert "new" not in project.config.sources
