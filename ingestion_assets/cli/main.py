"""The entry point of `ingest`. The commands are in `commands/`, a module for each group."""

import io
import signal
import sys

import typer

from ingestion_assets.cli.commands import codes, data, db, operating, serving, sources, stored_sources
from resources.errors import IngestError
from resources.threads import collect_garbage_seldom, log_stacks_on_signals

app = typer.Typer(
    help="Keeps PostgreSQL true to suppliers and the marking registry, as INGEST_CONFIG or ./ingest.yaml declares.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can show local variables, and so secrets.
)
for group in (sources, serving, operating, data):
    app.add_typer(group.app)
app.add_typer(stored_sources.app, name="sources")
app.add_typer(codes.app, name="codes")
app.add_typer(db.app, name="db")


def main() -> None:
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    log_stacks_on_signals()
    try:
        app()
    except IngestError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
