"""Drafts a `rest` source from one JSON reply: its records, its paging and its likely fields."""

import re
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote_plus, urlsplit

from ingestion_assets.drafting.address import Address
from ingestion_assets.drafting.blocks import add_blocks
from ingestion_assets.drafting.documents import choose_records, format_path, list_members
from ingestion_assets.drafting.draft import Draft, Key
from ingestion_assets.drafting.files import Download
from ingestion_assets.drafting.tally import Tally
from resources.errors import SupplierError
from resources.formats.documents import read_document
from resources.http.replies import find_next_link
from resources.settings.source import Source
from resources.sources.mapper import CatalogMapper, CommerceMapper

# Names are compared in lower case, without punctuation, and a header's without its leading X.
_NEXT = re.compile(r"(odata)?next(page)?(cursor|token|url|link|href)?")
_HAS_MORE = re.compile(r"has(more|next(page)?)")
_TOTAL = re.compile(r"(wp|pagination)?total(count|elements|items|records|results|size)?|(odata|rows)?count|size")
_TOTAL_PAGES = re.compile(r"(wp|pagination)?(totalpages?|pagecount|lastpage|pages)")
_PAGE = re.compile(r"(current)?page(n(um(ber)?|o))?")
_OFFSET = re.compile(r"offset|skip|start")


class _Member(NamedTuple):
    """A value of the reply that is outside its lists, or a header."""

    name: str
    place: str
    value: Any
    is_header: bool = False

    def declare_as(self, key: str) -> dict[str, str]:
        return {f"{key}_header" if self.is_header else key: self.place}


def draft_api(draft: Draft, address: Address, sample: Download, encoding: str | None) -> list[Any] | None:
    """Returns its records. None if it is not an API's reply: not JSON over HTTP, or a .json file with no paging."""
    parts = urlsplit(address.url)
    if parts.scheme.lower() not in ("http", "https"):
        return None
    try:
        with sample.copies.locate(sample.copy).open("rb") as file:
            document = read_document(file, None, "json", encoding).value
    except SupplierError:
        return None
    members = list(list_members(document))
    lists = {path: value for path, value in members if isinstance(value, list)}
    path, roles = choose_records(sample.name, lists)
    records = lists[path]

    query = parse_qs(parts.query, keep_blank_values=True)
    params: dict[str, Any] = {param: values if values[1:] else values[0] for param, values in query.items()}
    clues = [_Member(path[-1], format_path(path), v) for path, v in members if path and not isinstance(v, list)]
    clues += [_Member(header.removeprefix("x-"), header, value, True) for header, value in sample.headers.items()]
    cursor = _draft_cursor(clues, params, len(records))
    if cursor.is_choice and parts.path.lower().endswith(".json"):
        return None

    draft.source += [Key("connector", "rest"), Key("base_url", f"{parts.scheme}://{parts.netloc}"), *address.access]
    for variable, secret in address.secrets.items():
        if f"${{{variable}}}" in parts.query:  # `params` are encoded when they are sent.
            address.secrets[variable] = unquote_plus(secret)
    request = [Key("path", parts.path or "/"), *([Key("params", params)] if params else [])]
    request += [*([Key("encoding", encoding)] if encoding else []), cursor, Key("records", format_path(path))]
    add_blocks(draft, roles, shared=request)
    return records


def tally_page(source: Source, records: list[Any]) -> Tally:
    tally = Tally()
    for kind in source.kinds:
        block = getattr(source.settings, kind)
        tally.add(CatalogMapper(block.fields) if kind == "catalog" else CommerceMapper(block), records)
    return tally


def _draft_cursor(clues: list[_Member], params: dict[str, str], count: int) -> Key:
    """Takes the cursor's own parameter out of `params`."""
    checks = _draft_checks(clues, count)
    page, offset = (next((name for name in params if _is_named(name, form)), None) for form in (_PAGE, _OFFSET))
    following = next(iter(_find(clues, _NEXT)), None)
    has_link = any(clue.is_header and clue.name == "link" and find_next_link(clue.value) for clue in clues)
    if page or offset:
        first = {"first_page": 0} if params.pop(page or offset or "") == "0" and page else {}
        counting = {"param": page, **first} if page else {"offset_param": offset}
        return Key("cursor", {"kind": "page_offset", **counting, **checks})
    if has_link:
        return Key("cursor", {"kind": "opaque", **checks})
    if following and (following.value is None or str(following.value).startswith(("http", "/", "?"))):
        remark = "" if following.value else "if that turns out to be a token and not a link, add its `param`"
        return Key("cursor", {"kind": "opaque", **following.declare_as("next"), **checks}, remark)
    guessed = "the parameter's name is a guess: check it in the API's manual"
    if following:
        param = re.sub(r"^next[-_]?(.)", lambda match: match[1].lower(), following.name, flags=re.IGNORECASE)
        token = {**following.declare_as("next"), "param": "cursor" if param.lower() == "next" else param}
        return Key("cursor", {"kind": "opaque", **token, **checks}, guessed)
    if named := next((clue for clue in _find(clues, _OFFSET) if not clue.is_header), None):
        return Key("cursor", {"kind": "page_offset", "offset_param": named.name, **checks}, guessed)
    first = {"first_page": 0} if any(str(clue.value) == "0" for clue in _find(clues, _PAGE)) else {}
    numbered = {"kind": "page_offset", "param": "page", **first, **checks}
    if checks or _find(clues, _PAGE):
        return Key("cursor", numbered, guessed)
    return Key("cursor", numbered, "if there are more pages; the reply shows no sign of any", is_choice=True)


def _draft_checks(clues: list[_Member], count: int) -> dict[str, str]:
    def find_counts(form: re.Pattern[str]) -> list[_Member]:
        return [clue for clue in _find(clues, form) if str(clue.value).isdecimal()]

    # A `count` or a `size` may be only the page's, so a name with `total` in it comes first.
    totals = [clue for clue in find_counts(_TOTAL) if "total" in clue.name.lower()]
    totals = totals or [clue for clue in find_counts(_TOTAL) if int(clue.value) > count]
    checks = max(totals, key=lambda clue: int(clue.value)).declare_as("total") if totals else {}
    if not checks and (pages := find_counts(_TOTAL_PAGES)):
        checks = pages[0].declare_as("total_pages")
    flags = [clue for clue in _find(clues, _HAS_MORE) if isinstance(clue.value, bool)]
    return checks | (flags[0].declare_as("has_more") if flags else {})


def _find(clues: list[_Member], form: re.Pattern[str]) -> list[_Member]:
    return [clue for clue in clues if _is_named(clue.name, form)]


def _is_named(name: str, form: re.Pattern[str]) -> bool:
    return bool(form.fullmatch(re.sub(r"[\W_]", "", name).lower()))
