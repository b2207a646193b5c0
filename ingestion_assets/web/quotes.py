"""The quote's page. Nothing is kept: the list lasts for its request, and the workbook travels inside the result."""

import base64
from collections.abc import Mapping
from functools import partial
from pathlib import PurePath

from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import Response

from ingestion_assets.offers.quotes.buyer_list import MAX_BYTES, MAX_LINES, parse_list
from ingestion_assets.offers.quotes.quote import quote_lines
from ingestion_assets.offers.quotes.report import add_up, describe_statuses, describe_totals, write_quote
from ingestion_assets.offers.quotes.status import Status
from ingestion_assets.offers.quotes.titles import FIELDS
from ingestion_assets.web.visit import XLSX, Lane, Visit, make_workbook
from resources.errors import ConfigError
from resources.formats.text import is_encoding
from resources.redaction import shorten

MOST_SHOWN = 500

_ROOM_FOR_FIELDS = 2**20
_FINE = (Status.OK, Status.TO_ORDER)


def show_form(visit: Visit, fields: Mapping[str, str] = {}, mistake: str | None = None, status: int = 400) -> Response:
    return visit.render("quote.html", status if mistake else 200, **_describe_form(fields), mistake=mistake, rows=None)


async def receive_list(quick: Lane, slow: Lane, request: Request) -> Response:
    """The server reads no more than the stated length, so a body that is too long is refused before any is stored."""
    length = request.headers.get("Content-Length", "")
    if "Transfer-Encoding" in request.headers or not length.isdecimal():
        return await quick.run(partial(show_form, mistake="Send the list with its length.", status=411), request)
    if int(length) > MAX_BYTES + _ROOM_FOR_FIELDS:
        mistake = f"The file is over {MAX_BYTES // 2**20} MiB. Save the list alone, without pictures."
        return await quick.run(partial(show_form, mistake=mistake, status=413), request)
    async with request.form(max_files=1, max_fields=len(FIELDS) + 10) as form:
        fields = {name: value.strip() for name, value in form.items() if isinstance(value, str)}
        upload = next((value for value in form.values() if isinstance(value, UploadFile) and value.filename), None)
        return await slow.run(partial(_quote, upload=upload, fields=fields), request)


def _quote(visit: Visit, upload: UploadFile | None, fields: Mapping[str, str]) -> Response:
    if not (upload or fields.get("lines")):
        return show_form(visit, fields, "Choose a file, or type some lines.")
    name = shorten(upload.filename or "", 100) if upload else "Your list"
    content, encoding = (upload.file.read(), fields.get("encoding")) if upload else (fields["lines"].encode(), "utf-8")
    if encoding and not (encoding.isprintable() and is_encoding(encoding)):
        return show_form(visit, fields, f"The encoding {shorten(encoding, 40)} is unknown. Try cp1251 or utf-16.")
    columns = {field: fields[field] for field in FIELDS if fields.get(field)}
    try:
        lines, warnings = parse_list(name, content, encoding or None, columns, fields.get("sheet") or None)
    except ConfigError as error:
        return show_form(visit, fields, str(error))
    rows = quote_lines(visit.engine, visit.config, lines)
    workbook = make_workbook(lambda path: write_quote(path, rows, warnings))
    shown = rows if len(rows) <= MOST_SHOWN else sorted(rows, key=lambda row: row.status in _FINE)[:MOST_SHOWN]
    return visit.render(
        "quote.html",
        **_describe_form(fields),
        mistake=None,
        name=name,
        rows=shown,
        line_count=len(rows),
        fine=_FINE,
        warnings=warnings,
        totals=list(describe_totals(rows)),
        by_source=add_up(rows, by_source=True),
        remarks=list(describe_statuses(rows)),
        workbook=f"data:{XLSX};base64,{base64.b64encode(workbook).decode()}",
        workbook_name=f"{PurePath(name).stem} quote.xlsx",
    )


def _describe_form(fields: Mapping[str, str]) -> dict[str, object]:
    return {"fields": fields, "columns": FIELDS, "max_lines": MAX_LINES, "max_megabytes": MAX_BYTES // 2**20}
