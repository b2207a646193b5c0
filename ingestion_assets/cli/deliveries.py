"""`ingest codes verify`, `untrack` and `undo`."""

import sys
from pathlib import Path

from ingestion_assets.cli.codes import check_encoding, import_with_progress, load_rules
from ingestion_assets.cli.context import ask, connect, find_environment, load_config_to_fetch, stderr, stdout
from ingestion_assets.marking.importing.importer import Importer
from ingestion_assets.marking.letting_go import plan_undo, undo_import, untrack_file, untrack_import
from ingestion_assets.marking.verifying.report import describe, write_report
from ingestion_assets.marking.verifying.verifier import verify_import
from ingestion_assets.runs.pauses import CODES, require_unpaused
from resources.errors import ConfigError
from resources.registry.settings import check_inn


def verify_file(path: Path, owner: str | None, report: Path | None, encoding: str | None, column: str | None) -> bool:
    """Returns whether every code passed."""
    check_encoding(encoding)
    try:
        owner = None if owner is None else check_inn(owner)
    except ValueError:
        raise ConfigError("--owner takes an INN, which has 10 or 12 digits.") from None
    if report:
        _check_report(report, path)
    config = load_config_to_fetch()
    if config.marking is None:
        raise ConfigError(f"{config.environment.config_path} has no `marking` block. Add one with its `auth`.")
    config.marking.require_variables()
    verifications = []
    with connect(config.environment) as engine:
        require_unpaused(engine, CODES)
        outcome = import_with_progress(Importer(engine, config.marking.settings), path, encoding, column)
        for import_id in outcome.import_ids:
            with stderr.status("Asking the registry"):
                verifications.append(verification := verify_import(engine, config.marking, import_id, owner))
            *lines, result = describe(verification)
            stdout.print("\n".join(lines))
            stdout.print(result, style="red" if verification.faults else "green")
    if report:
        write_report(report, verifications)
        stdout.print(f"Wrote {report}.")
    return bool(verifications) and not any(verification.faults for verification in verifications)


def _check_report(report: Path, verified: Path) -> None:
    if report.suffix.lower() != ".xlsx":
        raise ConfigError(f"--report writes a workbook. Name it like {report.stem or 'report'}.xlsx.")
    if not report.parent.is_dir():
        raise ConfigError(f"The folder {report.parent} does not exist. Create it, or change --report.")
    if report.exists() and verified.exists() and report.samefile(verified):
        raise ConfigError(f"--report would overwrite {verified}, the file to verify. Give it another name.")


def untrack(path: Path | None, import_id: int | None, encoding: str | None, column: str | None) -> None:
    if (path is None) == (import_id is None):
        raise ConfigError("Give either a FILE or --import ID.")
    check_encoding(encoding)
    environment = find_environment()
    with connect(environment) as engine:
        if path:
            stdout.print(untrack_file(engine, load_rules(environment), path, encoding, column))
        elif import_id is not None:
            stdout.print(untrack_import(engine, import_id))


def undo(import_id: int, *, is_confirmed: bool) -> None:
    with connect(find_environment()) as engine:
        stdout.print(plan_undo(engine, import_id).describe("will remove"))
        if not is_confirmed:
            _confirm()
        stdout.print(undo_import(engine, import_id).describe("removed"))


def _confirm() -> None:
    if not ask("History that is removed cannot be brought back. Go on?"):
        raise ConfigError("Nothing was removed." + " To go on unasked, add --yes." * (not sys.stdin.isatty()))
