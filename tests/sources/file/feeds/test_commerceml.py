import pytest

from resources.errors import BadRecordError
from tests.support.feeds import parse_feed

CLASSIFIER = """<Классификатор>
  <Группы><Группа><Ид>g1</Ид><Наименование>Свет</Наименование>
    <Группы><Группа><Ид>g2</Ид><Наименование>Лампы</Наименование></Группа></Группы>
  </Группа></Группы>
  <Свойства><Свойство><Ид>p1</Ид><Наименование>Бренд</Наименование>
    <ВариантыЗначений><Справочник><ИдЗначения>v1</ИдЗначения><Значение>Луч</Значение></Справочник></ВариантыЗначений>
  </Свойство></Свойства>
</Классификатор>"""
DECLARATIONS = """
  <ТипыЦен>
    <ТипЦены><Ид>t1</Ид><Наименование>Опт</Наименование><Валюта>грн</Валюта>
      <Налог><Наименование>НДС</Наименование><УчтеноВСумме>false</УчтеноВСумме></Налог></ТипЦены>
    <ТипЦены><Ид>t2</Ид><Наименование>Розница</Наименование><Валюта>руб.</Валюта>
      <Налог><Наименование>НДС</Наименование><УчтеноВСумме>true</УчтеноВСумме></Налог></ТипЦены>
  </ТипыЦен>
  <Склады><Склад><Ид>w1</Ид><Наименование>Тверь</Наименование></Склад></Склады>"""


def parse(kind, inside):
    root = 'КоммерческаяИнформация xmlns="urn:1C.ru:commerceml_2" ДатаФормирования="2026-03-01T09:30:00"'
    return parse_feed("commerceml", kind, f"\ufeff<{root}>{CLASSIFIER}{inside}</КоммерческаяИнформация>")


def offers(*insides):
    listed = "".join(f"<Предложение>{inside}</Предложение>" for inside in insides)
    return f"<ПакетПредложений>{DECLARATIONS}<Предложения>{listed}</Предложения></ПакетПредложений>"


def price(type_id, amount, more=""):
    return f"<Цена><ИдТипаЦены>{type_id}</ИдТипаЦены><ЦенаЗаЕдиницу>{amount}</ЦенаЗаЕдиницу>{more}</Цена>"


def test_a_product_has_what_the_classifier_says_of_it():
    parsed = parse(
        "catalog",
        """<Каталог><Товары><Товар>
          <Ид>a</Ид><Артикул>042</Артикул><Наименование>Лампа</Наименование><Штрихкод>4601</Штрихкод>
          <БазоваяЕдиница>796</БазоваяЕдиница><Группы><Ид>g2</Ид></Группы>
          <ЗначенияСвойств><ЗначенияСвойства><Ид>p1</Ид><Значение>v1</Значение></ЗначенияСвойства></ЗначенияСвойств>
        </Товар></Товары></Каталог>""",
    )

    assert parsed.products("sku", "article", "name", "barcode", "unit", "brand") == [
        ("a", "042", "Лампа", "4601", "шт", "Луч")
    ]
    assert parsed.rows[0].attributes == {"Группы": {"Ид": "g2"}, "groups": ["Лампы"], "properties": {"Бренд": "Луч"}}


def test_offers_alone_are_a_catalog_without_prices_or_stock():
    offer = f"<Ид>a#1</Ид><ШтрихКод>4601</ШтрихКод><Цены>{price('t1', 1)}</Цены><Количество>1</Количество>"

    assert parse("catalog", offers(offer)).products("sku", "barcode", "attributes") == [
        ("a#1", "4601", {"product_id": "a"})
    ]


def test_beside_a_catalog_only_variants_add_products():
    catalog = "<Каталог><Товары><Товар><Ид>a</Ид></Товар></Товары></Каталог>"
    listed = offers("<Ид>a</Ид>", "<Ид>a#1</Ид>", "<Ид>a</Ид><ИдХарактеристики>2</ИдХарактеристики>")

    assert parse("catalog", catalog + listed).products("sku") == [("a",), ("a#1",), ("a#2",)]


