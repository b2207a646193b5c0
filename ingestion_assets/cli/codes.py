"""`ingest codes`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from sqlalchemy import Engine, Row

from ingestion_assets.cli.console import (
    PausedBy,
    PauseReason,
    Yes,
    ask,
    check_encoding,
    connect,
    find_environment,
    find_user_name,
    load_config_to_fetch,
    stderr,
    stdout,
)
from ingestion_assets.marking.deliveries.report import describe, write_report
from ingestion_assets.marking.deliveries.scan import read_scan
from ingestion_assets.marking.deliveries.verification import dismiss_failed_deliveries, verify_import
from ingestion_assets.marking.dossier import Arrival, read_dossier
from ingestion_assets.marking.imports.drop_folder import dismiss_failed_files
from ingestion_assets.marking.imports.importer import FileOutcome, Importer
from ingestion_assets.marking.queue import approve_vanished_codes, retry_failed_codes
from ingestion_assets.marking.untrack import plan_undo, undo_import, untrack_file, untrack_import
from ingestion_assets.runs.pauses import CODES, pause_codes, require_unpaused, unpause_codes
from resources.config.loader import load_config
from resources.errors import BadRecordError, ConfigError
from resources.redaction import printable, shorten
from resources.registry.settings import CodeRules, check_inn
from resources.settings.environment import Environment
from resources.text import format_count

_FORMATS = "Text, CSV, JSON, .xlsx, .zip or UPD .xml."
_Encoding = Annotated[str | None, typer.Option(help="Of text and CSV files, such as cp1251.")]
_Column = Annotated[str | None, typer.Option(help="The header of the codes' column, if it is unusual.")]

app = typer.Typer(no_args_is_help=True)


@app.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="FILES...", help=_FORMATS)],
    encoding: _Encoding = None,
    column: _Column = None,
) -> bool:
    """Add codes, and report how many were added, duplicate and refused."""
    check_encoding(encoding)
    environment, all_read = find_environment(), True
    rules = _load_rules(environment)
    with connect(environment) as engine:
        for path in paths:
            importer = Importer(engine, rules)
            try:
                _import_with_progress(importer, path, encoding, column)
            except ConfigError as error:
                stderr.print(f"Error: {printable(str(error))}", style="red")
                all_read = False
                if not importer.counts.total():
                    continue
            stdout.print(
                printable(f"{path}: {', '.join(f'{count:,} {name}' for name, count in importer.counts.items())}.")
            )
            if importer.import_ids:
                resumed = f" Untracked codes that it resumed: {importer.resumed:,}." if importer.resumed else ""
                stdout.print(f"  It is import {', '.join(map(str, sorted(importer.import_ids)))}.{resumed}")
            for entry in importer.examples:
                stdout.print(f"  line {entry.line}: {entry.problem}: {shorten(entry.text, 80)}", style="yellow")
            if importer.examples:
                stdout.print("  To see every refused line: ingest export marking_refusals refused.xlsx")
    return all_read


@app.command()
def check(force: Annotated[bool, typer.Option("--force", help="Make every code due now.")] = False) -> bool:
    """Check the new codes, then those that are due again, until none is due."""
    from ingestion_assets.cli.check import check_codes  # The other commands start without Dagster.

    return check_codes(force=force)


def _import_with_progress(importer: Importer, path: Path, encoding: str | None, column: str | None) -> FileOutcome:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task(printable(path.name), total=path.stat().st_size if path.is_file() else None)
        return importer.import_file(
            path, encoding=encoding, column=column, on_progress=lambda read: progress.update(task, completed=read)
        )


@app.command("show")
def show_code(
    text: Annotated[str, typer.Argument(metavar="CODE", help="In any spelling. Put it in single quotes.")],
) -> None:
    """Show one code's goods, box, deliveries, history and contents."""
    environment = find_environment()
    try:
        with connect(environment) as engine:
            dossier = read_dossier(engine, _load_rules(environment), text)
    except BadRecordError as error:
        raise ConfigError(
            f"That is {error}. Put the code in single quotes, so that the shell leaves it whole."
        ) from None
    cis, code, contents = dossier.cis, dossier.current, dossier.contents
    checked = f"last checked {code.checked_at.astimezone():%Y-%m-%d %H:%M %Z}" if code.checked_at else "never checked"
    stdout.print(f"{cis}: {code.record_status}, {checked}. {code.error or ''}".strip())
    facts = (
        code.product_name,
        code.gtin and f"GTIN {code.gtin}",
        code.product_group and f"group {code.product_group}",
        code.package_type,
        code.expires_at and f"expires {code.expires_at.astimezone():%Y-%m-%d %H:%M %Z}",
    )
    for line in (
        None if code.is_tracked else "It is untracked. Import it again to resume its checks.",
        ", ".join(filter(None, facts)),
        dossier.box and f"In the box {dossier.box}",
        *map(_describe_arrival, dossier.arrivals),
    ):
        if line:
            stdout.print(line)
    if dossier.history:
        _show_history(dossier.history)
    if contents:
        stdout.print(f"It holds {format_count(len(contents), 'code')}:")
        stdout.print("\n".join(f"  {held.cis}  {held.status or ''}".rstrip() for held in contents))


def _describe_arrival(arrival: Arrival) -> str:
    place = (f", on line {arrival.line}" if arrival.line else "") + ("" if arrival.is_listed else ", in a box")
    verdict = f" Last verdict: {arrival.verdict}." if arrival.verdict else ""
    return printable(f"Brought by {arrival.subject.describe()}{place}.{verdict}")


