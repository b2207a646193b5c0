"""Reads a feed with the file connector's reader and mapper, without a database."""

import json
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO

from ingestion_assets.sweeps.records import map_records
from resources.sources.file.connector import build_mapper, build_reader
from resources.sources.file.readers import Notes
from resources.sources.file.settings import FileSettings
from resources.sources.rows import Price, Stock


@dataclass
class Parsed:
    notes: Notes
    rows: list

    def prices(self, *fields):
        return [_pick(row, fields) for row in self.rows if isinstance(row, Price)]

    def stock(self, *fields):
        return [_pick(row, fields) for row in self.rows if isinstance(row, Stock)]

    def products(self, *fields):
        return [_pick(row, fields) for row in self.rows]


def parse_feed(name, kind, content):
    """Each record passes through JSON, as one from the quarantine does. Raises the first bad record's error."""
    settings, notes = FileSettings.model_validate({"connector": "file", "format": name, "url": "feed.xml"}), Notes()
    file = BytesIO(content.encode() if isinstance(content, str) else content)
    records = list(build_reader(settings, kind, None).read("feed.xml", file, notes))
    _, batch = map_records(build_mapper(settings, kind), json.loads(json.dumps(records)))
    if batch.errors:
        raise batch.errors[min(batch.errors)]
    return Parsed(notes, [row for rows in batch.rows for row in rows])


def _pick(row, fields):
    """Decimals come as their shortest text."""
    values = [getattr(row, field) for field in fields]
    return tuple(f"{value.normalize():f}" if isinstance(value, Decimal) else value for value in values)
