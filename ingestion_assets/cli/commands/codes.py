"""`ingest codes`."""

from pathlib import Path
from typing import Annotated

import typer

from ingestion_assets.cli.commands.operating import PausedBy, PauseReason

app = typer.Typer(help="Import, check, verify and look up marking codes.", no_args_is_help=True)

Encoding = Annotated[str | None, typer.Option(help="Of text and CSV files, such as cp1251.")]
Column = Annotated[str | None, typer.Option(help="The header of the codes' column, if it is unusual.")]
_FORMATS = "Text, CSV, JSON, .xlsx, .zip or UPD .xml."


@app.command("import")
def import_codes(
    files: Annotated[list[Path], typer.Argument(help=_FORMATS)], encoding: Encoding = None, column: Column = None
) -> None:
    """Add codes, and report how many were added, duplicate and refused."""
    from ingestion_assets.cli.codes import import_files

    raise typer.Exit(0 if import_files(files, encoding, column) else 1)


@app.command()
def check(force: Annotated[bool, typer.Option("--force", help="Make every code due now.")] = False) -> None:
    """Check the new codes, then those that are due again, until none is due."""
    from ingestion_assets.cli.check import check_codes

    raise typer.Exit(0 if check_codes(force=force) else 1)


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(help=_FORMATS)],
    owner: Annotated[str | None, typer.Option(metavar="INN", help="Whose they must be, if not the seller's.")] = None,
    report: Annotated[Path | None, typer.Option(help="A .xlsx to write, with each code's verdict.")] = None,
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Import a delivery, and ask the registry about its codes now. Exits with 1 unless all pass."""
    from ingestion_assets.cli.codes import verify_file

    raise typer.Exit(0 if verify_file(file, owner, report, encoding, column) else 1)


@app.command()
def untrack(
    file: Annotated[Path | None, typer.Argument(help=_FORMATS)] = None,
    import_id: Annotated[int | None, typer.Option("--import", metavar="ID", help="In place of a file.")] = None,
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Stop checking the codes of a file or an import. Their history stays."""
    from ingestion_assets.cli import codes

    codes.untrack(file, import_id, encoding, column)


@app.command()
def undo(
    import_id: Annotated[int, typer.Argument(metavar="ID", help="From the view marking_imports.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Remove the codes that only this import brought, with their history."""
    from ingestion_assets.cli import codes

    codes.undo(import_id, is_confirmed=yes)


@app.command()
def show(code: Annotated[str, typer.Argument(help="In any spelling. Put it in single quotes.")]) -> None:
    """Show one code's goods, box, history and contents."""
    from ingestion_assets.cli.codes import show_code

    show_code(code)


@app.command()
def retry() -> None:
    """Make failed and held codes due now, and end the backoff after an outage."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.queue import retry_failed_codes

    act_on_queue(retry_failed_codes)


@app.command("approve")
def approve_codes() -> None:
    """Let the codes that vanished in bulk be stored as not found."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.queue import approve_vanished_codes

    act_on_queue(approve_vanished_codes)


@app.command()
def dismiss(
    deliveries: Annotated[bool, typer.Option("--deliveries", help="Dismiss the UPDs that failed instead.")] = False,
) -> None:
    """Stop reporting the dropped files that could not be read."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.deliveries.verification import dismiss_failed_deliveries
    from ingestion_assets.marking.imports.drop_folder import dismiss_failed_files

    act_on_queue(dismiss_failed_deliveries if deliveries else dismiss_failed_files)


@app.command("pause")
def pause_checks(reason: PauseReason = None, by: PausedBy = None) -> None:
    """Stop asking the registry until `ingest codes unpause`. Imports go on."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.cli.repairs import find_user_name
    from ingestion_assets.runs.pauses import pause_codes

    act_on_queue(lambda engine: pause_codes(engine, by or find_user_name(), reason))


@app.command("unpause")
def unpause_checks() -> None:
    """Let the New and Repeat flows go on."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.runs.pauses import unpause_codes

    act_on_queue(unpause_codes)
