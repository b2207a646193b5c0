"""Settings of the `rest` connector: its auth, and its two blocks."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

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
    """`basic` sends the credential's `login` and `password`, and `bearer` its `token`."""


class HeaderAuthSettings(Settings):
    type: Literal["header", "query"]
    """Sends the credential's `token` in a header or a parameter."""
    name: str
    """The name of the header or parameter."""


class LoginAuthSettings(Settings):
    type: Literal["login"]
    """Posts the credential's `login` and `password` to get a token."""
    path: Path
    """The login's address under `base_url`."""
    login_field: str = "login"
    """The login's name in the request."""
    password_field: str = "password"
    """The password's name in the request."""
    send_as: Annotated[Literal["json", "form", "query"], AnyCase] = "json"
    """`json`, `form` or `query`."""
    token: JmesPath = "token"
    """Where the reply has the token."""
    expires_in: JmesPath | None = None
    """Where the reply has the lifetime in seconds. Otherwise a 401 or 403 renews the token."""
    header: str | None = None
    """The header for the token, if not `Authorization: Bearer`."""
    param: str | None = None
    """A parameter for the token, in place of a header."""

    @model_validator(mode="after")
    def _check_one_place(self) -> Self:
        if self.header and self.param:
            raise ValueError("has both `header` and `param`, but the token is sent once. Keep one")
        return self


class OAuth2Settings(Settings):
    type: Literal["oauth2"]
    """The client-credentials grant."""
    token_url: Annotated[
        str, AfterValidator(lambda url: check_url_with_query(url) if "://" in url else check_path(url))
    ]
    """Where to get the token."""
    scope: str | None = None
    """The scope to ask for."""
    send_as: Annotated[Literal["basic", "form"], AnyCase] = "basic"
    """`basic` or `form`."""
    header: str | None = None
    """The header for the token, if not `Authorization: Bearer`."""


AuthSettings = PlainAuthSettings | HeaderAuthSettings | LoginAuthSettings | OAuth2Settings


class _CommerceBlock(CommerceSettings):
    absent_stock: Annotated[Literal["unknown", "zero"], AnyCase] = "unknown"
    """`zero` if the supplier leaves out what is not in stock."""


class _Steps(Settings):
    steps: Sequence[StepSettings]
    """Several listings in one sweep, in place of one."""
    format: Annotated[Format, AnyCase] | None = None
    """The default of every step."""
    encoding: str | None = None
    """The default of every step."""
    error: JmesPath | None = None
    """The default of every step."""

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
    """The default of every step."""
    vat_included: bool | None = None
    """The default of every step."""
    decimal_separator: Literal[",", "."] | None = None
    """The default of every step."""


def find_urls(block: Any) -> Iterator[str]:
    """Those of every request that a dumped block declares, at any depth."""
    if isinstance(block, list):
        for item in block:
            yield from find_urls(item)
    elif isinstance(block, dict):
        if isinstance(url := block.get("path", block.get("token_url")), str):
            yield url
            yield f"?{urlencode(block.get('params', {}), doseq=True)}"
        yield from find_urls([item for key, item in block.items() if key not in ("body", "values")])


def _tell_block(block: Any) -> str:
    has_steps = "steps" in block if isinstance(block, dict) else hasattr(block, "steps")
    return "several listings" if has_steps else "one listing"


class RestSettings(SourceSettings):
    auth: Annotated[AuthSettings, Field(discriminator="type"), ignore_case("type")] = PlainAuthSettings(type="none")
    """How the credential is sent. By default, it is not."""
    headers: dict[str, str] = {}
    """Fixed headers for every request."""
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

    def list_urls(self) -> list[str]:
        return [self.base_url, *find_urls(self.model_dump(include={"auth", "catalog", "commerce"}, warnings=False))]

    def list_borrowed(self, kind: Kind) -> dict[str, Any]:
        if kind == "catalog" and self.commerce:
            return {"commerce.fields": [text for step in self.commerce_steps for text in step.list_read_expressions()]}
        return {}
