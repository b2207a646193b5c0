"""`ingest changes`."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import nullcontext

from ingestion_assets.cli.context import connect, find_environment, stderr
from ingestion_assets.offers.changes import Change, Consumer, Feed, hold_consumer, open_feed
from resources.errors import ConfigError
from resources.formats.writing.text import spell_json_line


def print_changes(name: str | None, after: int | None, *, snapshot: bool) -> None:
    with (
        connect(find_environment()) as engine,
        nullcontext(Consumer(after)) if name is None else hold_consumer(engine, name) as consumer,
        open_feed(engine) as feed,
    ):
        _write(_choose(feed, consumer.last_change_id, snapshot=snapshot))
        consumer.last_change_id = feed.last_change_id


def _choose(feed: Feed, after: int | None, *, snapshot: bool) -> Iterable[Change]:
    if snapshot or (after is None and not feed.is_whole):
        why = "" if snapshot else "The feed does not reach back to the first sweep. "
        stderr.print(f"{why}These are all the rows as of change {feed.last_change_id}.", style="dim")
        return feed.list_present()
    changes = feed.list_after(after or 0)
    if after == 0 and not feed.is_whole:
        stderr.print("Rows that were stored before the feed began are not in it. --snapshot prints them.", style="dim")
    return changes


def _write(changes: Iterable[Change]) -> None:
    """Returns only once all are out of this process and, if they go to a file, on its disk."""
    try:
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as output:
            output.writelines(spell_json_line(change.items(), {"attributes"}) for change in changes)
            output.flush()
            if stat.S_ISREG(os.fstat(output.fileno()).st_mode):
                os.fsync(output.fileno())
    except OSError as error:
        raise ConfigError(
            f"The output could not be written: {error.strerror or error}. Discard it. "
            "No position has moved, so the same command prints these changes again."
        ) from None
