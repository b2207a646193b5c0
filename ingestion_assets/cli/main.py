"""The commands and their flags. Each imports its work when it runs, so that `--help` and `status` start fast."""

import io
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from ingestion_assets.runs.stacks import log_stacks_on_signals
from resources.errors import IngestError

app = typer.Typer(
    help="Keeps PostgreSQL true to suppliers and the marking registry, as INGEST_CONFIG or ./ingest.yaml declares.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can show local variables, and so secrets.
)
db = typer.Typer(help="Connect to the database, share it, back it up, or stop the embedded one.", no_args_is_help=True)
app.add_typer(db, name="db")
codes = typer.Typer(help="Import, check and look up marking codes.", no_args_is_help=True)
app.add_typer(codes, name="codes")
alerts = typer.Typer(help="Try the alert URLs.", no_args_is_help=True)
app.add_typer(alerts, name="alerts")
demo = typer.Typer()
app.add_typer(demo, name="demo")

_APART = "The parts of `up`, one to a process"


class KindChoice(StrEnum):
    CATALOG = "catalog"
    COMMERCE = "commerce"

    @property
    def kind(self) -> Literal["catalog", "commerce"]:
        return "catalog" if self is KindChoice.CATALOG else "commerce"


SourceName = Annotated[str, typer.Argument(metavar="SOURCE", help="A source's name in the config.")]
KindOption = Annotated[KindChoice, typer.Option(case_sensitive=False, help="Products, or prices and stock.")]
CredentialOption = Annotated[str | None, typer.Option(metavar="REF", help="One credential instead of every one.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")]
Host = Annotated[str, typer.Option(help="The address to listen on. The UI has no login.")]


@demo.callback(invoke_without_command=True)
def run_demo(context: typer.Context, port: Port = 3000, host: Host = "127.0.0.1") -> None:
    """Run the UI on simulated suppliers, in an embedded database of their own."""
    if context.invoked_subcommand is None:
        from ingestion_assets.cli.serve import serve_demo

        serve_demo(host, port)


@demo.command("break")
def break_supplier() -> None:
    """Take the supplier demo_lamps down, to see an alert."""
    from ingestion_assets.demo.outage import demo_break_supplier

    print(demo_break_supplier())


@demo.command("mend")
def mend_supplier() -> None:
    """Bring demo_lamps back, to see the recovery."""
    from ingestion_assets.demo.outage import demo_mend_supplier

    print(demo_mend_supplier())


@app.command()
def init() -> None:
    """Write a commented ingest.yaml, and a JSON Schema for your editor."""
    from ingestion_assets.cli.init import write_config

    write_config()


@app.command()
def schema() -> None:
    """Print the config's JSON Schema."""
    from resources.config.schema import write_schema

    print(write_schema(), end="")


@app.command()
def up(
    port: Port = 3000,
    host: Host = "127.0.0.1",
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the one after the UI's.")
    ] = None,
) -> None:
    """Run the UI, the schedules, the sensors and the health endpoints on your config."""
    from ingestion_assets.cli.serve import serve_config

    serve_config(host, port, health_port)


@app.command(rich_help_panel=_APART)
def webserver(port: Port = 3000, host: Host = "127.0.0.1") -> None:
    """Run the UI alone."""
    from ingestion_assets.cli.services import run_webserver

    run_webserver(host, port)


@app.command(rich_help_panel=_APART)
def daemon() -> None:
    """Run the schedules, the sensors and the run queue alone. Run only one."""
    from ingestion_assets.cli.services import run_daemon

    run_daemon()


@app.command(rich_help_panel=_APART)
def worker(runs: Annotated[int, typer.Option(min=1, max=100, help="How many it takes at once.")] = 5) -> None:
    """Take runs from the broker in the config's `celery` block."""
    from ingestion_assets.cli.services import run_worker

    run_worker(runs)


@app.command(rich_help_panel=_APART)
def health(port: Annotated[int, typer.Option(min=1, max=65535)] = 3001, host: Host = "127.0.0.1") -> None:
    """Serve /healthz, /readyz and /metrics, and alert if the daemon or the database is down."""
    from ingestion_assets.cli.serve import serve_health_alone

    serve_health_alone(host, port)


@app.command()
def preview(
    source: SourceName,
    kind: KindOption = KindChoice.CATALOG,
    credential: Annotated[str | None, typer.Option(metavar="REF", help="By default, the first.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Also save the requests and replies, without secrets.")] = False,
) -> None:
    """Show the first page as parsed, and store none of it."""
    from ingestion_assets.cli.preview import show_preview

    show_preview(source, kind.kind, credential, raw=raw)


@app.command()
def doctor() -> None:
    """Check the config, the database and each credential, and say what to fix."""
    from ingestion_assets.cli.doctor import examine

    raise typer.Exit(0 if examine() else 1)


@app.command()
def sweep(
    source: SourceName,
    kind: KindOption = KindChoice.CATALOG,
    credential: CredentialOption = None,
    full: Annotated[bool, typer.Option("--full", help="Ask for everything, not only the changes.")] = False,
) -> None:
    """Start or resume a sweep through Dagster, and stay until it is complete."""
    from ingestion_assets.cli.sweep import sweep_in_foreground

    raise typer.Exit(0 if sweep_in_foreground(source, kind.kind, credential, full=full) else 1)


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False) -> None:
    """Show every partition, and the backlog of codes. Exits with 1 if any is stale."""
    from ingestion_assets.cli.status import show_status

    raise typer.Exit(0 if show_status(as_json=as_json) else 1)


