"""Finds products by a code, by a misspelt article or by words.

Words are looked up in an index that a sweep never writes: whoever searches next takes in what has changed. The index
only proposes. Each candidate is read afresh and scored by the name that it has now, so an old entry misleads nobody.
"""

import math
import string
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Literal, NamedTuple

from pyroaring import BitMap64
from sqlalchemy import Connection, Engine

from ingestion_assets.offers.descriptions import list_terms, share_a_word, split_words, weigh_terms
from ingestion_assets.offers.matching.articles import squeeze
from ingestion_assets.offers.matching.store import SECONDS_TO_WAIT_FOR_A_FROZEN_RUN
from resources.database.engine import limit_idle_transactions
from resources.database.queries import query
from resources.redaction import printable

# Terms that no text has.
_CATALOG = "#catalog {}"
_CHANGED = "#changed"
_SHORT = {length: f"#under {length}" for length in (40, 60, 90)}

_REBUILD_AT_CHANGED_SHARE = 0.2
_ROWS_PER_BATCH = 100_000
_TERMS_PER_WRITE = 10_000

_MOST_WEIGHED = 10_000
"""Products, for one text. It bounds a search's time, whatever the catalogs' size."""
_MOST_READ = 50
_LEAST_SCORE = 0.3
_LENGTH_PENALTY = 0.2
_KEY_LENGTHS = range(4, 41)
_SAME_KEY, _SWAPPED, _MISSPELT, _BEGINS_SO = 1.0, 0.6, 0.5, 0.4

Way = Literal["article", "barcode", "sku", "source/sku", "likeness"]


class Product(NamedTuple):
    way: Way
    """How it was found."""
    match_id: int
    source: str
    sku: str
    name: str | None
    brand: str | None
    article: str | None
    doubt: str | None = None
    """Why it may be another thing than the rest of its match."""


def search_products(engine: Engine, text: str, limit: int = 50) -> list[Product]:
    """For a search box: the products that have the text as a code, or else those that are most like it."""
    text = printable(text[:1000])
    with engine.connect() as connection:
        found = find_by_codes(connection, [text])[text]
    if not found:
        update_index(engine)
        with engine.connect() as connection:
            found = Search(connection).rank(text, [text], limit=limit)
    return list({(product.source, product.sku): product for product in found}.values())[:limit]


def search_matches(engine: Engine, text: str, limit: int) -> list[list[Product]]:
    """The same products, with those of one match together."""
    by_match = defaultdict(list)
    for product in search_products(engine, text, limit):
        by_match[product.match_id].append(product)
    return list(by_match.values())


def find_by_codes(connection: Connection, texts: Collection[str]) -> dict[str, list[Product]]:
    """By an article in any spelling, a barcode, a SKU or `source/sku`. Any other text has an empty list."""
    found = defaultdict(list)
    for text, *product in connection.execute(query("search/find_by_codes"), {"texts": list(texts)}):
        found[text].append(Product(*product))
    return found


