"""Commands that get data out."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def quote(
    file: Annotated[Path, typer.Argument(help="Articles or barcodes, and perhaps brands and quantities.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .xlsx, .csv or .jsonl file.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a text file, if it is misread.")] = None,
) -> None:
    """Find the cheapest supplier that has enough, for each line of a spreadsheet, a CSV or a text file."""
    from ingestion_assets.cli.quote import quote_file

    quote_file(file, out, encoding)


@app.command()
def export(
    view: Annotated[str, typer.Argument(help="A view in the schema ingest, such as products, prices or stock.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx, .parquet or .jsonl file. An old one is replaced.")],
    where: Annotated[
        list[str] | None, typer.Option(metavar="SQL", help="Only the rows that meet this condition, and any others.")
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="As it was at 2026-03-01T09:00, or at the end of 2026-03-01.")
    ] = None,
) -> None:
    """Save a view as a file."""
    from ingestion_assets.export import export_view

    export_view(view, file, where or (), as_of)


@app.command()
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
    """Print the changes to products, prices and stock, in order, as JSON lines."""
    if (after is None) == (consumer is None and not snapshot):
        raise typer.BadParameter("Give --consumer NAME, --snapshot or both; or else --after N alone.")
    if ack is not None and (consumer is None or snapshot or command):
        raise typer.BadParameter("--ack goes with --consumer NAME alone.")
    from ingestion_assets.cli.changes import acknowledge, print_changes

    if consumer is not None and ack is not None:
        acknowledge(consumer, ack)
    else:
        print_changes(consumer, after, snapshot=snapshot, source=source, command=command)
