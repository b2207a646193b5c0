"""Remembers each import and its codes."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from ingestion_assets.marking.checking.moving import resume_codes
from ingestion_assets.marking.importing.adding import add_codes
from ingestion_assets.marking.importing.chunks import CodeChunk, Origin
from ingestion_assets.marking.importing.entries import Entry, InvoiceHeader
from resources.database.arrays import to_integer_array
from resources.database.queries import query
from resources.digests import compute_digest
from resources.errors import ConfigError
from resources.redaction import shorten


@dataclass(frozen=True)
class Import:
    import_id: int
    kind: str
    name: str
    header: InvoiceHeader

    def __str__(self) -> str:
        return f"import {self.import_id} ({shorten(self.name, 100)})"


@dataclass(frozen=True)
class StoredChunks:
    import_ids: list[int] = field(default_factory=list)
    added: int = 0
    resumed: int = 0


def get_import(connection: Connection, import_id: int) -> Import:
    if row := connection.execute(query("imports/get"), {"import_id": import_id}).first():
        return Import(row.import_id, row.kind, row.name, InvoiceHeader(*row[3:]))
    latest = [f"{row.import_id} ({shorten(row.name, 60)})" for row in connection.execute(query("imports/list_latest"))]
    known = f"The latest are {', '.join(latest)}; the view marking_imports has them all." if latest else "None exists."
    raise ConfigError(f"There is no import {import_id}. {known}")


def find_import(connection: Connection, origin: Origin) -> int | None:
    import_id: int | None = connection.execute(query("imports/find"), {"digest": origin.digest}).scalar()
    return import_id


def store_chunks(
    connection: Connection, chunks: list[CodeChunk], batch_size: int, *, expect_all_new: bool
) -> StoredChunks:
    """Each step takes its rows in one order for all importers, so that they cannot deadlock."""
    connection.execute(query("imports/share_lock"))
    chunks = sorted(chunks, key=lambda chunk: chunk.origin.digest)
    import_ids = [_open_import(connection, chunk) for chunk in chunks]
    codes = sorted(chunks[0].lines if len(chunks) == 1 else {code for chunk in chunks for code in chunk.lines})
    added = add_codes(connection, codes, batch_size, expect_all_new=expect_all_new)
    by_code = dict(zip(codes, added.code_ids, strict=True)) if len(chunks) > 1 else {}
    for import_id, chunk in zip(import_ids, chunks, strict=True):
        if import_id and chunk.lines:
            own = sorted(chunk.lines) if by_code else codes
            code_ids = [by_code[code] for code in own] if by_code else added.code_ids
            _add_part(connection, import_id, code_ids, list(map(chunk.lines.get, own)), is_listed=True)
        if chunk.invoice_lines:
            lines = [vars(line) | {"codes": named} for line, named in chunk.invoice_lines.items()]
            values = {"import_id": import_id, "lines": msgspec.json.encode(lines).decode()}
            connection.execute(query("imports/add_lines"), values)
    if refusals := [
        _refusal_to_row(e, id_) for id_, chunk in zip(import_ids, chunks, strict=True) for e in chunk.refused
    ]:
        connection.execute(query("marking/add_refusals"), {"refusals": json.dumps(refusals)})
    resumed = resume_codes(connection, added.untracked) if added.untracked else 0
    return StoredChunks(list(filter(None, import_ids)), added.new, resumed)


def store_contents(connection: Connection, import_id: int, lines: Mapping[str, int | None], batch_size: int) -> None:
    """Adds the codes that were found in an import's boxes, each with its box's line."""
    connection.execute(query("imports/share_lock"))
    get_import(connection, import_id)  # It may have been undone.
    codes = sorted(lines)
    added = add_codes(connection, codes, batch_size, expect_all_new=False)
    _add_part(connection, import_id, added.code_ids, list(map(lines.get, codes)), is_listed=False)
    if added.untracked:
        resume_codes(connection, added.untracked)


def _open_import(connection: Connection, chunk: CodeChunk) -> int | None:
    """None for a chunk of remarks alone, such as those on the signatures beside a UPD."""
    origin = chunk.origin
    if not (chunk.lines or any(entry.text for entry in chunk.refused)):
        return None
    values = {"digest": origin.digest, "kind": origin.kind, "name": origin.name, **asdict(origin.header)}
    return (
        find_import(connection, origin)
        or connection.scalar(query("imports/add"), values)
        or find_import(connection, origin)
    )


def _add_part(
    connection: Connection, import_id: int, code_ids: list[int], lines: list[int | None], *, is_listed: bool
) -> None:
    arrays = {"code_ids": to_integer_array(code_ids), "lines": to_integer_array(lines)}
    span = {"first_code_id": min(code_ids), "last_code_id": max(code_ids)}
    key = {"import_id": import_id, "is_listed": is_listed, "digest": compute_digest(arrays["code_ids"].encode())}
    connection.execute(query("imports/add_part"), key | span | arrays)


def _refusal_to_row(entry: Entry, import_id: int | None) -> dict[str, object]:
    # The same by whatever path the file was reached.
    digest = compute_digest(repr((Path(entry.file).name, entry.line, entry.text)).encode())
    return {
        "digest": digest,
        "file": entry.file,
        "line": entry.line,
        "text": entry.text,
        "reason": entry.problem,
        "invoice_line": entry.invoice_line and entry.invoice_line.line,
        "import_id": import_id,
    }
