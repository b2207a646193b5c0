"""The one way in to a table, whatever wrote it."""

from collections.abc import Callable, Sequence
from typing import IO

from resources.formats.content import Content, UnreadableFileError, identify
from resources.formats.tables.cells import Row, Sheet
from resources.formats.tables.csv import TextOptions, open_delimited
from resources.formats.tables.workbooks import open_workbook

_REMEDIES = {
    Content.WEB_PAGE: "If it is a login page, check the address and the credentials. Save a table as xlsx.",
    Content.XML: "Name its `format`. If it is a spreadsheet of Excel 2003, save it as xlsx.",
    Content.JSON: "If it is the data and not an error, set `format: json`.",
}


def open_table(
    name: str, file: IO[bytes], options: TextOptions, fits: Callable[[Sequence[Row]], bool] = bool
) -> list[Sheet]:
    """`fits` says whether some first rows have the expected header. It settles the delimiter of a CSV."""
    content = identify(name, file)
    if content.is_workbook:
        return open_workbook(name, file, content, options.encoding)
    if content is Content.TEXT:
        return [open_delimited(name, file, options, fits)]
    remedy = _REMEDIES.get(content, "Save it as xlsx, xls, ods or CSV.")
    raise UnreadableFileError(f"{name} is no table: it is {content.value}. {remedy}")
