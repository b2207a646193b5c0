"""Any JSON or XML API, declared in YAML alone. Each step is one listing, with its lookups and its parents."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import msgspec

from resources.cursors.boundary import PageBoundary
from resources.cursors.stages import ListingStep, Role, StagedStrategy
from resources.errors import BadRecordError, SupplierError
from resources.formats.expressions import Expression, pick
from resources.formats.json import encode_loosely
from resources.http.auth import Auth, TokenAuth
from resources.http.client import HttpClient
from resources.redaction import shorten
from resources.sources.connector import Connector, Context, FetchRequest, FetchResult
from resources.sources.mapper import CatalogMapper, CodeMapper, CommerceMapper, Mapper
from resources.sources.memory import Details, MemoryEntry
from resources.sources.rest.auth import build_rest_auth
from resources.sources.rest.cursor_settings import IsoDateCursorSettings
from resources.sources.rest.listing import Listing
from resources.sources.rest.nesting import (
    NOTHING,
    Children,
    Enricher,
    FixedValues,
    Lookup,
    Parents,
    SkuBatches,
    fill,
    identify,
    plan_detail,
)
from resources.sources.rest.settings import RestSettings
from resources.sources.rest.step_settings import CatalogStep, CommerceStep, EachSku, EachValue, Endpoint
from resources.sources.rows import RowRules


class Step:
    def __init__(
        self, settings: CatalogStep | CommerceStep, name: str, where: str, context: Context, http: HttpClient
    ) -> None:
        """`name` is its listing's, and `where` is its place in the config."""
        self.name = name
        self._settings = settings
        self._where = where
        self._context = context
        self._http = http
        self.mapper = self._build_mapper()
        self._listing = self._build_listing(
            settings, where, self.mapper.read_sku, is_keyed=settings.fields.sku == "key"
        )
        self._parents = self._build_parents()
        self._children = Children(self._listing, self._fill)
        self._parents_stage = f"{name} for_each".strip()
        self._lookups = {lookup.stage: lookup for lookup in self._build_lookups()}
        nested_at = [settings.price_records, settings.stock_records] if isinstance(settings, CommerceStep) else []
        self._enricher = Enricher(self._build_details(), list(self._lookups.values()), list(filter(None, nested_at)))

    @property
    def stages(self) -> list[ListingStep]:
        stages = [ListingStep(name, Role.LOOKUP, lookup.listing.strategy) for name, lookup in self._lookups.items()]
        if self._parents is None:
            return [*stages, ListingStep(self.name, Role.RECORDS, self._listing.strategy)]
        parents = ListingStep(self._parents_stage, Role.PARENTS, self._parents.strategy)
        return [*stages, parents, ListingStep(self.name, Role.CHILDREN, self._listing.strategy)]

    def describe_end(self, stage: ListingStep) -> str:
        if stage.role is Role.LOOKUP:
            return self._lookups[stage.name].listing.describe_end()
        return (self._parents if self._parents and stage.role is Role.PARENTS else self._listing).describe_end()

    def _check_additions(self, record: dict[str, Any]) -> None:
        if self._settings.detail and "detail" not in record:
            raise BadRecordError("Its detail answered 404 or 204, or a placeholder in `detail` selects nothing in it.")
        # A quarantined record may be older than the config.
        if "each" not in record and self._parents and not isinstance(self._parents, SkuBatches):
            raise BadRecordError("It was fetched before the block had `for_each`.")
        for lookup in self._lookups.values():
            lookup.check(record)

    def fetch(self, stage: ListingStep, parent: int, boundary: PageBoundary) -> FetchResult:
        if stage.role is Role.LOOKUP:
            return self._lookups[stage.name].fetch(boundary)
        if self._parents and stage.role is Role.PARENTS:
            result = self._parents.fetch(boundary)
            return replace(
                result, records=(), memory_entries=[MemoryEntry(identify(self._fill(e)), e) for e in result.records]
            )
        if stage.role is Role.CHILDREN:
            return self._fetch_children(parent, boundary)
        return self._enricher.enrich(self._listing.fetch(boundary))

    def _fetch_children(self, number: int, boundary: PageBoundary) -> FetchResult:
        parent = self._context.memory.get_parent(self._parents_stage, number)
        if parent is None:
            return NOTHING
        is_batch = isinstance(self._parents, SkuBatches)
        result = self._children.fetch(parent, boundary, is_batch=is_batch)
        title = self._context.credential.secrets.conceal(self._fill(parent).path)
        return replace(self._enricher.enrich(result, None if is_batch else parent), title=title, step=self._where)

    def _fill(self, each: Any) -> Endpoint:
        try:
            return fill(self._settings, {"each": each})
        except BadRecordError as error:
            entry = shorten(self._context.credential.secrets.conceal(encode_loosely(each)))
            raise SupplierError(f"{error} The parent is {entry}. Check {self._where}.for_each.") from None

    def _build_listing(
        self, endpoint: Endpoint, where: str, read_key: Callable[[Any], Any], *, is_keyed: bool
    ) -> Listing:
        return Listing(self._http, self._context, endpoint, where, read_key, is_keyed=is_keyed)

    def _build_parents(self) -> Parents | None:
        match self._settings.for_each:
            case EachValue(values=values):
                return FixedValues(values)
            case EachSku(skus=size):
                is_joined = "{each}" in encode_loosely(self._settings.params)
                return SkuBatches(self._context.catalog, size, is_joined_by_commas=is_joined)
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
            stage = f"{self.name} lookups.{name}".strip()
            yield Lookup(name, settings, stage, listing, self._context.memory, is_vital=self._is_vital(name))

    def _is_vital(self, lookup: str) -> bool:
        """Whether it gives a currency, a warehouse or anything else of a price or a level but its unit."""
        texts = [text for name, text in self._settings.fields if isinstance(text, str) and name != "unit"]
        return isinstance(self._settings, CommerceStep) and lookup in re.findall(r"\w+", " ".join(texts))

    def _build_details(self) -> Details | None:
        settings, context = self._settings.detail, self._context
        if settings is None:
            return None
        if settings.error is None and settings.format == self._settings.format:
            settings = settings.model_copy(update={"error": self._settings.error})
        policy = context.source.get_policy(context.kind)
        ignored = [Expression(text).keys or () for text in self._list_ignored()]
        return Details(
            context.memory,
            policy.concurrency,
            policy.full_every_days if settings.when_changed else 0,
            partial(plan_detail, self._http, settings, ignored),
        )

    def _list_ignored(self) -> list[str]:
        catalog = self._context.source.settings.catalog
        return catalog.ignore if catalog and self._context.kind == "catalog" else []

    def _build_mapper(self) -> Mapper:
        settings, source = self._settings, self._context.source.settings
        check = self._check_additions if settings.detail or settings.for_each or settings.lookups else None
        ignored, is_for_xml = source.catalog.ignore if source.catalog else [], settings.format == "xml"
        mapper: Mapper
        if isinstance(settings, CommerceStep):
            mapper = CommerceMapper(settings, ignored, check, is_for_xml=is_for_xml)
        else:
            # A change of price, of date or of parent is no change to the product.
            of_commerce = source.list_borrowed("catalog").get("commerce.fields", [])
            joined = [*(["each"] if settings.for_each else []), *map(encode_loosely, settings.lookups)]
            date = settings.cursor.field if isinstance(settings.cursor, IsoDateCursorSettings) else None
            mapper = CatalogMapper(
                settings.fields, [*ignored, *of_commerce, *joined, date], check, is_for_xml=is_for_xml
            )
        # The check reads what was joined to a record, even where no field does.
        checked = {"each", "detail", *settings.lookups}
        mapper.unread_paths = [path for path in mapper.unread_paths if path[0] not in checked]
        if settings.for_each and not isinstance(settings.for_each, EachSku):
            # A record under one parent, such as a warehouse, may hold only that parent's share of its rows.
            mapper.rules = msgspec.structs.replace(mapper.rules, whole=(), is_a_share=True)
        return mapper