@app.command()
def export(
    view: Annotated[str, typer.Argument(help="A view in the schema ingest, such as products, prices or stock.")],
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx or .parquet file. It is replaced if it exists.")],
) -> None:
    """Save a view as a file."""
    from ingestion_assets.cli.export import export_view

    export_view(view, file)


@app.command()
def reset(source: SourceName, kind: KindOption = KindChoice.CATALOG, credential: CredentialOption = None) -> None:
    """Drop an unfinished sweep's cursor, so that it starts again from page 1."""
    from ingestion_assets.cli.repair import run_repair
    from ingestion_assets.sweeps.repairs import reset_sweep

    run_repair(reset_sweep, source, kind.kind, credential)


@app.command()
def approve(source: SourceName, kind: KindOption = KindChoice.CATALOG, credential: CredentialOption = None) -> None:
    """Retire the missing rows that the mass-retire guard holds."""
    from ingestion_assets.cli.repair import run_repair
    from ingestion_assets.sweeps.repairs import approve_retirements

    run_repair(approve_retirements, source, kind.kind, credential)


@app.command()
def replay(source: SourceName, kind: KindOption = KindChoice.CATALOG, credential: CredentialOption = None) -> None:
    """Store the quarantined records that today's mapping can read."""
    from ingestion_assets.cli.repair import run_repair
    from ingestion_assets.sweeps.storage.replay import replay_quarantine

    run_repair(replay_quarantine, source, kind.kind, credential)


@app.command()
def pause(source: SourceName) -> None:
    """Stop a source's sweeps, and its alerts of staleness, until `ingest unpause`."""
    from ingestion_assets.cli.repair import run_switch
    from ingestion_assets.runs.pauses import pause_source

    run_switch(pause_source, source)


@app.command()
def unpause(source: SourceName) -> None:
    """Let a paused source go on from where it stopped."""
    from ingestion_assets.cli.repair import run_switch
    from ingestion_assets.runs.pauses import unpause_source

    run_switch(unpause_source, source)


@app.command()
def prune() -> None:
    """Delete the records and runs that are older than `retention` allows, as is done nightly."""
    from ingestion_assets.cli.prune import prune_now

    prune_now()


@alerts.command("test")
def send_test_alert() -> None:
    """Send a sample message to every URL in `alerts`."""
    from ingestion_assets.cli.alerts import send_sample

    raise typer.Exit(0 if send_sample() else 1)


@codes.command("import")
def import_codes(
    files: Annotated[list[Path], typer.Argument(help="Text, CSV, .xlsx, .zip or UPD .xml.")],
    encoding: Annotated[str, typer.Option(help="Of text and CSV files, such as cp1251.")] = "utf-8",
    column: Annotated[str | None, typer.Option(help="The header of the codes' column, if it is unusual.")] = None,
) -> None:
    """Add codes, and report how many were added, duplicate and refused."""
    from ingestion_assets.cli.codes import import_files

    raise typer.Exit(0 if import_files(files, encoding, column) else 1)


@codes.command()
def check(force: Annotated[bool, typer.Option("--force", help="Make every code due now.")] = False) -> None:
    """Check the new codes, then those that are due again, until none is due."""
    from ingestion_assets.cli.check import check_codes

    raise typer.Exit(0 if check_codes(force=force) else 1)


@codes.command()
def show(code: Annotated[str, typer.Argument(help="In any spelling. Put it in single quotes.")]) -> None:
    """Show one code's history."""
    from ingestion_assets.cli.codes import show_code

    show_code(code)


@codes.command()
def retry() -> None:
    """Make the codes in ERROR due now."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.checking.queue import retry_failed_codes

    act_on_queue(retry_failed_codes)


@codes.command("approve")
def approve_codes() -> None:
    """Let the codes that vanished in bulk be stored as not found."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.marking.checking.queue import approve_vanished_codes

    act_on_queue(approve_vanished_codes)


@codes.command("pause")
def pause_checks() -> None:
    """Stop asking the registry until `ingest codes unpause`. Imports go on."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.runs.pauses import pause_codes

    act_on_queue(pause_codes)


@codes.command("unpause")
def unpause_checks() -> None:
    """Let the New and Repeat flows go on."""
    from ingestion_assets.cli.codes import act_on_queue
    from ingestion_assets.runs.pauses import unpause_codes

    act_on_queue(unpause_codes)


@db.command()
def url() -> None:
    """Print the database's URL."""
    from ingestion_assets.cli.db import print_url

    print_url()


@db.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def shell(context: typer.Context) -> None:
    """Open psql. Other arguments go to it, as in: ingest db shell -c 'TABLE sweeps'."""
    from ingestion_assets.cli.db import open_shell

    open_shell(context.args)


@db.command()
def reader(
    port: Annotated[int | None, typer.Option(min=1024, max=65535, help="Embedded only: on 127.0.0.1.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Drop the role, and close the port.")] = False,
) -> None:
    """Print the URL of a role that can read the views and nothing else. Each call gives it a new password."""
    from ingestion_assets.cli.db import remove_reader, share_with_reader

    remove_reader() if remove else share_with_reader(port)


@db.command()
def backup(file: Annotated[Path, typer.Argument(help="It is replaced if it exists.")]) -> None:
    """Save the data and Dagster's runs with pg_dump. Sweeps may go on meanwhile."""
    from ingestion_assets.cli.backups import back_up

    back_up(file)


@db.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Load a backup with pg_restore, into a database that has never been used."""
    from ingestion_assets.cli.backups import restore_backup

    restore_backup(file)


@db.command()
def stop() -> None:
    """Stop the embedded server. The next command starts it again."""
    from ingestion_assets.cli.db import stop_server

    stop_server()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    log_stacks_on_signals()
    try:
        app()
    except IngestError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
