"""Good inputs for the fuzzer to spoil. Each uses as much of its format as it can."""

import gzip
import json
import re
from datetime import date
from importlib.resources import files

from ingestion_assets.demo.registry import Row, write_demo_scan, write_upd
from tests.files.test_mail import NAME, SPELLINGS, encode_word
from tests.formats.test_tables import write_csv
from tests.marking.test_deliveries import count_alone
from tests.marking.test_import import BOX, CODES, FILES
from tests.offers.quotes import test_lists
from tests.sources.file import test_workbooks as workbooks
from tests.sources.file.feeds import test_bmecat as bmecat
from tests.sources.file.feeds import test_commerceml as commerceml
from tests.support import exchange
from tests.support.codes import write_ukd
from tests.support.tables import as_strict, make_excel_95, make_ods, make_workbook, make_xls

PRICE_LIST = [
    ["Прайс-лист на 01.03.2026"],
    [*workbooks.HEADER, "Остаток", "Ед.", "НДС", "Упаковка"],
    ["", "Лампы"],
    ["007", 'Лампа "Свеча"; 9,5 Вт\nтёплая', "1 200,50 руб.", "7 шт.", "шт", "20%", 10],
    [4401, "Кабель", 12.505, 2.5, "м", 0.2, ""],
    ['="008"', "Щит", "по запросу", ">100", "", "без НДС", "-"],
    ["", "Итого:", 1213.005],
]
_FORMATTED = [[(42, '"Р"00\\-00'), date(2026, 3, 1), "=C2*1.2", (3, "dd.mm.yy"), True, (0.2, "0%")]]
_XLSX = workbooks.make_xlsx(
    workbooks.SEEN + _FORMATTED + PRICE_LIST[2:], ["B2:B3", "C2:C3"], {3: {"hidden": True}, 6: {"level": 1}}
)

_YML = """<?xml version="1.0" encoding="windows-1251"?><!DOCTYPE yml_catalog SYSTEM "shops.dtd">
<yml_catalog date="2026-03-01 09:30"><shop><currencies><currency id="RUR" rate="1"/></currencies>
<categories><category id="1">Свет</category><category id="2" parentId="1">Лампы</category></categories><offers>
<offer id="007" available="true"><name><![CDATA[Лампа]]></name><vendor>Луч</vendor><vendorCode>0042</vendorCode>
<categoryId>2</categoryId><barcode>4601</barcode><param name="Цоколь">E27</param><step-quantity>5</step-quantity>
<price>1 200,50</price><oldprice>1300</oldprice><currencyId>RUR</currencyId><vat>VAT_20</vat><count>3</count>
<min-quantity>4</min-quantity><prices><price><value>9</value><quantity>50</quantity></price></prices></offer>
<offer id="8" disabled="false"><typePrefix>Щит</typePrefix><model>A&amp;60</model><price from="true">10</price>
<measure_unit>шт</measure_unit><outlets><outlet id="1" instock="2"/><outlet id="2" instock="3"/></outlets></offer>
</offers></shop></yml_catalog>"""

_ITEM = """<g:id>lamp</g:id><title>Lamp</title><g:brand>Ray</g:brand><g:mpn>042</g:mpn><g:gtin>04601</g:gtin>
<g:price>1,299.00 USD</g:price><g:sale_price>8 EUR</g:sale_price><g:availability>in stock</g:availability>
<g:sale_price_effective_date>2001-01-01T00:00+0100/2999-01-01</g:sale_price_effective_date><g:quantity>3</g:quantity>
<g:expiration_date>2999-01-01</g:expiration_date><g:shipping><g:price>4.99 EUR</g:price></g:shipping>"""
_GOOGLE = [
    f"""<rss xmlns:g="http://base.google.com/ns/1.0"><channel><lastBuildDate>Sun, 01 Mar 2026 09:30:00 +0100
    </lastBuildDate><item>{_ITEM}</item></channel></rss>""",
    f"<feed><updated>2026-03-01T09:30:00Z</updated><entry><id>tag:shop.example,2026:1</id>{_ITEM}</entry></feed>",
]

_BMECAT = bmecat.product(
    """<PRODUCT_DETAILS><DESCRIPTION_SHORT lang="eng">Clamp</DESCRIPTION_SHORT><MANUFACTURER_PID>042</MANUFACTURER_PID>
    <INTERNATIONAL_PID type="gtin">04001</INTERNATIONAL_PID></PRODUCT_DETAILS>"""
    + bmecat.period(
        bmecat.price("42.00", tax="0.19", lower_bound=1, price_currency="EUR", territory="DE"),
        bmecat.price("42,00", lower_bound=500, price_factor=",5", tax_details="<TAX_TYPE>vat</TAX_TYPE><TAX>7</TAX>"),
        bmecat.price(5, "nrp", price_base="<PRICE_UNIT>C62</PRICE_UNIT><PRICE_UNIT_FACTOR>2</PRICE_UNIT_FACTOR>"),
        start="2001-01-01",
        end="2999-01-01",
    )
    + bmecat.period(
        '<DATETIME type="valid_start_date"><DATE>2999-01-02</DATE><TIME>10:00:00</TIME><TIMEZONE>+01:00</TIMEZONE>'
        f"</DATETIME>{bmecat.price(43)}"
    ),
    bmecat.ORDER + "<QUANTITY_MIN>10</QUANTITY_MIN>",
)

