"""CommerceML 2, the XML of 1C: `import.xml` with products, and `offers.xml` with their prices and stock.

An export may come in parts, with prices and stock in files of their own. Its records point to what any of its files
declares once: price types, warehouses, units, groups and properties. A file of changes may declare nothing.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from typing import IO, Any, ClassVar, NamedTuple

import msgspec

from resources.digests import compute_digest
from resources.errors import BadRecordError
from resources.formats.dates import read_moment
from resources.formats.xml import Element, Fragment, parse_elements
from resources.sources.deferred import DeferredRecord
from resources.sources.file.feeds.feed import (
    OUTLINE_RECORDS,
    RECORDS_PER_LOOKUP,
    Feed,
    FeedError,
    Market,
    Outline,
    find_all,
    find_factor,
    find_flag,
    find_money,
    find_quantity,
    find_text,
    find_texts,
    get_text,
    load_terms,
    name_apart,
    read_period,
)
from resources.sources.file.readers import Notes, PartOpener, name_file
from resources.sources.rows import Price, Product, Record, RowRules, Stock
from resources.sources.values import ParsedNumber, omit, parse_currency, parse_identifier, parse_quantity

_ROOT = "КоммерческаяИнформация"
_HEADER_PATHS = {
    (_ROOT, section, *path)
    for section in ("Классификатор", "ПакетПредложений", "ИзмененияПакетаПредложений")
    for path in (
        ("ТипыЦен", "ТипЦены"),
        ("Склады", "Склад"),
        ("ЕдиницыИзмерения", "ЕдиницаИзмерения"),
        ("Группы", "Группа"),
        ("Свойства", "Свойство"),
        ("Свойства", "СвойствоНоменклатуры"),
    )
}

# Newer files give a unit by its code in OKEI, the Russian classifier of units, and may declare it in another file.
_USUAL_UNITS = {
    "796": "шт",
    "006": "м",
    "018": "пог. м",
    "055": "м2",
    "113": "м3",
    "112": "л",
    "166": "кг",
    "168": "т",
    "704": "набор",
    "715": "пара",
    "736": "рул",
    "778": "упак",
    "839": "компл",
}
_BASE_UNITS = ("БазоваяЕдиница", "БазоваяЕдиница/@НаименованиеПолное", "БазоваяЕдиница/@Код", "КодЕдиницыИзмерения")
_WAREHOUSE_IDS = (
    "Склад/@ИдСклада",
    "Склады/@ИдСклада",
    "Склады/Склад/@ИдСклада",
    "Остатки/Остаток/Склад/Ид",
    "КоличествоНаСкладах/КоличествоНаСкладе/ИдСклада",
)

_CATALOG, _OFFERS, _CHANGED_OFFERS = "Каталог", "ПакетПредложений", "ИзмененияПакетаПредложений"
_ONLY_CHANGES = "СодержитТолькоИзменения"


class _Classifier:
    def __init__(
        self, declarations: dict[str, Any], remember: Callable[[dict[str, Any], str | None, Any], None]
    ) -> None:
        """It adds to `declarations`."""
        self._remember = remember
        self._price_types: dict[str, Record] = declarations.setdefault("price_types", {})
        self._units: dict[str, str] = declarations.setdefault("units", dict(_USUAL_UNITS))
        self._warehouses: dict[str, str | None] = declarations.setdefault("warehouses", {})
        self._groups: dict[str, str | None] = declarations.setdefault("groups", {})
        self._properties: dict[str, str | None] = declarations.setdefault("properties", {})
        self._choices: dict[str, str | None] = declarations.setdefault("choices", {})
        """The values of those properties that are chosen from a list."""

    @property
    def has_price_types(self) -> bool:
        return bool(self._price_types)

    def copy_for_offers(self) -> tuple["_Classifier", int]:
        """All that `describe_offer` reads, safe from later declarations, and a digest of it."""
        sorts = {"price_types": self._price_types, "units": self._units, "warehouses": self._warehouses}
        written = msgspec.json.encode(sorts, order="deterministic")
        return _Classifier(msgspec.json.decode(written), self._remember), compute_digest(written)

    def add(self, tag: str, element: Any) -> None:
        key, name = find_text(element, "Ид"), find_text(element, "Наименование")
        if tag == "ТипЦены":
            taxes = [tax for tax in find_all(element, "Налог") if not find_flag(tax, "Акциз")]
            vat_included = find_flag(taxes[0], "УчтеноВСумме") if taxes else None
            declared = {"name": name, "currency": find_text(element, "Валюта"), "vat_included": vat_included}
            self._remember(self._price_types, key, declared)
        elif tag == "Склад":
            self._remember(self._warehouses, key, name)
        elif tag == "ЕдиницаИзмерения":
            for written in (key, find_text(element, "Код")):
                self._remember(self._units, written, find_text(element, "НаименованиеКраткое", "НаименованиеПолное"))
        elif tag == "Группа":
            self._remember(self._groups, key, name)
            for group in find_all(element, "Группы/Группа"):
                self.add(tag, group)
        else:
            self._remember(self._properties, key, name)
            for choice in find_all(element, "ВариантыЗначений/Справочник"):
                self._remember(self._choices, find_text(choice, "ИдЗначения"), find_text(choice, "Значение"))

    def describe_product(self, product: Record) -> Record:
        properties = {}
        for given in find_all(product, "ЗначенияСвойств/ЗначенияСвойства"):
            key = find_text(given, "Ид") or ""
            if values := [self._choices.get(value) or value for value in find_texts(given, "Значение")]:
                properties[self._properties.get(key) or find_text(given, "Наименование") or key] = "; ".join(values)
        groups = [name for key in find_texts(product, "Группы/Ид") if (name := self._groups.get(key))]
        return {"unit": self._name_base_unit(product), "groups": groups, "properties": properties}

    def describe_offer(self, offer: Record) -> Record:
        unit = self._name_base_unit(offer)
        base_spellings = [find_text(offer, f"БазоваяЕдиница/{name}") for name in ("@Код", "@МеждународноеСокращение")]
        warehouses = [key for path in _WAREHOUSE_IDS for key in find_texts(offer, path)]
        return {
            "unit": unit,
            "units": {
                written: unit if written in base_spellings else self._units.get(written) or written
                for written in find_texts(offer, "Цены/Цена/Единица")
            },
            "price_types": {key: self._price_types.get(key, {}) for key in find_texts(offer, "Цены/Цена/ИдТипаЦены")},
            "warehouses": {key: self._warehouses.get(key) for key in warehouses},
        }

    def _name_base_unit(self, record: Record) -> str | None:
        written = find_text(record, *_BASE_UNITS)
        return written and (self._units.get(written) or self._units.get(written.zfill(3)) or written)


_PRODUCT_PATH = (_ROOT, _CATALOG, "Товары", "Товар")
_OFFER_PATHS = {(_ROOT, section, "Предложения", "Предложение") for section in (_OFFERS, _CHANGED_OFFERS)}
_FLAG_PATHS = {(_ROOT, section, _ONLY_CHANGES) for section in (_CATALOG, _OFFERS)}

_PERIOD_PATHS = {(_ROOT, _OFFERS, name) for name in ("ДействительноС", "ДействительноДо")}
_PATHS = frozenset({_PRODUCT_PATH, *_OFFER_PATHS, *_HEADER_PATHS, *_FLAG_PATHS, *_PERIOD_PATHS})

_STOCK = ("Количество", "Склад", "Склады", "Остатки", "КоличествоНаСкладах")
_TAGS_BY_CONTENT = {"prices": ("Цены",), "stock": _STOCK}
_BARCODES = ("Штрихкод", "ШтрихКод", "Штрихкоды/Штрихкод")
_BRAND_PROPERTIES = ("бренд", "brand", "торговая марка")
_NOT_ATTRIBUTES = {
    *("Ид", "Наименование", "Артикул", "Штрихкод", "ШтрихКод", "БазоваяЕдиница", "ЗначенияСвойств", "header"),
    *("Цены", *_STOCK),
    *("НомерВерсии", "Статус", "@Статус", "ПометкаУдаления"),
}

_FIRST_ID = re.compile(r"<[^\s>]+>\s*<Ид>([\w#.-]+)</Ид>".encode())
_VARIANT_ID, _STATUS, _DELETION, _PRICES = (
    name.encode() for name in ("ИдХарактеристики", "Статус", "ПометкаУдаления", "Цены")
)
_NO_DELETION = b"<%b>false</%b>" % (_DELETION, _DELETION)


class _Parent(NamedTuple):
    """What a product's offers and variants take from it."""

    name: str | None = None
    brand: str | None = None
    article: str | None = None
    unit: str | None = None
    vat: str | None = None


