"""The way in to a quote: finds each line's product, prices it, and suggests others where there is none."""

from collections.abc import Collection, Sequence
from decimal import Context, localcontext

from sqlalchemy import Engine

from ingestion_assets.offers.descriptions import list_mentions
from ingestion_assets.offers.matching.articles import Brands
from ingestion_assets.offers.quotes.buyer_list import BuyerLine
from ingestion_assets.offers.quotes.lookup import AmbiguousError, LookupResult, ProductLookup
from ingestion_assets.offers.quotes.pricing import Market, QuotedLine
from ingestion_assets.offers.quotes.report import QuoteRow, make_row
from ingestion_assets.offers.quotes.status import NotQuotedError, Status
from ingestion_assets.offers.quotes.suggestions import Suggestion, choose_suggestions
from ingestion_assets.offers.refresh import refresh_offers
from ingestion_assets.offers.search import Search, update_index
from resources.config.loader import Config

_EXACT = Context(prec=99)
_MOST_SPELLINGS = 3


def quote_lines(engine: Engine, config: Config, lines: Sequence[BuyerLine]) -> list[QuoteRow]:
    """Every line's price is of the same moment, whatever sweeps commit meanwhile."""
    refresh_offers(engine, config)
    own_sources = {name for name, source in config.sources.items() if source.settings.own}
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        finder = ProductLookup(connection, lines, Brands.from_config(config.offers.brand_aliases), own_sources)
        outcomes = [_find(finder, line) for line in lines]
        market = Market(connection, [found for found in outcomes if isinstance(found, LookupResult)])
    with localcontext(_EXACT):
        quoted = [
            market.quote(line, found) if isinstance(found, LookupResult) else found
            for line, found in zip(lines, outcomes, strict=True)
        ]
        if places := [place for place, line in enumerate(quoted) if _is_unsettled(line, outcomes[place], own_sources)]:
            update_index(engine)
            with engine.connect() as connection:
                search = Search(connection, own_sources)
                for place in places:
                    quoted[place] = quoted[place]._replace(suggestions=_suggest(search, lines[place], quoted[place]))
        return list(map(make_row, quoted))


def _find(finder: ProductLookup, line: BuyerLine) -> LookupResult | QuotedLine:
    try:
        return finder.find(line)
    except NotQuotedError as error:
        suggestions = choose_suggestions(error.products) if isinstance(error, AmbiguousError) else []
        return QuotedLine(line.number, line.items[0], error.status, str(error), suggestions=suggestions)


def _is_unsettled(line: QuotedLine, found: LookupResult | QuotedLine, own_sources: Collection[str]) -> bool:
    """Whether another product might be the one to buy."""
    if not isinstance(found, LookupResult):
        return line.status is Status.UNKNOWN
    return found.is_contradicted or (found.product.source in own_sources and line.status is Status.NO_PRICE)


def _suggest(search: Search, line: BuyerLine, quoted: QuotedLine) -> list[Suggestion]:
    item, found = quoted.item, quoted.product
    articles = list(dict.fromkeys(each.article for each in line.items if each.article))[:_MOST_SPELLINGS]
    if found:  # The article has led astray, so it is left out of the words.
        description = f"{item.brand or ''} {item.name.replace(item.article, ' ') or found.name or ''}"
    else:
        description = f"{item.brand} {item.name} {item.article}"
        articles = articles or [text for text in list_mentions(item.name) if " " not in text][:_MOST_SPELLINGS]
    ranked = search.rank(description, articles)
    return choose_suggestions(product for product in ranked if not found or product.match_id != found.match_id)