class RestConnector(Connector):
    settings: RestSettings
    is_declared = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)  # It makes the client, which the steps need. They then decide the strategy.
        settings = context.source.settings
        assert isinstance(settings, RestSettings)
        self._block = settings.catalog if context.kind == "catalog" else settings.commerce
        self._steps = list(self._build_steps(context))
        self._stages = [stage for step in self._steps for stage in step.stages]
        self._staged = StagedStrategy(self._stages)
        self._steps_by_stage = {stage.name: step for step in self._steps for stage in step.stages}
        is_plain = [stage.name for stage in self._stages] == [""]
        self.strategy = self._stages[0].paging if is_plain else self._staged

    def _build_steps(self, context: Context) -> Iterable[Step]:
        assert self._block
        if isinstance(self._block, CatalogStep | CommerceStep):
            yield Step(self._block, "", context.kind, context, self.http)
            return
        steps: Sequence[CatalogStep | CommerceStep] = self._block.steps
        for place, settings in enumerate(steps):
            # Quarantine keeps this name. With the path in it, a record is never replayed by another step's mapping.
            name = f"step {place + 1} ({context.credential.secrets.conceal(settings.path)})"
            yield Step(settings, name, f"{context.kind}.steps.{place}", context, self.http)

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(
            self.settings, self.credential, lambda *args, **options: self.http.sign_in(*args, **options)
        )

    def fetch(self, request: FetchRequest) -> FetchResult:
        stage, parent = self._staged.locate(request.boundary.listing)
        return self._steps_by_stage[stage.name].fetch(stage, parent, request.boundary)

    def get_mapper(self, listing: str) -> Mapper:
        if len(self._steps) == 1 and not listing.startswith("step "):
            return self._steps[0].mapper
        try:
            return self._steps_by_stage[self._staged.locate(listing)[0].name].mapper
        except (KeyError, ValueError):  # Only a record that is replayed from quarantine can be of such a listing.
            return CodeMapper(_refuse_orphan, _refuse_orphan, RowRules())

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        commerce = self.settings.commerce
        return [] if self.kind == "commerce" and commerce and commerce.absent_stock == "zero" else None

    def describe_paging(self, listing: str) -> str:
        stage, _ = self._staged.locate(listing)
        return self._steps_by_stage[stage.name].describe_end(stage)

    def list_warnings(self) -> list[str]:
        is_unsent = self.settings.auth.type == "none" and self.credential.values
        return ["The credential is never sent, as the source has no `auth`."] if is_unsent else []


def _refuse_orphan(*_: Any) -> NoReturn:
    raise BadRecordError("The step that fetched it has left the config.")
