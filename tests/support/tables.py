"""Small workbooks, each written by a library other than the one that reads them."""

import io
import struct
import zipfile

import xlsxwriter
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P


def make_workbook(sheets, hidden=()):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd.mm.yyyy"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
    return content.getvalue()


def make_xls(sheets):
    workbook, content = xlwt.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.add_sheet(name)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell)
    workbook.save(content)
    return content.getvalue()


def make_excel_95(rows, encoding):
    """BIFF5 with no record of its code page. No library writes that any more."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def write_cell(row, column, cell):
        place = struct.pack("<HHH", row, column, 0)
        if isinstance(cell, str):
            return record(0x204, place + struct.pack("<H", len(cell)) + cell.encode(encoding))
        return record(0x203, place + struct.pack("<d", cell))

    def write_globals(sheet_offset):
        listing = record(0x85, struct.pack("<IHB", sheet_offset, 0, 5) + "Прайс".encode(encoding, "replace"))
        return record(0x809, struct.pack("<HHHH", 0x500, 5, 0, 0)) + listing + record(0x0A)

    cells = b"".join(write_cell(r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell != "")
    sheet = record(0x809, struct.pack("<HHHH", 0x500, 0x10, 0, 0)) + cells + record(0x0A)
    content = io.BytesIO()
    xlwt.CompoundDoc.XlsDoc().save(content, write_globals(len(write_globals(0))) + sheet)
    old, new = ("Workbook\0".encode("utf-16-le").ljust(64, b"\0"), "Book\0".encode("utf-16-le").ljust(64, b"\0"))
    return content.getvalue().replace(old + b"\x12", new + b"\x0a")


def make_ods(sheets):
    document, content = OpenDocumentSpreadsheet(), io.BytesIO()
    for name, rows in sheets.items():
        table = Table(name=name)
        for row in rows:
            table.addElement(line := TableRow())
            for value in row:
                is_text = isinstance(value, str)
                cell = TableCell(valuetype="string") if is_text else TableCell(valuetype="float", value=value)
                cell.addElement(P(text=str(value)))
                line.addElement(cell)
        document.spreadsheet.addElement(table)
    document.write(content)
    return content.getvalue()


def repack(content, change):
    """`change` maps each member's name and bytes to new ones."""
    repacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(repacked, "w") as copy:
        for name in archive.namelist():
            copy.writestr(*change(name, archive.read(name)))
    return repacked.getvalue()


def as_saved_by_1c(content):
    return repack(content, lambda name, member: (name.replace("sharedStrings", "SharedStrings"), member))


def as_strict(content):
    def change(name, member):
        for usual, strict in {
            b"schemas.openxmlformats.org/spreadsheetml/2006/main": b"purl.oclc.org/ooxml/spreadsheetml/main",
            b"schemas.openxmlformats.org/officeDocument/2006": b"purl.oclc.org/ooxml/officeDocument",
        }.items():
            member = member.replace(usual, strict)
        return name, member

    return repack(content, change)
