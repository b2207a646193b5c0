"""Settings of the `file` connector."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from resources.files.transport import Location
from resources.settings.common import (
    KINDS,
    AnyCase,
    BaseUrl,
    CatalogSettings,
    CommerceSettings,
    Encoding,
    JmesPath,
    Kind,
    OneOrMany,
    Settings,
    SourceSettings,
    ignore_case,
)
from resources.sources.file.mail_settings import MailSettings
from resources.sources.mapper_settings import (
    CatalogMappingSettings,
    CommerceMappingSettings,
    TableCatalogFields,
    TableCommerceMappingSettings,
)
from resources.sources.rest.settings import AuthSettings, PlainAuthSettings

Format = Literal["table", "yml", "commerceml", "bmecat", "google_merchant", "xml", "json"]

_HTTP_ORIGIN = re.compile(r"https?://[^/?#@]+(?=[/?#]|$)", re.IGNORECASE)
_TABLE_KEYS = ("sheet", "header_row", "delimiter", "quote")
_SCHEMES_BY_KEY = {
    "headers": ("http", "https"),
    "proxy": ("http", "https"),
    "client_cert": ("https",),
    "ca_file": ("http", "https", "ftps", "s3", "imap", "imaps"),
    "key_file": ("sftp",),
    "host_key": ("sftp",),
    "endpoint_url": ("s3",),
    "mail": ("imap", "imaps"),
    "settle_seconds": ("",),
}


def _parse_location(url: str) -> Location | None:
    """None while a variable in it is unset, which is reported when the source is used."""
    return None if "${" in url else Location.parse(url)


def _check_url(url: str) -> str:
    _parse_location(url)
    return url


def _accept_character_names(words: dict[str, str]) -> AfterValidator:
    def translate(text: str) -> str:
        if text.lower() not in words and (len(text) != 1 or text in "\r\n"):
            raise ValueError(f"must be one character, or {next(iter(words))}")
        return words.get(text.lower(), text)

    return AfterValidator(translate)


def _quote_titles(titles: list[str]) -> list[str]:
    """Everywhere else `ignore` holds expressions, in which a title is a quoted key."""
    return [json.dumps(title.strip('"')) for title in titles if title.strip('"')]


class FileOptions(Settings):
    """Which file, and how it is opened. A block's own overrule the source's."""

    url: Annotated[str, AfterValidator(_check_url)] | None = Field(None, repr=False)
    """The file's path or address."""
    mail: MailSettings | None = None
    """Which attachment, for `imaps://`."""
    files: Annotated[Literal["newest", "all"], AnyCase] | None = None
    """Whether a pattern's matches are versions of one list, or its parts."""
    member: str | None = None
    """The name or pattern of the file in a ZIP, if several fit."""
    encoding: Encoding | None = None
    """The text's encoding, if it is misread."""
    sheet: OneOrMany | None = Field(None, min_length=1)
    """A name or a list. By default, every visible sheet that has the columns."""
    header_row: int | None = Field(None, ge=0, le=10_000)
    """The header's row, or 0 for none. By default, it is sought in the first 200."""
    delimiter: Annotated[str, _accept_character_names({"tab": "\t", "\\t": "\t"})] | None = None
    """One character, or `tab`. By default, detected."""
    quote: Annotated[str, _accept_character_names({"none": ""})] | None = None
    """One character, or `none`. By default, detected."""
    # It changes nothing that is read, so it is left out of what a sweep compares.
    max_file_age_days: float | None = Field(None, gt=0, le=3650, exclude=True)
    """Alert when the file is older than this."""


class FeedCatalogSettings(FileOptions, CatalogSettings):
    pass


class FeedCommerceSettings(FileOptions, CommerceSettings):
    absent_stock: Annotated[Literal["unknown", "zero"], AnyCase] = "unknown"
    """`zero` if the supplier leaves out what is not in stock."""
    currency: str | None = None
    """For prices that name none."""
    vat_included: bool | None = None
    """Whether prices include VAT. By default, unknown."""


