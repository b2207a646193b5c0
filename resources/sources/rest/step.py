"""One listing of a block, with the lookups and the parents that are read before it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from resources.cursors.boundary import PageBoundary, PageMarker
from resources.cursors.findings import Certainty, Finding
from resources.cursors.stages import Role, Stage
from resources.errors import BadRecordError, RequestRefusedError, SupplierError
from resources.formats.expressions import Expression, pick
from resources.formats.json_stream import encode_loosely
from resources.halving import ask_in_halves
from resources.http.client import HttpClient
from resources.redaction import shorten
from resources.sources.connector import Context, FetchResult
from resources.sources.details import GONE_STATUSES, Details
from resources.sources.mapping import CatalogMapping, CommerceMapping, select
from resources.sources.memory import Aside
from resources.sources.rest.enriching import Enricher, plan_detail
from resources.sources.rest.listing import Listing
from resources.sources.rest.lookups import Lookup
from resources.sources.rest.parents import FixedValues, Parents, SkuBatches
from resources.sources.rest.placeholders import fill, identify
from resources.sources.rest.step_settings import CatalogStep, CommerceStep, EachSku, EachValue, Endpoint
from resources.sources.rows import Row, RowRules

_NOTHING = FetchResult((), PageMarker(record_count=0, is_last=True))


class Step:
    def __init__(
        self,
        settings: CatalogStep | CommerceStep,
        name: str,
        where: str,
        context: Context,
        get_http: Callable[[], HttpClient],
    ) -> None:
        """`name` is its listing's, and `where` is its place in the config."""
        self.name = name
        self._settings = settings
        self._where = where
        self._context = context
        self._get_http = get_http
        self.read_sku = partial(select, Expression(settings.fields.sku, is_for_xml=settings.format == "xml"))
        self._listing = self._build_listing(settings, where, self.read_sku, is_keyed=settings.fields.sku == "key")
        self._parents = self._build_parents()
        self._parents_stage = f"{name} for_each".strip()
        self._lookups = {lookup.stage: lookup for lookup in self._build_lookups()}
        self.mapping = self._build_mapping()
        nested_at = [settings.price_records, settings.stock_records] if isinstance(settings, CommerceStep) else []
        self._enricher = Enricher(self._build_details(), list(self._lookups.values()), list(filter(None, nested_at)))

    @property
    def stages(self) -> list[Stage]:
        stages = [Stage(name, Role.LOOKUP, lookup.listing.strategy) for name, lookup in self._lookups.items()]
        if self._parents is None:
            return [*stages, Stage(self.name, Role.RECORDS, self._listing.strategy)]
        parents = Stage(self._parents_stage, Role.PARENTS, self._parents.strategy)
        return [*stages, parents, Stage(self.name, Role.CHILDREN, self._listing.strategy)]

    @property
    def rules(self) -> RowRules:
        """A record under one parent, such as a warehouse, may hold only that parent's share of its rows."""
        rules = self.mapping.rules
        is_a_share = self._parents and not isinstance(self._parents, SkuBatches)
        return RowRules(adds_up_stock=rules.adds_up_stock) if is_a_share else rules

    def describe_end(self, stage: Stage) -> str:
        if stage.role is Role.LOOKUP:
            return self._lookups[stage.name].listing.describe_end()
        return (self._parents if self._parents and stage.role is Role.PARENTS else self._listing).describe_end()

    def parse(self, sku: str, record: dict[str, Any]) -> Iterable[Row]:
        if self._settings.detail and "detail" not in record:
            raise BadRecordError("Its detail answered 404, or a placeholder in `detail` selects nothing in it.")
        return self.mapping.parse(sku, record)

    def fetch(self, stage: Stage, parent: int, boundary: PageBoundary) -> FetchResult:
        http = self._get_http()
        if stage.role is Role.LOOKUP:
            return self._lookups[stage.name].fetch(http, boundary)
        if self._parents and stage.role is Role.PARENTS:
            result = self._parents.fetch(http, boundary)
            return replace(result, records=(), asides=[Aside(identify(self._fill(e)), e) for e in result.records])
        if stage.role is Role.CHILDREN:
            return self._fetch_children(parent, boundary)
        return self._enricher.enrich(self._listing.fetch(http, boundary))

    def _fetch_children(self, number: int, boundary: PageBoundary) -> FetchResult:
        parent = self._context.memory.get_parent(self._parents_stage, number)
        if parent is None:
            return _NOTHING
        is_batch = isinstance(self._parents, SkuBatches)
        result = self._ask(parent, boundary)
        if result is None and is_batch:
            result = self._ask_in_halves(parent, boundary)
        title = self._context.credential.secrets.conceal(self._fill(parent).path)
        if result is None:
            text = "A parent answered 404, so it was taken for gone and skipped."
            marker = replace(_NOTHING.marker, findings=[Finding(Certainty.UNPROVEN, text)])
            return FetchResult((), marker, skipped_parents=1, title=title)
        return replace(self._enricher.enrich(result, None if is_batch else parent), title=title)

    def _ask(self, each: Any, boundary: PageBoundary) -> FetchResult | None:
        """None if the parent has gone."""
        try:
            return self._listing.fetch(self._get_http(), boundary, self._fill(each))
        except RequestRefusedError as refusal:
            if refusal.status not in GONE_STATUSES or boundary.is_past_end:
                raise
            if boundary.page_number > 1 and self._ask(each, self._listing.strategy.initial()):
                raise  # The parent is there, so it is this page that is not.
        return None

    def _ask_in_halves(self, skus: list[str], boundary: PageBoundary) -> FetchResult:
        """One SKU that the supplier does not know may be why it refused a batch, and must not cost the others."""

        def ask(part: list[str]) -> list[Any] | None:
            result = None if part == skus else self._ask(part, boundary)
            if result is None:
                return None
            records = list(result.records)
            following = self._listing.strategy.advance(boundary, result.marker)
            if records and not (following.done or following.is_past_end):
                raise SupplierError(
                    f"A batch of SKUs answered 404, and its halves are paged. Lower {self._where}.for_each.skus."
                )
            return records

        records = [record for _, answer in ask_in_halves(skus, ask) for record in answer or ()]
        return FetchResult(records, PageMarker(record_count=len(records), is_last=True, is_stable=True))

    def _fill(self, each: Any) -> Endpoint:
        try:
            return fill(self._settings, {"each": each})
        except BadRecordError as error:
            entry = shorten(self._context.credential.secrets.conceal(encode_loosely(each)))
            raise SupplierError(f"{error} The parent is {entry}. Check {self._where}.for_each.") from None

    def _build_listing(
        self, endpoint: Endpoint, where: str, read_key: Callable[[Any], Any], *, is_keyed: bool
    ) -> Listing:
        context = self._context
        return Listing(
            endpoint, where, context.source.timezone, context.credential.secrets, read_key, is_keyed=is_keyed
        )

    def _build_parents(self) -> Parents | None:
        match self._settings.for_each:
            case EachValue(values=values):
                return FixedValues(values)
            case EachSku(skus=size):
                return SkuBatches(self._context.catalog, size)
            case Endpoint() as endpoint:
                is_keyed = any(keys.startswith((".key", ".value")) for keys in self._settings.list_placeholders("each"))
                return self._build_listing(
                    endpoint, f"{self._where}.for_each", self._identify_parent, is_keyed=is_keyed
                )
        return None

    def _identify_parent(self, entry: Any) -> str | None:
        with suppress(BadRecordError):
            return identify(fill(self._settings, {"each": entry}))
        return None

    def _build_lookups(self) -> Iterable[Lookup]:
        for name, settings in self._settings.lookups.items():
            read_key = partial(pick, expression=settings.key)
            where = f"{self._where}.lookups.{name}"
            listing = self._build_listing(settings, where, read_key, is_keyed=settings.key == "key")
            yield Lookup(name, settings, f"{self.name} lookups.{name}".strip(), listing, self._context.memory)

    def _build_details(self) -> Details | None:
        settings, context = self._settings.detail, self._context
        if settings is None:
            return None
        policy = context.source.get_policy(context.kind)
        ignored = [Expression(text).keys or () for text in self._list_ignored()]
        return Details(
            context.memory,
            policy.concurrency,
            policy.full_every_days if settings.when_changed else 0,
            lambda record: plan_detail(self._get_http(), settings, ignored, record),
        )

    def _list_ignored(self) -> list[str]:
        catalog = self._context.source.settings.catalog
        return catalog.ignore if catalog and self._context.kind == "catalog" else []

    def _build_mapping(self) -> CatalogMapping | CommerceMapping:
        settings = self._settings
        if isinstance(settings, CommerceStep):
            return CommerceMapping(settings)
        # A price change is no product change, and neither is the date that it moves, nor a change to the parent.
        of_commerce = self._context.source.settings.list_borrowed("catalog").get("commerce.fields", [])
        added = [*(["each"] if settings.for_each else []), *map(encode_loosely, settings.lookups)]
        date = getattr(settings.cursor, "field", None)
        return CatalogMapping(settings, [*self._list_ignored(), *of_commerce, *added, date])