class _Handover(NamedTuple):
    """What commerce needs of each product of a file, in their order."""

    skus: list[str]
    facts: list[tuple[_Parent, bool]]
    """Its rate of VAT, and whether it is deleted."""


class _Stored(NamedTuple):
    """As `Catalog.find_products` gives it."""

    is_listed: bool
    name: str | None
    brand: str | None
    article: str | None
    unit: str | None
    attributes: Record
    offer_unit: str | None
    vat_rate: str | None
    price_types: list[str]
    warehouses: list[str]


class CommerceMlFeed(Feed):
    name = "commerceml"
    row_rules = RowRules()  # An offer may bring only its prices, or only its stock.
    usual_members: ClassVar = {"catalog": ["import*.xml"], "commerce": ["offers*.xml"]}
    has_files_of_changes = True

    def read(self, name: str, file: IO[bytes], notes: Notes) -> Iterator[Record | DeferredRecord]:
        return self.read_parts([PartOpener(lambda: nullcontext((name, file)))], notes)

    def read_parts(self, parts: Sequence[PartOpener], notes: Notes) -> Iterator[Record | DeferredRecord]:
        """The parts with products must come first."""
        self._begin(notes)
        earlier, notes.contents = notes.contents, set()
        if len(parts) > 1:  # The classifier may be in any of them. Offers with names must precede those without.
            parts = sorted(parts, key=self._study)
        for part in parts:
            self._header_entries, self._handover = 0, _Handover([], [])
            if self._kind == "catalog" and self.may_defer:
                notes.handover[part.key] = self._handover
            handed = notes.handover.pop(part.key, None) if self._kind == "commerce" else None
            self._handed = zip(*handed, strict=True) if handed else None
            with part.open() as (name, self._file), name_file(name):
                self._name = name
                if not part.is_context:
                    yield from self._read_records(earlier, part.outdated)
                    continue
                for path, element in self._read_listed(None):
                    if path == _PRODUCT_PATH:
                        self._note_product(element)
        self._finish(name, earlier)

    def _begin(self, notes: Notes) -> None:
        self._notes = notes
        self._header = _Classifier(notes.declarations, self._remember)
        self._sections: set[str] = set()
        self._products: dict[str, _Parent] = {}
        self._offered: set[str] = set()
        self._deleted: set[str] = set()
        self._dates: dict[bool, list[str | None]] = {True: [], False: []}
        """Of the files with records, by whether they have prices."""

    def _study(self, part: PartOpener) -> bool:
        """Reads up to the first record. Returns whether that is an offer that the catalog should meet last."""
        self._header_entries = 0
        with part.open() as (name, self._file), name_file(name):
            path, first = next(self._read_listed(None), (_PRODUCT_PATH, {}))
        return self._kind == "catalog" and path != _PRODUCT_PATH and "Наименование" not in first

    def _read_outline(self) -> Outline:
        self._begin(self._notes)
        contents, keys, self._header_entries = set(), set(), 0
        for count, (path, element) in enumerate(self._read_listed({_CATALOG, _OFFERS, _CHANGED_OFFERS})):
            if count < OUTLINE_RECORDS:
                contents |= {"products"} if path == _PRODUCT_PATH else _list_contents(element)
                parts = [key for at in ("Цены/Цена/ИдТипаЦены", *_WAREHOUSE_IDS) for key in find_texts(element, at)]
                keys |= {f"{self.read_sku(element)} {part}" for part in parts or [""]}
            elif self._has_flag:  # Version 2.03 has it at the end.
                break
        stated_at = read_moment(self._date, self._clock.timezone)
        return Outline(
            self._notes.has_only_changes, stated_at, frozenset(contents), frozenset(keys), bool(self._header_entries)
        )

    def _read_listed(self, sections: set[str] | None) -> Iterator[Element]:
        return (parse_elements([found])[0] for found in self._cut_listed(sections))

    def _cut_listed(self, sections: set[str] | None) -> Iterator[Element | Fragment]:
        """One file's products and offers. Only `sections` count as found, and can make it a file of changes."""
        self._has_flag = False
        self._period: dict[str, str | None] = {}
        for found in self._cut_elements(_PATHS):
            if found.path == _PRODUCT_PATH or found.path in _OFFER_PATHS:
                yield found
                continue
            [(path, element)] = parse_elements([found])
            if path in _HEADER_PATHS:
                self._header.add(path[-1], element)
            elif path in _PERIOD_PATHS:
                self._period[path[-1]] = get_text(element)
            elif len(path) == 1:
                self._date = element.get("@ДатаФормирования")
            elif sections and path[1] in sections and (len(path) == 2 or path in _FLAG_PATHS):
                self._sections.add(path[1])
                flag = find_flag(element, f"@{_ONLY_CHANGES}" if len(path) == 2 else "#text")
                self._has_flag = flag is not None or path[1] == _CHANGED_OFFERS
                self._notes.has_only_changes |= bool(flag) or path[1] == _CHANGED_OFFERS
            elif sections and path[1:] == ("Документ",):
                self._notes.skipped["document"] += 1

    def _read_records(
        self, earlier: Collection[str] = (), outdated: Collection[str] = ()
    ) -> Iterator[Record | DeferredRecord]:
        """`earlier` is what the export's earlier files have had, and `outdated` what later ones have replaced."""
        replaced = [(tag,) for content in outdated for tag in _TAGS_BY_CONTENT.get(content, ())]
        is_catalog, has_prices, has_records = self._kind == "catalog", False, False
        listed = self._cut_listed({_OFFERS, _CHANGED_OFFERS, _CATALOG} if is_catalog else {_OFFERS, _CHANGED_OFFERS})
        while batch := list(islice(listed, RECORDS_PER_LOOKUP)):
            skimmed = [None if replaced else self._skim(found, has_prices) for found in batch]
            elements = parse_elements([short or found for short, found in zip(skimmed, batch, strict=True)])
            stored = self._look_up([self.read_sku(offer) or "" for path, offer in elements if path != _PRODUCT_PATH])
            classifier, digest = self._header.copy_for_offers()
            complete = partial(_complete_offer, classifier)
            for found, short, (path, element) in zip(batch, skimmed, elements, strict=True):
                if path == _PRODUCT_PATH:
                    header = self._note_product(element)
                elif is_catalog:
                    header = self._describe_as_product(element, stored, "products" in earlier)
                else:
                    element = omit(element, replaced) if replaced else element
                    header, has_prices = self._describe_offer(element, stored), has_prices or "Цены" in element
                if header is None:
                    continue
                has_records = True
                is_gone = _is_deleted(element) or (self._deleted and self._is_of_deleted(element))
                if is_gone and self._note_deleted(element):
                    continue
                if short and isinstance(found, Fragment):
                    yield DeferredRecord(self._name, found, complete, (header, digest))
                else:
                    yield element | {"header": header} if is_catalog else complete(element, header, digest)
        if has_records or self._notes.has_only_changes:
            self._dates[has_prices].append(self._date)

    def _skim(self, found: Element | Fragment, has_prices: bool) -> Element | None:
        """What stands in for a record, where the reader would learn no more from the whole. It is parsed elsewhere."""
        if not isinstance(found, Fragment) or self._notes.has_only_changes:
            return None
        path, content, _ = found
        if path == _PRODUCT_PATH:
            return Element(path, {}) if self._handed else None
        if not (key := _FIRST_ID.match(content)) or _VARIANT_ID in content:
            return None
        sku = key[1].decode()
        if self._kind == "catalog":
            return Element(path, {"Ид": sku}) if sku in self._products else None
        may_be_deleted = _STATUS in content or _DELETION in content.replace(_NO_DELETION, b"")
        return None if may_be_deleted or (not has_prices and _PRICES in content) else Element(path, {"Ид": sku})

    def _is_of_deleted(self, offer: Record) -> bool:
        """1C may go on pricing a product that it has deleted."""
        return (self.read_sku(offer) or "").partition("#")[0] in self._deleted

    def _finish(self, name: str, earlier: set[str]) -> None:
        notes, is_catalog = self._notes, self._kind == "catalog"
        if not (self._sections or notes.has_only_changes):
            lacking, usual = (f"{_CATALOG} and no {_OFFERS}", "import.xml") if is_catalog else (_OFFERS, "offers.xml")
            with name_file(name):
                raise FeedError(
                    f"The file has no {lacking}. Point `{self._kind}.url` at the one that has, usually {usual}."
                )
        for date in self._dates[True] or self._dates[False]:
            self._note_date(date)
        if "variants" in earlier and self._sections == {_CATALOG}:  # Only the offers can show that a variant is gone.
            notes.has_only_changes = True
        if notes.has_only_changes:
            notes.contents |= earlier
        if self._deleted and self._catalog:
            notes.deleted_skus += self._catalog.list_variants(list(self._deleted))

    def _look_up(self, skus: list[str]) -> dict[str, _Stored]:
        """What is stored of these offers and of their products, where the files do not tell all."""
        is_told = (self._products or self._kind == "catalog") and not self._notes.has_only_changes
        if is_told or not (skus and self._catalog):
            return {}
        wanted = list({*skus, *(sku.partition("#")[0] for sku in skus)})
        return {sku: _Stored(**row) for sku, row in self._catalog.find_products(wanted, ["СтавкиНалогов"]).items()}

    def _note_product(self, product: Record) -> Record | None:
        """Returns what to join to it, if this kind wants it."""
        sku, facts = next(self._handed) if self._handed else (self.read_sku(product) or "", _read_facts(product))
        rate, is_deleted = facts
        self._notes.contents.add("products")
        if sku and is_deleted:
            self._deleted.add(sku)
        if self._kind != "catalog":
            self._products[sku] = rate
            return None
        self._handover.skus.append(sku)
        self._handover.facts.append(facts)
        header = self._header.describe_product(product)
        name, article = find_text(product, "Наименование"), find_text(product, "Артикул")
        self._products[sku] = _Parent(name, _find_brand(product, header), article, header["unit"], rate.vat)
        return header

    def _find_parent(self, sku: str, stored: dict[str, _Stored]) -> _Parent:
        key = sku.partition("#")[0]
        if known := self._products.get(sku) or self._products.get(key):
            return known
        found = stored.get(key)
        return (
            _Parent(found.name, found.brand, found.article, found.unit, _find_vat(found.attributes))
            if found
            else _Parent()
        )

    def _describe_as_product(self, offer: Record, stored: dict[str, _Stored], had_products: bool) -> Record | None:
        """An offer is a product of its own if it is a variant, or if nothing else describes its goods."""
        sku, is_change = self.read_sku(offer) or "", self._notes.has_only_changes
        has_catalog = bool(self._products) or (is_change and had_products)
        has_name, is_variant = "Наименование" in offer, "#" in sku
        if sku in self._products or (sku in self._offered and not has_name):
            return None
        if has_catalog and not is_variant and (_is_deleted(offer) or not has_name):
            return None
        if is_change and sku in stored and stored[sku].is_listed and not (has_name and (is_variant or not has_catalog)):
            return {"is_stored": True}
        self._offered.add(sku)
        header = self._header.describe_product(offer)
        if is_variant:
            self._notes.contents.add("variants")
            header["parent"] = self._find_parent(sku, stored)._asdict()
        return header

    def _describe_offer(self, offer: Record, stored: dict[str, _Stored]) -> Record:
        """What `_complete_offer` cannot tell from the classifier. A change is described in full."""
        sku = self.read_sku(offer) or ""
        header = self._header.describe_offer(offer) if self._notes.has_only_changes else {}
        header["vat"] = self._find_parent(sku, stored).vat
        if self._period:
            start, end = self._period.get("ДействительноС"), self._period.get("ДействительноДо")
            header["terms"] = msgspec.to_builtins(read_period(start, end, self._clock.timezone))
        if self._notes.has_only_changes and (known := stored.get(sku)):
            header["unit"] = header["unit"] or known.offer_unit
            header["vat"] = header["vat"] or known.vat_rate
            header["stored_warehouses"] = known.warehouses
            unknown = header["price_types"].keys() - known.price_types
            header["lacks_types"] = bool(unknown and known.price_types and not self._header.has_price_types)
        return header

    @classmethod
    def read_sku(cls, record: Record) -> str | None:
        """Some versions give a variant's id apart from its product's."""
        key, variant = find_text(record, "Ид"), find_text(record, "ИдХарактеристики")
        return f"{key}#{variant}" if key and variant and "#" not in key else key

    @classmethod
    def _parse_product(cls, sku: str, record: Record) -> Product | None:
        header = record["header"]
        if "is_stored" in header:
            return None
        parent = _Parent(**header.get("parent", {}))
        attributes = {name: value for name, value in record.items() if name not in _NOT_ATTRIBUTES}
        attributes |= {name: header[name] for name in ("groups", "properties") if header[name]}
        if "#" in sku:
            attributes["product_id"] = sku.partition("#")[0]
        return Product(
            sku=sku,
            name=find_text(record, "Наименование") or parent.name,
            brand=_find_brand(record, header) or parent.brand,
            article=find_text(record, "Артикул") or parent.article,
            barcode=find_text(record, *_BARCODES),
            unit=header["unit"] or parent.unit,
            attributes=attributes,
        )

    @classmethod
    def _parse_commerce(cls, sku: str, record: Record) -> Iterator[Price | Stock]:
        header = record["header"]
        if header.get("lacks_types"):
            raise BadRecordError(
                "The change names its price type by an id that no file has declared. Sweep a whole export with --full."
            )
        yield from name_apart(_parse_price(sku, price, record) for price in find_all(record, "Цены/Цена"))
        balances = _read_stock(record)
        # A total replaces the stored stock by warehouse, and the reverse.
        for stored in header.get("stored_warehouses", ()) if balances else ():
            if bool(stored) != bool(balances[0][0]):
                balances.append((stored, ParsedNumber()))
        for warehouse, (quantity, words) in balances:
            yield Stock(
                sku=sku,
                warehouse=warehouse and parse_identifier(warehouse, "ИдСклада"),
                warehouse_name=header["warehouses"].get(warehouse),
                quantity=quantity,
                quantity_text=words,
                unit=header["unit"],
            )


