"""Settings of the `rest` connector."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from resources.formats.documents import Format
from resources.settings.common import (
    AnyCase,
    CatalogSettings,
    CommerceSettings,
    JmesPath,
    Kind,
    Settings,
    SourceSettings,
    check_url_with_query,
    ignore_case,
)
from resources.settings.scalars import restore_types
from resources.sources.mapping_settings import CatalogMappingSettings, CommerceMappingSettings
from resources.sources.rest.cursor_settings import CursorSettings, OpaqueCursorSettings


def _check_path(path: str) -> str:
    if "://" in path or not path.isprintable():
        raise ValueError("must be a path under base_url, such as /products")
    return path


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("is not an encoding. Name one like cp1251 or utf-16") from None
    return name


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

    @model_validator(mode="after")
    def _check_one_place(self) -> Self:
        if self.header and self.param:
            raise ValueError("has both `header` and `param`, but the token is sent once. Keep one")
        return self


class OAuth2Settings(Settings):
    type: Literal["oauth2"]
    token_url: Annotated[
        str, AfterValidator(lambda url: check_url_with_query(url) if "://" in url else _check_path(url))
    ]
    scope: str | None = None
    send_as: Annotated[Literal["basic", "form"], AnyCase] = "basic"


AuthSettings = PlainAuthSettings | HeaderAuthSettings | LoginAuthSettings | OAuth2Settings


class Request(Settings):
    """What is asked for, and how the reply is read."""

    path: Path
    method: Annotated[Literal["get", "post"], AnyCase] = "get"
    params: dict[str, str | list[str]] = {}
    body: Annotated[dict[str, Any], AfterValidator(restore_types)] | None = None
    format: Annotated[Format, AnyCase] = "json"
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    error: JmesPath | None = None

    @model_validator(mode="after")
    def _check_body(self) -> Self:
        if self.body is not None and self.method != "post":
            raise ValueError("has a `body`, which only a POST carries. Add `method: POST`")
        return self


class Endpoint(Request):
    """A request whose replies are the pages of a list."""

    records: JmesPath
    cursor: CursorSettings = OpaqueCursorSettings(kind="opaque")

    @property
    def pages_in_body(self) -> bool:
        return self.cursor.send_in == "body" or (self.cursor.send_in is None and self.body is not None)

    @model_validator(mode="after")
    def _check_send_in(self) -> Self:
        if self.cursor.send_in == "body" and self.method != "post":
            raise ValueError("sends its cursor in the body, which only a POST carries. Add `method: POST`")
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
