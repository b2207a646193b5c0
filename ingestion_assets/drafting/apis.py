"""Drafts a `rest` source from one JSON reply: its records, its paging, its likely fields and its headers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from string import Template
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from ingestion_assets.drafting.documents import draft_records, format_path
from ingestion_assets.drafting.draft import Block, Key
from ingestion_assets.drafting.files import Download
from resources.errors import ConfigError, SupplierError
from resources.formats.documents import Keys, read_document
from resources.formats.expressions import pick
from resources.http.replies import find_next_link
from resources.settings.source import make_identifier

_DEEPEST_MEMBER = 5
_SECRET_PARAM = re.compile(r"key$|^(access|api|auth)?_?token$|secret|passw|^accesscode$", re.IGNORECASE)
# Names are compared in lower case, without punctuation, and a header's without its leading X.
_NEXT = re.compile(r"(odata)?next(page)?(cursor|token|url|link|href)?")
_HAS_MORE = re.compile(r"has(more|next(page)?)")
_TOTAL = re.compile(r"(wp|pagination)?total(count|elements|items|records|results|size)?|(odata|rows)?count|size")
_TOTAL_PAGES = re.compile(r"(wp|pagination)?(totalpages?|pagecount|lastpage|pages)")
_PAGE = re.compile(r"(current)?page(n(um(ber)?|o))?")
_OFFSET = re.compile(r"offset|skip|start")


def parse_headers(lines: Sequence[str]) -> dict[str, str]:
    if not all(line.partition(":")[2].strip() for line in lines):
        raise ConfigError("--header needs a name and a value, as in --header 'Authorization: Bearer ${ACME_TOKEN}'.")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def expand_headers(headers: Mapping[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    try:
        return {name: Template(text).substitute(variables) if "${" in text else text for name, text in headers.items()}
    except (KeyError, ValueError) as error:
        raise ConfigError(
            f"--header needs a variable that is not set: {error}. Export it, or add it to .env."
        ) from None


def draft_headers(source: str, headers: Mapping[str, str]) -> Key:
    """A value that was typed out may be a secret, so a variable stands in for it."""
    variables = {name: name_variable(source, name) for name, text in headers.items() if "${" not in text}
    remark = f"put {' and '.join(variables.values())} in .env" if variables else ""
    return Key("headers", {**headers, **{name: f"${{{variable}}}" for name, variable in variables.items()}}, remark)


def name_variable(source: str, key: str) -> str:
    return make_identifier(f"{source}_{key}").upper()


class _Member(NamedTuple):
    """A value of the reply that is outside its lists, or a header."""

    name: str
    place: str
    value: Any
    is_header: bool = False

    def declare_as(self, key: str) -> dict[str, str]:
        return {f"{key}_header" if self.is_header else key: self.place}


class ApiDraft(NamedTuple):
    source: Block
    records: list[Any]


def draft_api(name: str, url: str, sample: Download, encoding: str | None) -> ApiDraft | None:
    """None if it is not an API's reply: not JSON over HTTP, or a .json file with no sign of paging."""
    parts = urlsplit(url)
    if parts.scheme.lower() not in ("http", "https"):
        return None
    try:
        with sample.path.open("rb") as file:
            document = read_document(file, None, "json", encoding).value
    except SupplierError:
        return None
    members = list(_list_members(document, ()))
    lists = {path: value for path, value in members if isinstance(value, list)}
    mapped = Block()
    draft_records(mapped, sample.name, lists)
    records = pick(document, next(key.value for key in mapped[0].value if key.name == "records"))

    query = parse_qs(parts.query, keep_blank_values=True)
    params: dict[str, Any] = {param: values if values[1:] else values[0] for param, values in query.items()}
    clues = [_Member(path[-1], format_path(path), v) for path, v in members if path and not isinstance(v, list)]
    clues += [_Member(header.removeprefix("x-"), header, value, True) for header, value in sample.headers.items()]
    cursor = _draft_cursor(clues, params, len(records))
    if cursor.is_choice and parts.path.lower().endswith(".json"):
        return None

    source = Block([Key("connector", "rest"), Key("base_url", f"{parts.scheme}://{parts.netloc}")])
    remark = _hide_secrets(name, params)
    request = [Key("path", parts.path or "/"), *([Key("params", params, remark)] if params else [])]
    request += [*([Key("encoding", encoding)] if encoding else []), cursor]
    for block in mapped:
        place = [key.name for key in block.value].index("records")
        source.append(block._replace(value=Block([*block.value[:place], *request, *block.value[place:]])))
    return ApiDraft(source, records)


def _list_members(value: Any, path: Keys) -> Iterator[tuple[Keys, Any]]:
    if not isinstance(value, dict):
        yield path, value
    elif len(path) < _DEEPEST_MEMBER:
        for key, item in value.items():
            yield from _list_members(item, (*path, key)) if "${" not in key else ()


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


def _hide_secrets(name: str, params: dict[str, str]) -> str:
    """A key in the URL stays out of the config. Returns what the user must do about it."""
    variables = {param: name_variable(name, param) for param in params if _SECRET_PARAM.search(param)}
    params.update({param: f"${{{variable}}}" for param, variable in variables.items()})
    return f"put {' and '.join(variables.values())} in .env" if variables else ""
