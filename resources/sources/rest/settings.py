"""Settings of the `rest` connector."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from resources.settings.common import (
    AnyCase,
    CatalogSettings,
    CommerceSettings,
    JmesPath,
    Kind,
    Settings,
    SourceSettings,
    check_url,
    ignore_case,
)
from resources.settings.scalars import restore_types
from resources.sources.mapping_settings import CatalogMappingSettings, CommerceMappingSettings


def _check_path(path: str) -> str:
    if "://" in path or not path.isprintable():
        raise ValueError("must be a path under base_url, such as /products")
    return path


Path = Annotated[str, AfterValidator(_check_path)]


class PlainAuthSettings(Settings):
    type: Literal["none", "basic", "bearer"]


class HeaderAuthSettings(Settings):
    type: Literal["header", "query"]
    name: str


class LoginAuthSettings(Settings):
    type: Literal["login"]
    path: Path
    login_field: str = "login"
    password_field: str = "password"
    send_as: Annotated[Literal["json", "form", "query"], AnyCase] = "json"
    token: JmesPath = "token"
    expires_in: JmesPath | None = None
    header: str | None = None
    param: str | None = None


class OAuth2Settings(Settings):
    type: Literal["oauth2"]
    token_url: Annotated[str, AfterValidator(lambda url: check_url(url) if "://" in url else _check_path(url))]
    scope: str | None = None
    send_as: Annotated[Literal["basic", "form"], AnyCase] = "basic"


AuthSettings = PlainAuthSettings | HeaderAuthSettings | LoginAuthSettings | OAuth2Settings


class _CursorSettings(Settings):
    send_in: Annotated[Literal["query", "body"], AnyCase] | None = None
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
    path: Path
    method: Annotated[Literal["get", "post"], AnyCase] = "get"
    params: dict[str, str | list[str]] = {}
    body: Annotated[dict[str, Any], AfterValidator(restore_types)] | None = None
    records: JmesPath
    cursor: Annotated[CursorSettings, Field(discriminator="kind"), ignore_case("kind")] = OpaqueCursorSettings(
        kind="opaque"
    )

    @model_validator(mode="after")
    def _check_body(self) -> Self:
        if self.body is not None and self.method != "post":
            raise ValueError("has a `body`, which only a POST carries. Add `method: POST`")
        return self


class RestCatalogSettings(Endpoint, CatalogMappingSettings, CatalogSettings):
    pass


class RestCommerceSettings(Endpoint, CommerceMappingSettings, CommerceSettings):
    absent_stock: Annotated[Literal["unknown", "zero"], AnyCase] = "unknown"


class RestSettings(SourceSettings):
    auth: Annotated[AuthSettings, Field(discriminator="type"), ignore_case("type")] = PlainAuthSettings(type="none")
    headers: dict[str, str] = {}
    catalog: RestCatalogSettings | None = None
    commerce: RestCommerceSettings | None = None

    @model_validator(mode="after")
    def _check_some_sweep(self) -> Self:
        if not (self.catalog or self.commerce):
            raise ValueError("has nothing to sweep. Add a `catalog` block, a `commerce` block or both")
        return self

    def list_borrowed(self, kind: Kind) -> dict[str, Any]:
        if kind == "catalog" and self.commerce:
            return {"commerce.fields": self.commerce.list_read_expressions()}
        return {}