def test_prices_take_their_type_by_id():
    prices = [
        price("t2", "12,50", "<Единица>PCE</Единица><Коэффициент>1</Коэффициент>"),
        price("t1", 10),
        price("t1", 9, "<МинКоличество>100</МинКоличество>"),
        price("t2", 110, "<Единица>упак</Единица><Коэффициент>10</Коэффициент>"),
        price("t3", 0, "<Валюта>978</Валюта>"),
    ]
    parsed = parse(
        "commerce",
        offers(
            f"""<Ид>a</Ид><БазоваяЕдиница НаименованиеПолное="Штука" МеждународноеСокращение="PCE"/>
            <СтавкиНалогов><СтавкаНалога><Наименование>НДС</Наименование><Ставка>20</Ставка></СтавкаНалога></СтавкиНалогов>
            <Цены>{"".join(prices)}</Цены>"""
        ),
    )

    assert parsed.prices("price_type", "amount", "currency", "vat_included", "unit", "min_quantity", "pack_size") == [
        ("Розница", "12.5", "RUB", True, "Штука", None, None),
        ("Опт", "10", "UAH", False, "Штука", None, None),
        ("Опт", "9", "UAH", False, "Штука", "100", None),
        ("Розница/упак", "110", "RUB", True, "упак", None, "10"),
        ("t3", None, "EUR", None, "Штука", None, None),
    ]
    assert set(parsed.prices("vat_rate")) == {("20",)}


def test_two_prices_for_one_quantity_are_quarantined():
    with pytest.raises(BadRecordError, match="two Опт prices"):
        parse("commerce", offers(f"<Ид>a</Ид><Цены>{price('t1', 1)}{price('t1', 2)}</Цены>"))


@pytest.mark.parametrize(
    "inside",
    [
        '<Количество>-2</Количество><Склад ИдСклада="w1" КоличествоНаСкладе="-2"/>',
        '<Склады ИдСклада="w1" КоличествоНаСкладе="-2,000"/>',
        "<Остатки><Остаток><Склад><Ид>w1</Ид><Количество>-2</Количество></Склад></Остаток></Остатки>",
        "<Остатки><Остаток><Склад><Ид>w1</Ид></Склад><Количество>-2</Количество></Остаток></Остатки>",
    ],
)
def test_stock_by_warehouse_is_counted_once(inside):
    parsed = parse("commerce", offers(f"<Ид>a</Ид>{inside}"))

    assert parsed.stock("warehouse", "warehouse_name", "quantity") == [("w1", "Тверь", "-2")]


@pytest.mark.parametrize(
    ("inside", "stock"),
    [
        ("<Количество>3</Количество>", [("", "3")]),
        ("<Остатки><Остаток><Количество>3</Количество></Остаток></Остатки>", [("", "3")]),
        ("", []),
    ],
)
def test_total_stock(inside, stock):
    assert parse("commerce", offers(f"<Ид>a</Ид>{inside}")).stock("warehouse", "quantity") == stock


@pytest.mark.parametrize(
    ("kind", "inside", "expected"),
    [
        ("catalog", '<Каталог СодержитТолькоИзменения="true"/>', True),
        ("catalog", '<Каталог СодержитТолькоИзменения="false"/>', False),
        ("commerce", '<Каталог СодержитТолькоИзменения="true"/><ПакетПредложений/>', False),
        ("commerce", "<ИзмененияПакетаПредложений/>", True),
        (
            "commerce",
            "<ПакетПредложений><Предложения/><СодержитТолькоИзменения>true</СодержитТолькоИзменения></ПакетПредложений>",
            True,
        ),
    ],
)
def test_a_file_of_changes_says_so(kind, inside, expected):
    assert parse(kind, inside).notes.has_only_changes is expected


def test_deleted_products_are_no_records():
    parsed = parse(
        "catalog",
        """<Каталог><Товары>
          <Товар Статус="Удален"><Ид>a</Ид></Товар>
          <Товар><Ид>b</Ид><Статус>Удален</Статус></Товар>
          <Товар><Ид>c</Ид><ПометкаУдаления>true</ПометкаУдаления></Товар>
          <Товар><Ид>d</Ид><ПометкаУдаления>false</ПометкаУдаления></Товар>
        </Товары></Каталог>""",
    )

    assert (parsed.notes.deleted_skus, parsed.products("sku")) == (["a", "b", "c"], [("d",)])