class Search:
    """Ranks products by likeness. It keeps the terms that it has read, so make one for each list."""

    def __init__(self, connection: Connection, without_sources: Collection[str] = ()) -> None:
        self._connection = connection
        self._terms: dict[str, BitMap64] = {}
        self._sources = {
            catalog.partition_id: catalog.source
            for catalog in connection.execute(query("search/list_catalogs"))
            if not catalog.has_departed and catalog.source not in without_sources
        }
        self._products = _unite(self._read_terms(map(_CATALOG.format, self._sources)).values())

    def rank(self, description: str, articles: Collection[str] = (), limit: int = _MOST_READ) -> list[Product]:
        """The likeliest first, and none that is plainly unlike. `articles` may be misspelt or cut short."""
        terms = weigh_terms(description)
        holders = self._read_terms(terms)
        # A term that no product has is a slip or the writer's own word, and counts as a middling one.
        rarities = {term: math.log1p(len(self._products) / len(holders[term])) for term in terms if holders[term]}
        usual = sum(rarities.values()) / len(rarities) if rarities else 1
        weights = {term: weight * rarities.get(term, usual) for term, weight in terms.items()}
        near = self._find_near(articles)
        ids = {*near, *self._shortlist({term: weights[term] for term in rarities}, max(limit, _MOST_READ))}
        scored = []
        for row in self._connection.execute(query("search/get_products"), {"ids": list(ids)}):
            if source := self._sources.get(row.partition_id):
                product = Product("likeness", row.match_id, source, row.sku, row.name, row.brand, row.article)
                if score := _score(product, description, weights, near.get(row.id, 0)):
                    scored.append((-score, source, row.sku, row.id, product))
        return [product for *_, product in sorted(scored)[:limit]]

    def _find_near(self, articles: Iterable[str]) -> dict[int, float]:
        """The products whose article is nearly one of these, and how nearly."""
        near: dict[int, float] = {}
        for key in {squeeze(article).replace(".", "").replace("/", "").lstrip("0") for article in articles}:
            if key:
                spellings = _misspell(key) if len(key) in _KEY_LENGTHS else {}
                spellings[key] = _SAME_KEY
                values = {"keys": list(spellings), "prefix": key, "limit": _MOST_READ * (len(key) in _KEY_LENGTHS)}
                for id, found in self._connection.execute(query("search/find_by_article_keys"), values):
                    near[id] = max(near.get(id, 0), spellings.get(found, _BEGINS_SO))
        return near

    def _shortlist(self, weights: Mapping[str, float], count: int) -> Iterable[int]:
        """The products whose terms weigh most. Among equals, those with short names."""
        candidates = self._list_candidates(sorted((self._terms[term] for term in weights), key=len))
        points = {term: round(2 * weight) for term, weight in weights.items()} | dict.fromkeys(_SHORT.values(), 1)
        digits: list[BitMap64] = [BitMap64() for _ in range(sum(points.values()).bit_length())]
        # Each product's sum is kept in binary, a bitmap for each digit, so that one operation adds for all of them.
        for term, holders in self._read_terms(points).items():
            addend = holders & candidates
            for place in range(points[term].bit_length()):
                carry = addend if points[term] >> place & 1 else None
                while carry:
                    digits[place], carry, place = digits[place] ^ carry, digits[place] & carry, place + 1
        best = BitMap64()
        for digit in reversed(digits):
            higher = candidates & digit
            if len(best) + len(higher) > count:
                candidates = higher
            else:
                best, candidates = best | higher, candidates - higher
        return islice(chain(best, candidates), count)

    def _list_candidates(self, rarest_first: list[BitMap64]) -> BitMap64:
        """The holders of the rarer terms, and of the commoner ones those that have several."""
        candidates, common = BitMap64(), self._products
        for holders in rarest_first:
            if len(candidates) + len(holders) <= _MOST_WEIGHED:
                candidates |= holders
            elif len(common) > _MOST_WEIGHED or common is self._products:
                common = common & holders or common
        if common is not self._products:
            candidates |= common[:_MOST_WEIGHED]
        return candidates & self._products

    def _read_terms(self, terms: Iterable[str]) -> dict[str, BitMap64]:
        terms = list(terms)
        if unread := [term for term in terms if term not in self._terms]:
            self._terms |= _load_terms(self._connection, unread)
        return {term: self._terms[term] for term in terms}


def _score(product: Product, description: str, weights: Mapping[str, float], nearness: float) -> float:
    """0 for a product that is not worth showing."""
    text = f"{product.brand or ''} {product.name or ''}"
    terms = weigh_terms(text, product.article or "")
    shared = [weight for term, weight in weights.items() if term in terms]
    share = sum(shared) / sum(weights.values()) if shared else 0
    is_like = share >= _LEAST_SCORE or 2 * len(shared) > len(terms)
    if not nearness and not (is_like and (share > 2 * _LEAST_SCORE or share_a_word(description, text))):
        return 0
    return nearness + share * math.pow(len(weights) / (len(terms) + 1), _LENGTH_PENALTY)


