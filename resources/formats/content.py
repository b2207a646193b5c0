"""Tells what a file is from its first bytes, since names are often wrong."""

import codecs
import re
import zipfile
from enum import Enum
from typing import IO

from resources.errors import SupplierError

HEAD_BYTES = 4096

_PAGE_BYTES = 1024 * 1024
_PASSWORD_FIELD = re.compile(rb"""type=["']?password""")


class UnreadableFileError(SupplierError):
    """A file as a whole cannot be read."""


class Content(Enum):
    """Each value completes the sentence "The file is ..."."""

    TEXT = "text"
    JSON = "JSON"
    XML = "XML"
    WEB_PAGE = "a web page"
    XLSX = "an xlsx workbook"
    XLS = "an xls workbook"
    ODS = "an ods workbook"
    EXCEL_2003 = "a workbook in the XML of Excel 2003"
    HTML_TABLE = "a web page with a table"
    ZIP = "a ZIP archive"
    GZIP = "a gzip archive"
    OTHER = "in a format that is not read"

    @property
    def is_workbook(self) -> bool:
        return self in (Content.XLSX, Content.XLS, Content.ODS, Content.EXCEL_2003, Content.HTML_TABLE)


_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": Content.XLS,
    b"\x1f\x8b": Content.GZIP,
    b"%PDF-": Content.OTHER,
    b"Rar!\x1a": Content.OTHER,
    b"7z\xbc\xaf": Content.OTHER,
    b"{\\rtf": Content.OTHER,
}
_STARTS = {
    Content.WEB_PAGE: re.compile(
        r"\s*(?:<[?!](?!doctype)[^>]*>\s*)*"
        r"<(?:!doctype\s+html|html|head|body|meta|script|style|table|div|form|h[1-3]|br)[\s>/]",
        re.IGNORECASE,
    ),
    Content.EXCEL_2003: re.compile(r"\s*(?:<[?!][^>]*>\s*)*<(?:\w+:)?Workbook\s[^>]*:office:spreadsheet"),
    Content.XML: re.compile(r"\s*<(?!GS>)[?!\w]"),
    Content.JSON: re.compile(r"""\s*(?:\[\s*(?:["\[\]{]|[0-9]{14})|\{\s*["}])"""),
}


def identify(name: str, file: IO[bytes]) -> Content:
    """Leaves the file at its start."""
    file.seek(0)
    head = file.read(HEAD_BYTES)
    try:
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _identify_archive(name, file)
        content = _identify(head)
        if content is Content.WEB_PAGE:
            page = (head + file.read(_PAGE_BYTES)).replace(b"\0", b"").lower()
            return Content.HTML_TABLE if b"<table" in page and not _PASSWORD_FIELD.search(page) else content
        return content
    finally:
        file.seek(0)


def _identify(head: bytes) -> Content:
    for signature, content in _SIGNATURES.items():
        if head.startswith(signature):
            return content
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    start = head.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\ufffd", "_")
    return next((content for content, pattern in _STARTS.items() if pattern.match(start)), Content.TEXT)


def _identify_archive(name: str, file: IO[bytes]) -> Content:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.lower().replace("\\", "/") for member in archive.namelist()}
            start = min((member.header_offset for member in archive.infolist()), default=0)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        start = None
    # In a cut ZIP of workbooks or of other ZIPs, the directory that is found may be a member's.
    if start != 0:
        raise UnreadableFileError(f"{name} is damaged or cut off: its ZIP directory is lost. Get it again.")
    if "xl/workbook.xml" in members:
        return Content.XLSX
    if {"mimetype", "content.xml"} <= members:
        return Content.ODS
    return Content.OTHER if "[content_types].xml" in members else Content.ZIP
