"""What a `rest` source asks for: a request, a listing, and a step with its parents, details and lookups."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, create_model, model_validator

from resources.formats.documents import Format
from resources.settings.common import (
    AnyCase,
    Encoding,
    JmesPath,
    Settings,
    restore_types,
)
from resources.sources.mapper_settings import CatalogMappingSettings, CommerceMappingSettings
from resources.sources.rest.cursor_settings import (
    CursorSettings,
    IsoDateCursorSettings,
    OpaqueCursorSettings,
    RevisionCursorSettings,
)

PLACEHOLDER = re.compile(r"\{(?P<name>each|record)(?P<keys>(?:\.[^{}.\s]+)*)\}")


def check_path(path: str) -> str:
    if "://" in path or not path.isprintable():
        raise ValueError("must be a path under base_url, such as /products")
    return path


Path = Annotated[str, AfterValidator(check_path)]


class Request(Settings):
    """What is asked for, and how the reply is read."""

    path: Path
    """The address under `base_url`."""
    method: Annotated[Literal["get", "post"], AnyCase] = "get"
    """`get` or `post`."""
    params: dict[str, str | list[str]] = {}
    """The query."""
    body: Annotated[dict[str, Any], AfterValidator(restore_types)] | None = None
    """The JSON of a POST."""
    format: Annotated[Format, AnyCase] = "json"
    """`json` or `xml`."""
    encoding: Encoding | None = None
    """The reply's encoding, such as `cp1251`."""
    error: JmesPath | None = None
    """An expression that fails the page if it is truthy."""

    def list_placeholders(self, name: str) -> list[str]:
        """What follows the name in each: `.id` for {each.id}."""
        text = json.dumps([self.path, self.params, self.body], ensure_ascii=False)
        return [match["keys"] for match in PLACEHOLDER.finditer(text) if match["name"] == name]

    @model_validator(mode="after")
    def _check_body(self) -> Self:
        if self.body is not None and self.method != "post":
            raise ValueError("has a `body`, which only a POST carries. Add `method: POST`")
        return self


class Endpoint(Request):
    """A request whose replies are the pages of a list."""

    records: JmesPath
    """Where the list of records is."""
    cursor: CursorSettings = OpaqueCursorSettings(kind="opaque")
    """How the list is paged. By default, by the `Link` header."""

    @property
    def lists_changes(self) -> bool:
        return isinstance(self.cursor, IsoDateCursorSettings | RevisionCursorSettings)

    @property
    def pages_in_body(self) -> bool:
        return self.cursor.send_in == "body" or (self.cursor.send_in is None and self.body is not None)

    @model_validator(mode="after")
    def _check_send_in(self) -> Self:
        if self.cursor.send_in == "body" and self.method != "post":
            raise ValueError("sends its cursor in the body, which only a POST carries. Add `method: POST`")
        return self


class EachValue(Settings):
    values: Annotated[list[Any], AfterValidator(restore_types)] = Field(min_length=1)
    """Fixed parents."""


class EachSku(Settings):
    skus: int = Field(ge=1, le=10_000)
    """Batches of this many of the catalog's SKUs, up to 10,000."""


class Detail(Request):
    when_changed: bool = False
    """Reuse an unchanged record's reply for `full_every_days`."""

    @model_validator(mode="after")
    def _check_is_for_a_record(self) -> Self:
        if not self.list_placeholders("record"):
            raise ValueError("would be the same for every record. Use a placeholder, as in /products/{record.id}")
        return self


# `from` is a word of Python's, so it cannot be declared in a class.
_FROM = Field(description="Where the record has the key of its entry.")
_Reference: Any = create_model("_Reference", __base__=Settings, **{"from": (JmesPath, _FROM)})  # type: ignore[call-overload]


class LookupSettings(Endpoint, _Reference):
    key: JmesPath
    """An entry's key."""


def _tell_for_each(block: Any) -> str:
    keys = block if isinstance(block, dict) else getattr(block, "model_fields_set", ())
    return "fixed values" if "values" in keys else "stored skus" if "skus" in keys else "a listing"


ForEach = Annotated[
    Annotated[EachValue, Tag("fixed values")]
    | Annotated[EachSku, Tag("stored skus")]
    | Annotated[Endpoint, Tag("a listing")],
    Discriminator(_tell_for_each),
]


class StepSettings(Endpoint):
    for_each: ForEach | None = None
    """The parents for which the listing is read: another listing, `values` or `skus`."""
    detail: Detail | None = None
    """A further request for each record, with `{record.KEY}` in it."""
    lookups: dict[str, LookupSettings] = {}
    """Listings to join to each record, by name."""

    @model_validator(mode="after")
    def _check_nesting(self) -> Self:
        if self.for_each and not self.list_placeholders("each"):
            raise ValueError("has `for_each`, but no {each} in its path, params or body. Put one where the parent goes")
        if not self.for_each and self.detail and self.detail.list_placeholders("each"):
            raise ValueError("has {each} in `detail`, but no `for_each`. Add one, or use {record.KEY}")
        if self.for_each and isinstance(self.cursor, RevisionCursorSettings):
            raise ValueError("has `for_each` with a `revision` cursor, but a sweep keeps one revision. Use another")
        if any(isinstance(each, Endpoint) and each.lists_changes for each in (self.for_each, *self.lookups.values())):
            raise ValueError("lists only changes in `for_each` or a lookup, which must be whole. Use another cursor")
        if taken := self.lookups.keys() & {"each", "detail"}:
            raise ValueError(f"has a lookup named `{min(taken)}`, which is the name of something else. Rename it")
        return self


class CatalogStep(StepSettings, CatalogMappingSettings):
    @model_validator(mode="after")
    def _check_not_by_sku(self) -> Self:
        if isinstance(self.for_each, EachSku):
            raise ValueError("asks for the catalog's own SKUs, which it does not have yet. Use `detail` or `values`")
        return self


class CommerceStep(StepSettings, CommerceMappingSettings):
    @model_validator(mode="after")
    def _check_sums_are_whole(self) -> Self:
        if self.duplicates and self.lists_changes and not self.stock_records:
            raise ValueError(
                "has `duplicates: sum` with a cursor that lists only changes, so a sum would lack the unchanged lots. "
                "Use a cursor that lists everything, or `stock_records` if each record has all its lots"
            )
        return self
