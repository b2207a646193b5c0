"""`ingest codes`."""

from pathlib import Path
from typing import Annotated

import typer

from ingestion_assets.cli.commands.operating import PausedBy, PauseReason

app = typer.Typer(help="Import, check and look up marking codes.", no_args_is_help=True)


@app.command("import")
def import_codes(
    files: Annotated[list[Path], typer.Argument(help="Text, CSV, .xlsx, .zip or UPD .xml.")],
    encoding: Annotated[str | None, typer.Option(help="Of text and CSV files, such as cp1251.")] = None,
    column: Annotated[str | None, typer.Option(help="The header of the codes' column, if it is unusual.")] = None,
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
def show(code: Annotated[str, typer.Argument(help="In any spelling. Put it in single quotes.")]) -> None:
    """Show one code's history."""
    from ingestion_assets.cli.codes import show_code

    show_code(code)


@app.command()
def retry() -> None:
    """Make failed and held codes due now, and end the backoff after an outage."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.checking.queue import retry_failed_codes

    act_on_queue(retry_failed_codes)


@app.command("approve")
def approve_codes() -> None:
    """Let the codes that vanished in bulk be stored as not found."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.checking.queue import approve_vanished_codes

    act_on_queue(approve_vanished_codes)


@app.command()
def dismiss() -> None:
    """Stop reporting the dropped files that could not be read."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.failed_files import dismiss_failed_files

    act_on_queue(dismiss_failed_files)


@app.command("pause")
def pause_checks(reason: PauseReason = None, by: PausedBy = None) -> None:
    """Stop asking the registry until `ingest codes unpause`. Imports go on."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.cli.repair import find_user_name
    from ingestion_assets.runs.pauses import pause_codes

    act_on_queue(lambda engine: pause_codes(engine, by or find_user_name(), reason))


@app.command("unpause")
def unpause_checks() -> None:
    """Let the New and Repeat flows go on."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.runs.pauses import unpause_codes

    act_on_queue(unpause_codes)