_DESCRIBED = """<Артикул>042</Артикул><Штрихкод>4601</Штрихкод><Группы><Ид>g2</Ид></Группы>
<БазоваяЕдиница Код="796" НаименованиеПолное="Штука"/><ПометкаУдаления>false</ПометкаУдаления>
<ЗначенияСвойств><ЗначенияСвойства><Ид>p1</Ид><Значение>v1</Значение></ЗначенияСвойства></ЗначенияСвойств>"""
_OFFERS = [
    exchange.offer("a#1", exchange.price("12,50", "<Единица>упак</Единица><Коэффициент>10</Коэффициент>"), "Лампа"),
    exchange.offer("a", exchange.price(9, "<МинКоличество>5</МинКоличество><Валюта>978</Валюта>") + exchange.stock(3)),
    exchange.offer("b", '<ИдХарактеристики>2</ИдХарактеристики><Склад ИдСклада="w1" КоличествоНаСкладе="-2"/>'),
    exchange.offer("c", "<Остатки><Остаток><Склад><Ид>w1</Ид><Количество>2</Количество></Склад></Остаток></Остатки>"),
]
_COMMERCEML = f"""<КоммерческаяИнформация ДатаФормирования="2026-03-01T09:30:00">{commerceml.CLASSIFIER}
<Каталог СодержитТолькоИзменения="false"><Товары>{exchange.product("a", _DESCRIBED, vat=20)}</Товары></Каталог>
<ПакетПредложений>{commerceml.DECLARATIONS}<ДействительноДо>2999-01-01</ДействительноДо>
<Предложения>{"".join(_OFFERS)}</Предложения></ПакетПредложений></КоммерческаяИнформация>"""

_RECORDS = [
    {"code": "007", "name": 'Лампа "],{', "price": 1.1, "stock": "7 шт.", "more": {"sizes": [1, 2e30, None]}},
    *({"code": code, "name": "Щит", "price": "1 200,50", "stock": 0, "more": True} for code in range(4)),
]

_INFO = {
    "requestedCis": CODES[1],
    "status": "INTRODUCED",
    "gtin": "4609990000029",
    "ogvs": ["FNS"],
    "expirationDate": "2026-03-01T09:30:00Z",
    "expirations": [{"expirationStorageDate": "2026-03-02"}],
    "quantityInPack": 10,
    "partialSaleInfo": {"innerUnitCount": 10, "rest": "2.5"},
    "child": [CODES[0]],
}
_ITEMS = [{"cisInfo": _INFO}, {"cisInfo": {"requestedCis": CODES[1]}, "errorCode": "404", "errorMessage": "Нет"}]

_CONFIG = files("ingestion_assets.demo").joinpath("ingest.yaml").read_text()
_FILE_SOURCES = """sources:
  a: &a {connector: file, format: yml, url: "sftp://me:${WORD}@a.example:22/lists/%D0%B0*.xml", encoding: cp1251}
  b: {<<: *a, url: "https://a.example/Zx81kQp0Lm3vT7yB/list.xml?token=abcdefgh12"}
  c: {<<: *a, url: "imaps://a.example/INBOX", mail: {from: "@a.example", subject: "Price*"}}
"""

_HEADERS = f"""From: "Отдел (опт)" <prices@поставщик.рф> (comment)\r
Subject: {encode_word(NAME.encode())}\r\n =?windows-1251?Q?=CF=F0?=\r
Date: Sun, 01 Mar 2026 09:30:00 +0300\r
Authentication-Results: mx.example; spf=pass (a; b); dmarc=fail header.from=supplier.example\r
Content-Disposition: attachment; """.encode()