def _show_history(history: Sequence[Row[Any]]) -> None:
    table = Table("#", "Since", "Status", "Owner", "Notes", box=box.SIMPLE_HEAD, pad_edge=False)
    for state in history:
        notes = (
            state.status_ex,
            state.withdraw_reason,
            state.parent and f"in {state.parent}",
            state.blocked_by and f"blocked by {state.blocked_by}",
        )
        since = f"{state.valid_from.astimezone():%Y-%m-%d %H:%M}"
        table.add_row(str(state.lifecycle_num), since, state.status, state.owner_inn, ", ".join(filter(None, notes)))
    stdout.print(table, soft_wrap=False)


def _act_on_queue(action: Callable[[Engine], str]) -> None:
    with connect(find_environment()) as engine:
        stdout.print(action(engine))


def _load_rules(environment: Environment) -> CodeRules:
    marking = load_config(environment).marking if environment.config_path.exists() else None
    return marking.settings if marking else CodeRules()


@app.command("verify")
def verify_file(
    path: Annotated[Path, typer.Argument(metavar="FILE", help=_FORMATS)],
    owner: Annotated[str | None, typer.Option(metavar="INN", help="Whose they must be, if not the seller's.")] = None,
    scanned: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A scanner's output, to compare with it.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="A .xlsx to write, with each code's verdict.")] = None,
    encoding: _Encoding = None,
    column: _Column = None,
) -> bool:
    """Import a delivery, and ask the registry about its codes now. Exits with 1 unless all pass."""
    check_encoding(encoding)
    try:
        owner = None if owner is None else check_inn(owner)
    except ValueError:
        raise ConfigError("--owner takes an INN, which has 10 or 12 digits.") from None
    if report:
        _check_report(report, *filter(None, (path, scanned)))
    config = load_config_to_fetch()
    if config.marking is None:
        raise ConfigError(f"{config.environment.config_path} has no `marking` block. Add one with its `auth`.")
    config.marking.require_variables()
    scan = read_scan(scanned, config.marking.settings, encoding, column) if scanned else None
    verifications = []
    with connect(config.environment) as engine:
        require_unpaused(engine, CODES)
        outcome = _import_with_progress(Importer(engine, config.marking.settings), path, encoding, column)
        if scan and len(outcome.import_ids) > 1:
            raise ConfigError(
                f"{path} holds several documents, and --scanned is for one. Unpack it, and name that one."
            )
        for import_id in outcome.import_ids:
            with stderr.status("Asking the registry"):
                verification = verify_import(engine, config.marking, import_id, owner, scan=scan)
            verifications.append(verification)
            *lines, result = describe(verification)
            stdout.print("\n".join(lines))
            stdout.print(result, style="red" if verification.faults else "green")
    if report:
        write_report(report, verifications)
        stdout.print(f"Wrote {report}.")
    return bool(verifications) and not any(verification.faults for verification in verifications)


def _check_report(report: Path, *inputs: Path) -> None:
    if report.suffix.lower() != ".xlsx":
        raise ConfigError(f"--report writes a workbook. Name it like {report.stem or 'report'}.xlsx.")
    if not report.parent.is_dir():
        raise ConfigError(f"The folder {report.parent} does not exist. Create it, or change --report.")
    for path in inputs:
        if report.exists() and path.exists() and report.samefile(path):
            raise ConfigError(f"--report would overwrite {path}, which is to be read. Give it another name.")


@app.command()
def untrack(
    path: Annotated[Path | None, typer.Argument(metavar="[FILE]", help=_FORMATS)] = None,
    import_id: Annotated[int | None, typer.Option("--import", metavar="ID", help="In place of a file.")] = None,
    encoding: _Encoding = None,
    column: _Column = None,
) -> None:
    """Stop checking the codes of a file or an import. Their history stays."""
    if (path is None) == (import_id is None):
        raise ConfigError("Give either a FILE or --import ID.")
    check_encoding(encoding)
    environment = find_environment()
    with connect(environment) as engine:
        if path:
            stdout.print(untrack_file(engine, _load_rules(environment), path, encoding, column))
        elif import_id is not None:
            stdout.print(untrack_import(engine, import_id))


@app.command()
def undo(
    import_id: Annotated[int, typer.Argument(metavar="ID", help="From the view marking_imports.")],
    is_confirmed: Yes = False,
) -> None:
    """Remove the codes that only this import brought, with their history."""
    with connect(find_environment()) as engine:
        stdout.print(plan_undo(engine, import_id).describe("will remove"))
        if not is_confirmed:
            _confirm()
        stdout.print(undo_import(engine, import_id).describe("removed"))


def _confirm() -> None:
    if not ask("History that is removed cannot be brought back. Go on?"):
        raise ConfigError("Nothing was removed." + " To go on unasked, add --yes." * (not sys.stdin.isatty()))


@app.command()
def retry() -> None:
    """Make failed and held codes due now, and end the backoff after an outage."""
    _act_on_queue(retry_failed_codes)


@app.command("approve")
def approve_codes() -> None:
    """Let the codes that vanished in bulk be stored as not found."""
    _act_on_queue(approve_vanished_codes)


@app.command()
def dismiss(
    deliveries: Annotated[bool, typer.Option("--deliveries", help="Failed and overdue UPDs instead.")] = False,
) -> None:
    """Stop reporting the dropped files that could not be read."""
    _act_on_queue(dismiss_failed_deliveries if deliveries else dismiss_failed_files)


@app.command("pause")
def pause_checks(reason: PauseReason = None, by: PausedBy = None) -> None:
    """Stop asking the registry until `ingest codes unpause`. Imports go on."""
    _act_on_queue(lambda engine: pause_codes(engine, by or find_user_name(), reason))


@app.command("unpause")
def unpause_checks() -> None:
    """Let the New and Repeat flows go on."""
    _act_on_queue(unpause_codes)