def _list_contents(offer: Record) -> set[str]:
    contents = {content for content, tags in _TAGS_BY_CONTENT.items() if any(map(offer.get, tags))}
    return contents | {"offers"} if "Наименование" in offer or not contents else contents


def _complete_offer(classifier: _Classifier, offer: Record, header: Record, _digest: int) -> Record:
    """The classifier's digest is in the context so that a new declaration makes the offer unknown."""
    return offer | {"header": classifier.describe_offer(offer) | header}


def _read_facts(product: Record) -> tuple[_Parent, bool]:
    return _share_facts(_find_vat(product), _is_deleted(product))


@lru_cache(maxsize=100)
def _share_facts(vat: str | None, is_deleted: bool) -> tuple[_Parent, bool]:
    return _Parent(vat=vat), is_deleted


def _find_brand(record: Record, header: Record) -> str | None:
    brands = (value for name, value in header["properties"].items() if name.lower() in _BRAND_PROPERTIES)
    return (
        find_text(record, "ТорговаяМарка")
        or next(brands, None)
        or find_text(record, "Изготовитель/Наименование", "Производитель/Наименование", "Производитель")
    )


def _is_deleted(record: Record) -> bool:
    return find_text(record, "@Статус", "Статус") in ("Удален", "Удалён") or bool(find_flag(record, "ПометкаУдаления"))