_SAMPLES = {
    "csv": [
        write_csv(PRICE_LIST, delimiter=";").encode("cp1251"),
        write_csv(PRICE_LIST, delimiter="\t").encode("utf-16"),
        *(write_csv(PRICE_LIST, delimiter=delimiter) for delimiter in ",;|"),
    ],
    "xlsx": [_XLSX, as_strict(_XLSX), workbooks.make_with_openpyxl(PRICE_LIST)],
    "xls": [workbooks.make_seen_xls(), make_xls({"Прайс": PRICE_LIST}), make_excel_95(PRICE_LIST, "cp1251")],
    "ods": [workbooks.pack_ods(workbooks.ODS), make_ods({"Прайс": PRICE_LIST})],
    "html": [workbooks.HTML, workbooks.HTML.encode("cp1251")],
    "excel_xml": [workbooks.EXCEL_2003.encode("cp1251"), workbooks.EXCEL_2003.replace("windows-1251", "utf-8")],
    "yml": [_YML.encode("cp1251"), _YML.replace("windows-1251", "utf-8")],
    "google_merchant": _GOOGLE,
    "bmecat": [bmecat.write(_BMECAT), bmecat.write(_BMECAT, "T_UPDATE_PRICES").replace("PRODUCT", "ARTICLE")],
    "commerceml": [_COMMERCEML, exchange.changes(_OFFERS, "2026-03-02")],
    "xml": [_YML.replace("windows-1251", "utf-8")],
    "json": [
        json.dumps({"total": 5, "data": {"items": _RECORDS}, "next": None}),
        json.dumps(_RECORDS, ensure_ascii=False, indent=1),
    ],
    "values": [
        *("1 200,50", "1,299.00", "-1.5e-3", "4,60123E+12", "'007", "2 376-15 руб.", "€ 4.50/kg", "12.000000000000002"),
        *("7 шт. в наличии", "x5", "0,5 км", "20%", '="007"', "по запросу", "1772357400"),
        *("2026-03-01T09:30:00.5+03:00", "1.3.2026 9:30", "Sun, 01 Mar 2026 09:30:00 +0100", "20260301", "2026-W09-7"),
    ],
    "reply": [
        json.dumps({"ok": True, "error": None, "errors": [], "data": {"items": _RECORDS}}),
        "<data><status>ok</status><items><code>1</code></items><items code='2'/></data>",
    ],
    "http_header": [
        *("120", "Sun, 01 Mar 2026 09:30:00 GMT", "Sun Mar  1 09:30:00 2026"),
        '<https://a.example/?page=1>; rel=prev, </items;v=2?page=3>; title="a \\"b\\""; rel="next last"; anchor=""',
    ],
    "registry": [json.dumps(_ITEMS), json.dumps(_ITEMS[:1], ensure_ascii=False)],
    "config": [
        "sources:\n" + source
        for source in re.findall(r"^  demo_\w+:\n(?:   .*\n)+", re.sub(r"[*&](account|key)", "", _CONFIG), re.MULTILINE)
    ]
    + [re.sub(r"(?s)sources:.*(?=marking:)", "", _CONFIG), _FILE_SOURCES],
    "expression": [
        *("Ед. изм", "maker.name", '"Ед.изм"', "data.items[?price > `1.5`].code | [0]", "min(data.items[].stock)"),
        *("join('-', [to_string(total), to_string(sum(data.items[:1].price))])", "sort_by(data.items, &name)[-1].*"),
    ],
    "cron": ["*/10 2-4 * jan,6 mon-fri", "0 2 L * *", "30 2 * * L5", "0 0 29 2 *", "0 9 * * 1#2", "@daily"],
    "mime": [_HEADERS + (name if isinstance(name, bytes) else name.encode()) for name in SPELLINGS],
    "code": [
        *CODES,
        BOX,
        f"]d2{CODES[1]}\x1d91EE06\x1d92{'A' * 44}",
        "(01)04609990000029(21)5aB3xY(93)Qw1z",
        "04609990000029aB3xY12AAAAQw1z",
        f'"{CODES[1]}_x001D_93Qw1z"',
    ],
    "code_list": [*FILES.values(), json.dumps({"codes": [{"cis": code} for code in CODES]})],
    "upd": [
        write_upd([Row("Лампа", 3, units=CODES, gtin="04609990000029"), Row("Патрон", 10, boxes=[BOX])]),
        count_alone(12),
        write_ukd([(1, 1, CODES[1:2] * 2, CODES[1:2]), (None, 1, [], [BOX])]),
    ],
    "scan": [
        write_demo_scan(),
        gzip.compress(write_demo_scan()),
        "ЪВ20104609990000029215ФБИЖС93йЦ1Я\t\n010200000000001521МК7ЛЖ!\x1d93у8РТ\t\n".encode("cp1251"),
    ],
    "buyer_list": [
        make_workbook({"a": [["Cover"]], "b": test_lists.ROWS}),
        test_lists.make_csv(",", "utf-8"),
        test_lists.make_csv(";", "cp1251"),
        "Schneider Electric A9F 79 - 5 шт.\n1. A-1 x5\nIEK\tA-1\t0,5 км\nКабель ВВГнг 3х2,5 — 100 м\nИтого 3",
        'Designator,MPN,Manufacturer,Qty,DNP\n"R1-R4, R7",RC0603,Yageo,5,\nC1,GRM188,Murata,1,x',
    ],
}
SAMPLES = {
    name: [each.encode() if isinstance(each, str) else each for each in samples] for name, samples in _SAMPLES.items()
}