class RecordCatalogSettings(CatalogMappingSettings, FeedCatalogSettings):
    records: JmesPath
    """Where the list of records is."""


class RecordCommerceSettings(CommerceMappingSettings, FeedCommerceSettings):
    records: JmesPath
    """Where the list of records is."""


class TableCatalogSettings(FeedCatalogSettings):
    fields: TableCatalogFields
    """How a record maps to our columns."""
    ignore: Annotated[OneOrMany, AfterValidator(_quote_titles)] = []
    """The titles of a table's columns to leave out of the catalog's `attributes`."""


class TableCommerceSettings(TableCommerceMappingSettings, FeedCommerceSettings):
    pass


FileBlock = FeedCatalogSettings | FeedCommerceSettings

_BLOCKS: dict[str, dict[str | None, type[Settings]]] = {
    "table": {"catalog": TableCatalogSettings, "commerce": TableCommerceSettings},
    "xml": {"catalog": RecordCatalogSettings, "commerce": RecordCommerceSettings},
    "json": {"catalog": RecordCatalogSettings, "commerce": RecordCommerceSettings},
}
_FEED_BLOCKS: dict[str | None, type[Settings]] = {"catalog": FeedCatalogSettings, "commerce": FeedCommerceSettings}


def _normalize_format(name: Any) -> Any:
    name = name.lower().replace("-", "_") if isinstance(name, str) else name
    return "table" if name in ("csv", "tsv", "xlsx", "xls", "ods") else name


class _FormatFirst(Settings):
    """Keys are checked from the last base on, and the format decides what the blocks may hold."""

    format: Annotated[Format, BeforeValidator(_normalize_format)] = "table"
    """`table`, `yml`, `commerceml`, `bmecat`, `google_merchant`, `xml` or `json`."""