def _parse_price(sku: str, price: Any, record: Record) -> tuple[Price, Market]:
    header = record["header"]
    type_id = find_text(price, "ИдТипаЦены")
    declared = header["price_types"].get(type_id, {})
    currency = parse_currency(find_text(price, "Валюта") or declared.get("currency"))
    amount, currency = find_money(price, "ЦенаЗаЕдиницу", currency)
    written_unit = find_text(price, "Единица")
    pack_size = find_factor(price, "Коэффициент")
    is_pack = pack_size not in (None, 1)
    unit = header["units"].get(written_unit) or (None if is_pack else header["unit"])
    vat_included = find_flag(price, "Налог/УчтеноВСумме")
    row = Price.read(
        sku,
        declared.get("name") or type_id or "base",
        amount,
        currency,
        unit=unit,
        vat_included=declared.get("vat_included") if vat_included is None else vat_included,
        vat_rate=_parse_vat_rate(_find_vat(record) or header.get("vat")),
        terms=load_terms(header.get("terms")),
        min_quantity=find_factor(price, "МинКоличество"),
        pack_size=pack_size if is_pack else None,
    )
    return row, (type_id, currency, unit)


def _find_vat(record: Record) -> str | None:
    for tax in find_all(record, "СтавкиНалогов/СтавкаНалога"):
        if (find_text(tax, "Наименование") or "").upper() in ("НДС", "ПДВ"):
            return find_text(tax, "Ставка")
    return None


