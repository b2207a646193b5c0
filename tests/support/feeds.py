"""Reads a feed as the file connector does."""

import json
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO

from resources.sources.file.feeds import FEEDS, Feed
from resources.sources.rows import Price, Stock


@dataclass
class Parsed:
    feed: Feed
    rows: list

    def prices(self, *fields):
        return [_pick(row, fields) for row in self.rows if isinstance(row, Price)]

    def stock(self, *fields):
        return [_pick(row, fields) for row in self.rows if isinstance(row, Stock)]

    def products(self, *fields):
        return [_pick(row, fields) for row in self.rows]


def parse_feed(name, kind, content, catalog=None):
    """Each record passes through JSON and is parsed without its file, as one from the quarantine is."""
    format_ = FEEDS[name]
    feed = format_(BytesIO(content.encode() if isinstance(content, str) else content), kind, catalog=catalog)
    records = json.loads(json.dumps(list(feed)))
    return Parsed(feed, [row for record in records for row in format_.parse(kind, format_.read_sku(record), record)])


def _pick(row, fields):
    """Decimals come as their shortest text."""
    values = [getattr(row, field) for field in fields]
    return tuple(f"{value.normalize():f}" if isinstance(value, Decimal) else value for value in values)
