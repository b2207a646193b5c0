"""The `cursor` block of a `rest` listing. A key that could have no effect beside the others is refused."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from resources.settings.common import AnyCase, JmesPath, Settings, ignore_case


def _check_date_format(text: str) -> str:
    if text.lower() in ("unix", "unix_ms"):
        return text.lower()
    if not any(code in text for code in ("%Y", "%y", "%F")):
        raise ValueError('is not a date format. Write unix, unix_ms, or a strftime pattern such as "%d.%m.%Y %H:%M"')
    return text


def _check_end_status(status: int) -> int:
    if not 400 <= status <= 500 or status in (401, 408, 425, 429):
        raise ValueError("cannot mean the end of a list. Give a status such as 404, 400 or 416")
    return status


class CommonCursorSettings(Settings):
    send_in: Annotated[Literal["query", "body"], AnyCase] | None = None
    """`query` or `body`; by default the body, if there is one. In a body, a parameter such as `paging.page` is
    nested."""
    has_more: JmesPath | None = None
    """Where the reply says whether more pages follow."""
    end_statuses: Annotated[
        list[Annotated[int, AfterValidator(_check_end_status)]],
        BeforeValidator(lambda value: value if isinstance(value, list) else [value], int | list[int]),
    ] = []
    """Statuses that mean the end after the first page, such as 404."""
    total: JmesPath | None = None
    """Where the reply has the number of records."""
    total_header: str | None = None
    """The header with the number of records."""
    total_pages: JmesPath | None = None
    """Where the reply has the number of pages."""
    total_pages_header: str | None = None
    """The header with the number of pages."""

    @model_validator(mode="after")
    def _check_one_place_each(self) -> Self:
        for key in ("total", "total_pages", "next"):
            if getattr(self, key, None) and getattr(self, f"{key}_header", None):
                raise ValueError(f"has both `{key}` and `{key}_header`. Keep the one where the supplier puts it")
        return self


class CountingKeys(Settings):
    offset_param: str | None = None
    """The parameter for the number of records read so far."""
    first_page: int = Field(1, ge=0)
    """The first page's number."""
    first_offset: int = Field(0, ge=0)
    """The first record's offset."""

    def check_firsts(self, page_param: str | None) -> None:
        if "first_page" in self.model_fields_set and not page_param:
            raise ValueError("has `first_page`, but sends no page number. Remove it, or use `first_offset`")
        if "first_offset" in self.model_fields_set and not self.offset_param:
            raise ValueError("has `first_offset`, but no `offset_param`. Remove it, or use `first_page`")


class TokenKeys(Settings):
    next: JmesPath | None = None
    """Where the reply has the next link or token."""
    next_header: str | None = None
    """The header with the next link or token."""
    same_token: bool = False
    """A scroll, whose token never changes. An interrupted sweep then restarts."""

    def check_token_param(self, key: str) -> None:
        if getattr(self, key) and not (self.next or self.next_header):
            raise ValueError(f"has `{key}` but no `next`. Add `next` or `next_header`: where the reply has the token")


class PageOffsetCursorSettings(CommonCursorSettings, CountingKeys):
    kind: Literal["page_offset"]
    """Pages by number or offset."""
    param: str | None = None
    """The parameter for the page number."""

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        if bool(self.param) == bool(self.offset_param):
            raise ValueError("needs either `param` (a page number) or `offset_param` (a count of records)")
        self.check_firsts(self.param)
        return self


class OpaqueCursorSettings(CommonCursorSettings, TokenKeys):
    kind: Literal["opaque"]
    """Follows a link or a token."""
    param: str | None = None
    """The parameter for the token."""

    @model_validator(mode="after")
    def _check_token_source(self) -> Self:
        self.check_token_param("param")
        return self


class IsoDateCursorSettings(CommonCursorSettings, CountingKeys, TokenKeys):
    kind: Literal["iso_date"]
    """Asks for changes since a date."""
    param: str
    """The parameter for the watermark."""
    field: JmesPath
    """Where a record has its date."""
    date_format: Annotated[str, AfterValidator(_check_date_format)] | None = None
    """A `strftime` pattern, `unix` or `unix_ms`. By default, ISO 8601."""
    page_param: str | None = None
    """The parameter for the page number."""
    token_param: str | None = None
    """The parameter for the token."""
    overlap_seconds: int = Field(300, ge=0, le=366 * 86400)
    """How far the watermark is set back."""
    removed: JmesPath | None = None
    """Where the reply lists removed SKUs or records."""

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        self.check_token_param("token_param")
        self.check_firsts(self.page_param)
        if sum(map(bool, (self.page_param, self.offset_param, self.next or self.next_header or self.same_token))) > 1:
            raise ValueError("is paged in two ways. Keep one of `page_param`, `offset_param` and `next`")
        return self


class RevisionCursorSettings(CommonCursorSettings):
    kind: Literal["revision"]
    """Asks for changes since a revision."""
    param: str
    """The parameter for the watermark."""
    revision: JmesPath
    """Where the reply has the new revision."""
    removed: JmesPath | None = None
    """Where the reply lists removed SKUs or records."""

    @model_validator(mode="after")
    def _check_no_pages(self) -> Self:
        if self.total_pages or self.total_pages_header:
            raise ValueError("counts pages, which a feed does not have. Use `total` or `has_more`")
        return self


CursorSettings = Annotated[
    PageOffsetCursorSettings | OpaqueCursorSettings | IsoDateCursorSettings | RevisionCursorSettings,
    Field(discriminator="kind"),
    ignore_case("kind"),
]