def _parse_vat_rate(written: str | None) -> Decimal | None:
    """As in `20%`, `20/120` and `Без НДС`."""
    if written and written.lower().startswith("без"):
        return Decimal(0)
    return parse_quantity(written.partition("/")[0].rstrip("% "), "Ставка").number if written else None


def _read_stock(record: Record) -> list[tuple[str, ParsedNumber]]:
    """By warehouse, or else the total. With both, the stock would be counted twice."""
    balances = [
        (find_text(balance, "@ИдСклада") or "", find_quantity(balance, "@КоличествоНаСкладе"))
        for path in ("Склад", "Склады", "Склады/Склад")
        for balance in find_all(record, path)
        if find_text(balance, "@КоличествоНаСкладе")
    ]
    for balance in find_all(record, "Остатки/Остаток") + find_all(record, "КоличествоНаСкладах/КоличествоНаСкладе"):
        counted = [place for place in find_all(balance, "Склад") if find_text(place, "Количество")] or [balance]
        balances += [
            (find_text(place, "Склад/Ид", "ИдСклада", "Ид") or "", find_quantity(place, "Количество"))
            for place in counted
        ]
    if by_warehouse := [(warehouse, quantity) for warehouse, quantity in balances if warehouse]:
        return by_warehouse
    return [("", find_quantity(record, "Количество"))] if "Количество" in record else balances
