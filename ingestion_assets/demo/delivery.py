"""The demo's delivery: a UPD with a retired code, another's, an unknown one and a short box."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

SELLER_INN, BUYER_INN = "0000000001", "0000000002"

_GOOD: dict[str, Any] = {"status": "INTRODUCED", "ownerInn": SELLER_INN}
_LOOSE = [f"0102000000000015215Lamp{number:08}" for number in range(5)]
_PACKED = [f"0102000000000022215Bulb{number:08}" for number in range(8)]
_BOX = "00020000000000000015"
_BULB = {"productName": "Лампа светодиодная (демо)", "gtin": "02000000000022"}

STATES: dict[str, dict[str, Any] | None] = {
    **dict.fromkeys(_LOOSE, _GOOD),
    _LOOSE[2]: _GOOD | {"status": "RETIRED", "withdrawReason": "RETAIL"},
    _LOOSE[3]: _GOOD | {"ownerInn": "0000000003"},
    _LOOSE[4]: None,
    **dict.fromkeys(_PACKED, _GOOD | _BULB | {"parent": _BOX}),
    _BOX: _GOOD | _BULB | {"generalPackageType": "BOX", "child": _PACKED},
}
"""What the registry says of its codes."""


class Row(NamedTuple):
    name: str
    quantity: object
    units: Sequence[str] = ()
    boxes: Sequence[str] = ()
    unit_code: str = "796"


def write_upd(rows: Sequence[Row], number: str = "DEMO-1") -> bytes:
    """In format 5.03, with only the parts that are read."""
    file = Element("Файл", {"ВерсФорм": "5.03"})
    document = SubElement(file, "Документ")
    header = SubElement(document, "СвСчФакт", {"НомерДок": number, "ДатаДок": "02.03.2026"})
    for tag, inn, name in (("СвПрод", SELLER_INN, "ООО «Свет»"), ("СвПокуп", BUYER_INN, "ООО «Покупатель»")):
        SubElement(SubElement(SubElement(header, tag), "ИдСв"), "СвЮЛУч", {"НаимОрг": name, "ИННЮЛ": inn})
    table = SubElement(document, "ТаблСчФакт")
    for line, row in enumerate(rows, 1):
        said = {"НомСтр": str(line), "НаимТов": row.name, "ОКЕИ_Тов": row.unit_code, "КолТов": str(row.quantity)}
        extra = SubElement(SubElement(table, "СведТов", said), "ДопСведТов")
        for box in row.boxes:
            SubElement(extra, "НомСредИдентТов", {"ИдентТрансУпак": box})
        if row.units:
            group = SubElement(extra, "НомСредИдентТов")
            for code in row.units:
                SubElement(group, "КИЗ").text = code
    return bytes(tostring(file, "windows-1251"))


def write_demo_upd() -> bytes:
    return write_upd([Row("Светильник (демо)", 5, units=_LOOSE), Row("Лампа светодиодная (демо)", 10, boxes=[_BOX])])