class FileSettings(FileOptions, SourceSettings, _FormatFirst):
    base_url: BaseUrl = ""
    """Where a relative path in `auth` starts. By default, the file's own host."""
    auth: Annotated[AuthSettings, Field(discriminator="type"), ignore_case("type")] = PlainAuthSettings(type="none")
    """How the credential is sent. By default, it is not."""
    headers: dict[str, str] = {}
    """Fixed headers for every request."""
    key_file: str | None = Field(None, exclude=True)
    """The private key for SFTP."""
    host_key: str | None = Field(None, exclude=True)
    """The SFTP server's fingerprint, as `SHA256:…`. By default, its first key is trusted."""
    endpoint_url: BaseUrl | None = None
    """An S3 store other than AWS."""
    settle_seconds: float = Field(10, ge=0, le=86400, exclude=True)
    """How long a local file must stay unchanged."""
    catalog: TableCatalogSettings | RecordCatalogSettings | FeedCatalogSettings | None = None
    commerce: TableCommerceSettings | RecordCommerceSettings | FeedCommerceSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, source: Any) -> Any:
        """A named format has both kinds without their blocks."""
        if not isinstance(source, dict):
            return source
        source = {key: value for key, value in source.items() if value is not None}
        if source.get("url") and str(_normalize_format(source.get("format", "table"))) not in _BLOCKS:
            source = {kind: {} for kind in KINDS} | source
        urls = [str(block.get("url")) for block in (source, *map(source.get, KINDS)) if isinstance(block, dict)]
        origins = [match[0] for url in urls if (match := _HTTP_ORIGIN.match(url))]
        return {"base_url": origins[0], **source} if origins else source

    @field_validator("catalog", "commerce", mode="wrap")
    @classmethod
    def _read_as_format_has_it(cls, block: Any, _: Any, info: ValidationInfo) -> Any:
        if "format" not in info.data:  # That mistake is reported already.
            return None
        return _BLOCKS.get(info.data["format"], _FEED_BLOCKS)[info.field_name].model_validate(block)

    @model_validator(mode="after")
    def _check_blocks(self) -> Self:
        kinds = [kind for kind in KINDS if self._find_block(kind)]
        if not kinds and not self.url:
            raise ValueError("has no `url`. Add the file's path or address")
        if not kinds:
            raise ValueError("has nothing to sweep. Add `catalog` or `commerce` with `fields`, or name its `format`")
        for kind in kinds:
            options = self.get_options(kind)
            if not options.url:
                raise ValueError(f"has no `url`. Add one to the source, or to `{kind}`")
            if (place := self.find_location(kind)) and place.is_mail and not options.mail:
                raise ValueError("has no `mail`. Say who sends the list, as in mail: {from: prices@supplier.example}")
            for key in _TABLE_KEYS:
                if self.format != "table" and getattr(options, key) is not None:
                    raise ValueError(f"has `{key}`, which only a table has. Remove it")
        self._check_access([_parse_location(str(self.get_options(kind).url)) for kind in kinds])
        return self

    def _check_access(self, locations: list[Location | None]) -> None:
        schemes = {location.scheme for location in locations if location}
        if None in locations:
            return
        for key in self.model_fields_set & _SCHEMES_BY_KEY.keys():
            if schemes.isdisjoint(_SCHEMES_BY_KEY[key]):
                used_by = ", ".join(scheme or "a local path" for scheme in _SCHEMES_BY_KEY[key])
                raise ValueError(f"has `{key}`, which is only for {used_by}. Remove it")
        if self.auth.type not in ("none", "basic") and schemes.isdisjoint(("http", "https")):
            raise ValueError("has `auth`, which is only for http, https. Give `login` and `password` in `credentials`")

    def _find_block(self, kind: Kind) -> FileBlock | None:
        return self.catalog if kind == "catalog" else self.commerce

    def get_block(self, kind: Kind) -> FileBlock:
        block = self._find_block(kind)
        assert block
        return block

    def get_options(self, kind: Kind) -> FileOptions:
        block = self.get_block(kind)
        values = {
            key: getattr(block if key in block.model_fields_set else self, key) for key in FileOptions.model_fields
        }
        return FileOptions.model_construct(**values)

    def find_location(self, kind: Kind) -> Location | None:
        return _parse_location(str(self.get_options(kind).url))

    def joins_exports(self, kind: Kind) -> bool:
        """Whether the kind also reads the files of a 1C export that its `url` does not match."""
        return self.format == "commerceml" and self.get_options(kind).files != "newest"

    def find_twin(self, kind: Kind) -> FileBlock | None:
        """The other kind's block, if it reads the same file."""
        other: Kind = "commerce" if kind == "catalog" else "catalog"
        if block := self._find_block(other):
            mine, its = self.get_options(kind), self.get_options(other)
            return block if (mine.url, mine.mail, mine.member) == (its.url, its.mail, its.member) else None
        return None

    @property
    def has_twins(self) -> bool:
        places = [(each.url, each.mail, each.files) for each in map(self.get_options, filter(self._find_block, KINDS))]
        return len(places) == 2 and places[0] == places[1]

    @property
    def has_same_records(self) -> bool:
        """Whether both kinds open their one file in the same way, and take the same rows or elements for records."""

        def describe(kind: Kind) -> Any:
            block = self.get_block(kind).model_dump(include={"records": True, "fields": {"sku"}})
            return self.get_options(kind).model_dump(warnings=False), block.get("records", block)

        return self.has_twins and describe("catalog") == describe("commerce")

    def list_borrowed(self, kind: Kind) -> dict[str, Any]:
        twin = self.find_twin(kind)
        if isinstance(twin, TableCatalogSettings | TableCommerceSettings):
            name = "catalog.fields" if kind == "commerce" else "commerce.fields"
            return {name: twin.fields.model_dump(exclude_defaults=True)}
        return {"commerce.fields": twin.list_read_expressions()} if isinstance(twin, RecordCommerceSettings) else {}
