"""Settings of the `rest` connector: its auth, and its two blocks."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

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
from resources.sources.rest.step_settings import CatalogStep, CommerceStep, EachSku, Path, StepSettings, check_path

# Beside `steps`, these are the default of every step.
_SHARED_KEYS = ("format", "encoding", "error", "currency", "vat_included", "decimal_separator")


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
        str, AfterValidator(lambda url: check_url_with_query(url) if "://" in url else check_path(url))
    ]
    scope: str | None = None
    send_as: Annotated[Literal["basic", "form"], AnyCase] = "basic"


AuthSettings = PlainAuthSettings | HeaderAuthSettings | LoginAuthSettings | OAuth2Settings


class _CommerceBlock(CommerceSettings):
    absent_stock: Annotated[Literal["unknown", "zero"], AnyCase] = "unknown"


class _Steps(Settings):
    steps: Sequence[StepSettings]
    format: Annotated[Format, AnyCase] | None = None
    encoding: str | None = None
    error: JmesPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _share_keys(cls, block: Any) -> Any:
        if not (isinstance(block, dict) and isinstance(block.get("steps"), list)):
            return block
        shared = {key: block[key] for key in _SHARED_KEYS if key in block and key in cls.model_fields}
        return block | {"steps": [shared | step if isinstance(step, dict) else step for step in block["steps"]]}

    @model_validator(mode="after")
    def _check_one_watermark(self) -> Self:
        if len(self.steps) > 1 and any(step.lists_changes for step in self.steps):
            raise ValueError("has a step that lists only changes, but a sweep keeps one watermark. Use another cursor")
        return self


class RestCatalogSettings(CatalogStep, CatalogSettings):
    pass


class RestCommerceSettings(CommerceStep, _CommerceBlock):
    pass


class CatalogSteps(_Steps, CatalogSettings):
    steps: list[CatalogStep] = Field(min_length=1)


class CommerceSteps(_Steps, _CommerceBlock):
    steps: list[CommerceStep] = Field(min_length=1)
    currency: str | None = None
    vat_included: bool | None = None
    decimal_separator: Literal[",", "."] | None = None


def _tell_block(block: Any) -> str:
    has_steps = "steps" in block if isinstance(block, dict) else hasattr(block, "steps")
    return "several listings" if has_steps else "one listing"


class RestSettings(SourceSettings):
    auth: Annotated[AuthSettings, Field(discriminator="type"), ignore_case("type")] = PlainAuthSettings(type="none")
    headers: dict[str, str] = {}
    catalog: (
        Annotated[
            Annotated[RestCatalogSettings, Tag("one listing")] | Annotated[CatalogSteps, Tag("several listings")],
            Discriminator(_tell_block),
        ]
        | None
    ) = None
    commerce: (
        Annotated[
            Annotated[RestCommerceSettings, Tag("one listing")] | Annotated[CommerceSteps, Tag("several listings")],
            Discriminator(_tell_block),
        ]
        | None
    ) = None

    @property
    def commerce_steps(self) -> Sequence[CommerceStep]:
        if isinstance(self.commerce, CommerceSteps):
            return self.commerce.steps
        return [self.commerce] if self.commerce else []

    @property
    def needs_stored_skus(self) -> bool:
        return any(isinstance(step.for_each, EachSku) for step in self.commerce_steps)

    @model_validator(mode="after")
    def _check_some_sweep(self) -> Self:
        if not (self.catalog or self.commerce):
            raise ValueError("has nothing to sweep. Add a `catalog` block, a `commerce` block or both")
        if self.needs_stored_skus and not self.catalog:
            raise ValueError("asks for the catalog's SKUs in `for_each`, but has no `catalog` block. Add one")
        return self

    def list_borrowed(self, kind: Kind) -> dict[str, Any]:
        if kind == "catalog" and self.commerce:
            return {"commerce.fields": [text for step in self.commerce_steps for text in step.list_read_expressions()]}
        return {}