def _misspell(key: str) -> dict[str, float]:
    """Every spelling with one character dropped, added or replaced, or with two swapped."""
    letters = "" if key.isdigit() else string.ascii_uppercase + ("" if key.isascii() else "БГДЖЗИЙЛПУФЦЧШЩЫЭЮЯ")
    cuts = [(key[:place], key[place:]) for place in range(len(key) + 1)]
    edits = (
        head + new + tail[skip:] for head, tail in cuts for new in ("", *string.digits, *letters) for skip in (0, 1)
    )
    swaps = (head + tail[1::-1] + tail[2:] for head, tail in cuts)
    return dict.fromkeys(edits, _MISSPELT) | dict.fromkeys(swaps, _SWAPPED)


def update_index(engine: Engine) -> None:
    """Take in the backlog. It is one query if there is none, and one transaction, so a kill leaves all as it was."""
    with engine.connect() as connection:
        if not connection.scalar(query("search/has_backlog")):
            return
    with limit_idle_transactions(engine, SECONDS_TO_WAIT_FOR_A_FROZEN_RUN).begin() as connection:
        connection.execute(query("search/lock"))
        first_id, end_id, changed_ids = connection.execute(query("search/take_backlog")).one()
        catalogs = [_CATALOG.format(row.partition_id) for row in connection.execute(query("search/list_catalogs"))]
        changed = BitMap64(changed_ids)
        terms = {term: products - changed for term, products in _load_terms(connection, catalogs).items()}
        # A changed product keeps its old terms too, until there are so many that they would crowd a shortlist.
        changed |= _load_terms(connection, [_CHANGED])[_CHANGED]
        if len(changed) > _REBUILD_AT_CHANGED_SHARE * sum(map(len, terms.values())):
            connection.execute(query("search/clear_terms"))
            terms, first_id, end_id, changed_ids = {}, 0, 2**63 - 1, []
        else:
            terms[_CHANGED] = changed
        added = _index(connection, {"first_id": first_id, "end_id": end_id, "ids": changed_ids})
        for names in _batch(added.keys() | terms.keys()):
            stored = _load_terms(connection, names)
            products = [(terms.get(name, stored[name]) | added[name]).serialize() for name in names]
            connection.execute(query("search/save_terms"), {"terms": names, "products": products})


def _index(connection: Connection, chosen: Mapping[str, object]) -> dict[str, BitMap64]:
    """Products are gathered by word first, as there are far fewer words than uses of them."""
    index: dict[str, BitMap64] = defaultdict(BitMap64)
    with connection.execute(query("search/list_texts").execution_options(yield_per=_ROWS_PER_BATCH), chosen) as result:
        for rows in result.partitions(_ROWS_PER_BATCH):
            by_word: dict[str, list[int]] = defaultdict(list)
            by_kind: dict[tuple[int, int], list[int]] = defaultdict(list)
            for id, partition_id, text, article in rows:
                by_kind[partition_id, len(text)].append(id)
                for word in split_words(text, article):
                    by_word[word].append(id)
            for word, ids in by_word.items():
                products = BitMap64(ids)
                for term in list_terms(word):
                    index[term] |= products
            for (partition_id, length), ids in by_kind.items():
                for term in (_CATALOG.format(partition_id), *(term for most, term in _SHORT.items() if length < most)):
                    index[term].update(ids)
    return index


def _load_terms(connection: Connection, terms: list[str]) -> dict[str, BitMap64]:
    stored = dict(connection.execute(query("search/get_terms"), {"terms": terms}).tuples().all())
    return {term: BitMap64.deserialize(stored[term]) if term in stored else BitMap64() for term in terms}


def _unite(bitmaps: Iterable[BitMap64]) -> BitMap64:
    return BitMap64.union(BitMap64(), *bitmaps)


def _batch(terms: Iterable[str]) -> Iterator[list[str]]:
    ordered = iter(sorted(terms))
    while batch := list(islice(ordered, _TERMS_PER_WRITE)):
        yield batch
