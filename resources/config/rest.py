"""Settings of the `rest` connector."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from resources.config.settings import (
    AnyCase,
    CatalogSettings,
    CommerceSettings,
    JmesPath,
    Settings,
    SourceSettings,
)


def _check_path(path: str) -> str:
    if "://" in path or not path.isprintable():
        raise ValueError("must be a path under base_url, such as /products")
    return path


def _normalize_kind(cursor: Any) -> Any:
    if isinstance(cursor, dict) and isinstance(cursor.get("kind"), str):
        return cursor | {"kind": cursor["kind"].lower().replace("-", "_")}
    return cursor


class AuthSettings(Settings):
    type: Annotated[Literal["none", "basic", "bearer", "header", "query"], AnyCase]
    name: str | None = None

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.type in ("header", "query") and not self.name:
            raise ValueError(f"needs `name`: the {self.type} key that carries the token, such as api_key")
        return self


class _CursorSettings(Settings):
    total: JmesPath | None = None


class _PagedCursorSettings(_CursorSettings):
    first_page: int = Field(1, ge=0)
    total_pages: JmesPath | None = None


class PageOffsetCursorSettings(_PagedCursorSettings):
    kind: Literal["page_offset"]
    param: str | None = None
    offset_param: str | None = None

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if bool(self.param) == bool(self.offset_param):
            raise ValueError("needs either `param` (a page number) or `offset_param` (a count of records)")
        return self


class OpaqueCursorSettings(_CursorSettings):
    kind: Literal["opaque"]
    next: JmesPath | None = None
    param: str | None = None

    @model_validator(mode="after")
    def _check_token_source(self) -> Self:
        if self.param and not self.next:
            raise ValueError("has `param` but no `next`. Add `next`: where the reply holds the next token")
        return self


class IsoDateCursorSettings(_PagedCursorSettings):
    kind: Literal["iso_date"]
    param: str
    field: JmesPath
    page_param: str | None = None
    overlap_seconds: int = Field(300, ge=0, le=366 * 86400)
    removed: JmesPath | None = None


class RevisionCursorSettings(_CursorSettings):
    kind: Literal["revision"]
    param: str
    revision: JmesPath
    removed: JmesPath | None = None


CursorSettings = PageOffsetCursorSettings | OpaqueCursorSettings | IsoDateCursorSettings | RevisionCursorSettings


class Endpoint(Settings):
    path: Annotated[str, AfterValidator(_check_path)]
    params: dict[str, str | list[str]] = {}
    records: JmesPath
    cursor: Annotated[CursorSettings, Field(discriminator="kind"), BeforeValidator(_normalize_kind)] = (
        OpaqueCursorSettings(kind="opaque")
    )


class CatalogFields(Settings):
    sku: JmesPath
    name: JmesPath | None = None
    brand: JmesPath | None = None
    article: JmesPath | None = None
    barcode: JmesPath | None = None
    unit: JmesPath | None = None


class CommerceFields(Settings):
    sku: JmesPath
    price: Annotated[
        dict[str, JmesPath],
        BeforeValidator(lambda value: {"base": value} if isinstance(value, str) else value),
    ] = {}
    currency: JmesPath | None = None
    quantity: JmesPath | None = None
    warehouse: JmesPath | None = None
    unit: JmesPath | None = None

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not (self.price or self.quantity):
            raise ValueError("maps neither `price` nor `quantity`. Add at least one")
        return self


class RestCatalogSettings(Endpoint, CatalogSettings):
    fields: CatalogFields


class RestCommerceSettings(Endpoint, CommerceSettings):
    fields: CommerceFields
    currency: str | None = None
    vat_included: bool | None = None
    decimal_separator: Literal[",", "."] | None = None
    absent_stock: Annotated[Literal["unknown", "zero"], AnyCase] = "unknown"


class RestSettings(SourceSettings):
    auth: AuthSettings = AuthSettings(type="none")
    headers: dict[str, str] = {}
    catalog: RestCatalogSettings | None = None
    commerce: RestCommerceSettings | None = None

    @model_validator(mode="after")
    def _check_some_sweep(self) -> Self:
        if not (self.catalog or self.commerce):
            raise ValueError("has nothing to sweep. Add a `catalog` block, a `commerce` block or both")
        return self
