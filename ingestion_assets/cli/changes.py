"""`ingest changes`."""

import os
import shlex
import stat
import subprocess
import sys
from contextlib import closing, nullcontext
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

import typer

from ingestion_assets.cli.console import connect, find_environment, stderr
from ingestion_assets.offers.change_feed import ChangeFeed, Consumer, hold_consumer, open_feed
from resources.database.copying import Blocks
from resources.errors import ConfigError


def changes(
    consumer: Annotated[str | None, typer.Option(metavar="NAME", help="Go on from where this name stopped.")] = None,
    after: Annotated[int | None, typer.Option(metavar="N", min=0, help="The last change_id that you have.")] = None,
    snapshot: Annotated[bool, typer.Option("--snapshot", help="Start afresh: print every row as it is now.")] = False,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only this source's changes.")] = None,
    command: Annotated[
        str | None,
        typer.Option("--exec", metavar="COMMAND", help="Feed them to this. If it succeeds, the position moves."),
    ] = None,
    ack: Annotated[
        int | None, typer.Option(metavar="ID", min=0, help="Move the consumer's position to this change.")
    ] = None,
) -> None:
    if (after is None) == (consumer is None and not snapshot):
        raise typer.BadParameter("Give --consumer NAME, --snapshot or both; or else --after N alone.")
    if ack is not None and (consumer is None or snapshot or command):
        raise typer.BadParameter("--ack goes with --consumer NAME alone.")
    if consumer is not None and ack is not None:
        acknowledge(consumer, ack)
    else:
        print_changes(consumer, after, snapshot=snapshot, source=source, command=command)


def print_changes(
    name: str | None, after: int | None, *, snapshot: bool, source: str | None = None, command: str | None = None
) -> None:
    """A consumer's position moves only once the lines are safe: on a disk, or with a command that has succeeded."""
    with (
        connect(find_environment()) as engine,
        nullcontext(Consumer(after, source)) if name is None else hold_consumer(engine, name) as consumer,
        nullcontext(sys.stdout) if command is None else TemporaryFile() as output,
    ):
        if consumer.last_change_id is not None and consumer.source != source:
            reads = f"only --source {consumer.source}" if consumer.source else "every source"
            raise ConfigError(f"`{name}` reads {reads}, and has one position. Give this reader a name of its own.")
        consumer.source = source
        with open_feed(engine, source) as feed:
            is_on_disk = _write(_choose(feed, consumer.last_change_id, snapshot=snapshot), output)
        if command is not None:
            _run(command, output)
        if is_on_disk:
            consumer.last_change_id = feed.last_change_id
        elif name and consumer.last_change_id != feed.last_change_id:
            stderr.print(
                "The output is no file, so the position has not moved. Once these changes are stored, run: "
                f"ingest changes --consumer {shlex.quote(name)} --ack {feed.last_change_id}"
            )


def acknowledge(name: str, change_id: int) -> None:
    with connect(find_environment()) as engine, hold_consumer(engine, name) as consumer, open_feed(engine) as feed:
        if change_id > feed.last_change_id:
            raise ConfigError(
                f"The feed ends at {feed.last_change_id}. Give the change_id of the last line you stored."
            )
        if change_id < (consumer.last_change_id or 0):
            raise ConfigError(
                f"`{name}` is already at {consumer.last_change_id}. To read again, use --after or --snapshot."
            )
        feed.check_position(change_id)
        consumer.last_change_id = change_id
    stderr.print(f"`{name}` is at change {change_id}.")


def _choose(feed: ChangeFeed, after: int | None, *, snapshot: bool) -> Blocks:
    if snapshot or (after is None and not feed.is_whole):
        why = "" if snapshot else "The feed does not reach back to the first sweep. "
        stderr.print(f"{why}These are all the rows as of change {feed.last_change_id}.", style="dim")
        return feed.list_present()
    changes = feed.list_after(after or 0)
    if after == 0 and not feed.is_whole:
        stderr.print("Rows that were stored before the feed began are not in it. --snapshot prints them.", style="dim")
    return changes


def _run(command: str, lines: IO[Any]) -> None:
    """The command is the user's own. The changes reach it only as its input, which is whole before it starts."""
    lines.seek(0)
    if status := subprocess.run(command, shell=True, stdin=lines).returncode:
        raise ConfigError(
            f"The command exited with {status}. The position has not moved, so it gets these changes again."
        )


def _write(changes: Blocks, file: IO[Any]) -> bool:
    """Returns whether they are on a disk. Either way, all are out of this process."""
    try:
        with closing(changes), open(file.fileno(), "wb", closefd=False) as output:
            output.writelines(changes)
            output.flush()
            if is_file := stat.S_ISREG(os.fstat(output.fileno()).st_mode):
                os.fsync(output.fileno())
            return is_file
    except OSError as error:
        raise ConfigError(
            f"The output could not be written: {error.strerror or error}. Discard it. "
            "No position has moved, so the same command prints these changes again."
        ) from None
